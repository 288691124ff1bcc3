"""Drops the points that a stroke does not need (Ramer, Douglas and Peucker)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from sketchdist.sketch.compiled import patient_kernel
from sketchdist.sketch.polyline import to_segment
from sketchdist.sketch.types import offsets


def simplified(strokes: Sequence[np.ndarray], tolerance: float) -> list[np.ndarray]:
    """Each stroke's ends, and enough of its other points that it strays from none by more than `tolerance`."""
    points, bounds = np.concatenate([np.empty((0, 2)), *strokes]), offsets([len(stroke) for stroke in strokes])
    needed = np.zeros(len(points), bool)
    _mark(points, bounds, tolerance, needed)
    kept = points[needed]
    return [kept[start:stop] for start, stop in pairwise(offsets(needed)[bounds].tolist())]


@patient_kernel
def _mark(points: np.ndarray, bounds: np.ndarray, tolerance: float, needed: np.ndarray) -> None:
    """The span from each needed point to the next is split until it is straight enough."""
    for s in range(len(bounds) - 1):
        first, end = bounds[s], bounds[s + 1] - 1
        if first <= end:
            needed[first] = needed[end] = True
        while first < end:
            last = first + 1
            while not needed[last]:
                last += 1
            farthest, most = first, tolerance
            for i in range(first + 1, last):
                away = to_segment(points[i, 0], points[i, 1], points, first, last)
                if away > most:
                    farthest, most = i, away
            if farthest == first:
                first = last
            needed[farthest] = True
