"""Datasets: building them from sketch files, and feeding them to training."""
