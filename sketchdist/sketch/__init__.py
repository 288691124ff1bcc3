"""Sketches in memory: their types, geometry and pictures."""
