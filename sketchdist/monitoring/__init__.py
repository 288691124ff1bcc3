"""What people see of a job: progress, Prometheus metrics, TensorBoard logs and the report."""
