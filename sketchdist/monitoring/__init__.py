"""What people see of a job: progress, and the report."""
