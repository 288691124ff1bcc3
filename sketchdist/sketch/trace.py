"""From generated grids back to strokes."""

from itertools import pairwise

import numpy as np

from sketchdist.sketch.compiled import patient_kernel
from sketchdist.sketch.polyline import distance, length
from sketchdist.sketch.simplify import simplified
from sketchdist.sketch.types import offsets

TOLERANCE = 0.005
"""Of simplifying, where a sketch spans 2: about half a pixel of 256."""
GAP, LIKENESS = 0.12, 0.15
"""Long rows are one stroke if one ends this near to the start of the next, and their lengths differ by this share."""


def inked(grids: np.ndarray, *, padded: bool) -> np.ndarray:
    """bool [sketches, rows, columns]: each point of positive flag if `padded`, else each row of positive mean flag.

    A grid with no ink gives what is nearest to being ink, so that no sketch is empty.
    """
    flags = grids[..., 2] if padded else grids[..., 2].mean(2, keepdims=True)
    return np.broadcast_to((flags > 0) | (flags == flags.max((1, 2), keepdims=True)), grids.shape[:3])


def from_grids(grids: np.ndarray, ink: np.ndarray, longest: float) -> list[list[np.ndarray]]:
    """Each grid's strokes, simplified. Those that `to_grids` cut for being over `longest` are whole again."""
    points, counts = grids[ink][:, :2].astype(np.float64), ink.sum(2)
    bounds, owners = offsets(counts[counts > 0]), np.flatnonzero(counts) // counts.shape[1]
    starts = np.ones(len(owners), bool)
    _mend(points, bounds, owners, 0.45 * longest, starts)
    strokes = simplified([points[a:b] for a, b in pairwise([*bounds[:-1][starts].tolist(), len(points)])], TOLERANCE)
    return [strokes[a:b] for a, b in pairwise(np.searchsorted(owners[starts], range(len(grids) + 1)).tolist())]


def on_canvas(strokes: list[np.ndarray]) -> list[np.ndarray]:
    """Moved and scaled to run from 0 to 255, as Quick, Draw!'s are."""
    points = np.concatenate(strokes)
    low = points.min(0)
    points = ((points - low) * (255 / max((points.max(0) - low).max(), 1e-6))).round(2)
    return [points[a:b] for a, b in pairwise(offsets([len(stroke) for stroke in strokes]).tolist())]


@patient_kernel
def _mend(points: np.ndarray, bounds: np.ndarray, owners: np.ndarray, least: float, starts: np.ndarray) -> None:
    """Where a row goes on from the last, it is taken out of `starts`, and their ends are moved to meet."""
    before = 0.0
    for row in range(len(owners)):
        first, arc = bounds[row], length(points[bounds[row] : bounds[row + 1]])
        alike = min(arc, before) > least and abs(arc - before) < LIKENESS * before
        if alike and owners[row] == owners[row - 1] and distance(points, first - 1, first) < GAP:
            starts[row] = False
            for axis in range(2):
                points[first - 1, axis] = points[first, axis] = (points[first - 1, axis] + points[first, axis]) / 2
        before = arc
