"""Cuts sketches into packed batches for the encoders."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sketchdist.sketch.keys import keys
from sketchdist.sketch.polyline import kernel, stretch
from sketchdist.sketch.types import Sketches, offsets


class Room(NamedTuple):
    sketches: int
    strokes: int
    points: int


def prepare(sketches: Sketches, multiple: int, double_start: bool, kept: np.ndarray | None = None) -> Sketches:
    """With only the `kept` strokes, each stretched to a multiple of `multiple` points if it is not one already."""
    sizes = np.diff(sketches.stroke_offsets)
    if kept is None and not double_start and not (sizes % multiple).any():
        return sketches
    kept = np.ones(len(sizes), bool) if kept is None else kept
    counts = (sizes + -sizes % multiple) * kept
    return replace(
        sketches,
        points=_stretch_all(sketches.points, sketches.stroke_offsets, counts, double_start),
        stroke_offsets=offsets(counts[kept]),
        sketch_offsets=offsets(kept)[sketches.sketch_offsets],
    )


def random_strokes(sketches: Sketches, sketch_keys: np.ndarray, dropout: float) -> np.ndarray:
    """Which strokes to keep. The more of its sketch a stroke is, the safer it is, and a sole stroke always stays."""
    owner = np.repeat(np.arange(len(sketches)), np.diff(sketches.sketch_offsets))
    lots = keys(sketch_keys[owner], np.arange(len(owner)) - sketches.sketch_offsets[owner]).view(np.uint64) / 2.0**64
    sizes = np.diff(sketches.stroke_offsets)
    largest = np.maximum.reduceat(sizes, sketches.sketch_offsets[:-1])
    return lots >= dropout * (1 - sizes / largest[owner])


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
        if counts[s]:
            result[at, 0], result[at, 1] = points[bounds[s], 0], points[bounds[s], 1]
            stretch(points[bounds[s] : bounds[s + 1]], result[at + int(double_start) : at + counts[s]])
            at += counts[s]
    return result
