"""Train models on free-hand sketches with one job file, on a laptop or a cluster."""
