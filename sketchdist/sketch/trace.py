"""From a generated grid back to strokes."""

import numpy as np


def from_grid(grid: np.ndarray, *, padded: bool) -> list[np.ndarray]:
    """The strokes in a [rows, columns, (x, y, flag)] grid: points of positive flag if `padded`, else whole rows.

    A grid with no positive flag gives what is nearest to being ink, so that no sketch is empty.
    """
    flags = grid[..., 2] if padded else np.broadcast_to(grid[..., 2].mean(1, keepdims=True), grid.shape[:2])
    ink = (flags > 0) | (flags == flags.max())
    return [row[keep, :2] for row, keep in zip(grid, ink, strict=True) if keep.any()]
