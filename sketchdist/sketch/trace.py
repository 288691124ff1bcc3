"""From generated grids back to strokes."""

import numpy as np


def from_grids(grids: np.ndarray, *, padded: bool) -> list[list[np.ndarray]]:
    """The strokes of [sketches, rows, columns, (x, y, flag)] grids, scaled to 0 to 255 as Quick, Draw! is.

    Ink is each point of positive flag if `padded`, else each row of positive mean flag. A grid with no ink gives what
    is nearest to being ink, so that no sketch is empty.
    """
    flags = grids[..., 2] if padded else grids[..., 2].mean(2, keepdims=True)
    ink = np.broadcast_to((flags > 0) | (flags == flags.max((1, 2), keepdims=True)), grids.shape[:3])
    totals = ink.sum((1, 2))
    points, starts = grids[ink][:, :2], np.cumsum(totals) - totals
    low = np.minimum.reduceat(points, starts)
    extent = (np.maximum.reduceat(points, starts) - low).max(1, keepdims=True)
    points = (points - low.repeat(totals, 0)) * (255 / np.maximum(extent, 1e-6)).repeat(totals, 0)
    counts = ink.sum(2)
    ends = counts.cumsum().reshape(counts.shape)
    return [
        [points[end - count : end] for count, end in zip(*row, strict=True) if count]
        for row in zip(counts.tolist(), ends.tolist(), strict=True)
    ]
