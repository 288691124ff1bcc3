"""SDGraph (arXiv 2510.12192): a sparse graph of strokes and a dense graph of points, fused."""
