"""Cuts sketches into packed batches for the encoders."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sketchdist.sketch.compiled import patient_kernel
from sketchdist.sketch.polyline import stretch
from sketchdist.sketch.types import Sketches, offsets


class Room(NamedTuple):
    sketches: int
    strokes: int
    points: int


def prepare(sketches: Sketches, multiple: int, double_start: bool) -> Sketches:
    """With each stroke stretched to a multiple of `multiple` points, if it is not one already."""
    sizes = np.diff(sketches.stroke_offsets)
    if not double_start and not (sizes % multiple).any():
        return sketches
    bounds = offsets(sizes + -sizes % multiple)
    points = np.empty((bounds[-1], 2), np.float32)
    _stretch_all(sketches.points, sketches.stroke_offsets, bounds, int(double_start), points)
    return replace(sketches, points=points, stroke_offsets=bounds)


def cuts(sketches: Sketches, room: Room) -> Iterator[tuple[int, int]]:
    """(start, stop) of each stretch of sketches that fits. A sketch too large for the room comes alone."""
    strokes = sketches.sketch_offsets
    points = sketches.stroke_offsets[strokes]
    start = 0
    while start < len(sketches):
        by_strokes = np.searchsorted(strokes, strokes[start] + room.strokes, side="right") - 1
        by_points = np.searchsorted(points, points[start] + room.points, side="right") - 1
        stop = max(min(start + room.sketches, int(by_strokes), int(by_points)), start + 1)
        yield start, stop
        start = stop


@patient_kernel
def _stretch_all(points: np.ndarray, bounds: np.ndarray, new_bounds: np.ndarray, skip: int, out: np.ndarray) -> None:
    for s in range(len(bounds) - 1):
        at = new_bounds[s]
        out[at, 0], out[at, 1] = points[bounds[s], 0], points[bounds[s], 1]
        stretch(points[bounds[s] : bounds[s + 1]], out[at + skip : new_bounds[s + 1]])
