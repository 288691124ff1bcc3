"""Cuts sketches into packed batches for the encoders."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sketchdist.sketch.polyline import kernel, stretch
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
    counts = sizes + -sizes % multiple
    points = _stretch_all(sketches.points, sketches.stroke_offsets, counts, double_start)
    return replace(sketches, points=points, stroke_offsets=offsets(counts))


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


@kernel
def _stretch_all(points: np.ndarray, bounds: np.ndarray, counts: np.ndarray, double_start: bool) -> np.ndarray:
    result, at = np.empty((counts.sum(), 2), np.float32), 0
    for s in range(len(counts)):
        result[at, 0], result[at, 1] = points[bounds[s], 0], points[bounds[s], 1]
        stretch(points[bounds[s] : bounds[s + 1]], result[at + int(double_start) : at + counts[s]])
        at += counts[s]
    return result
