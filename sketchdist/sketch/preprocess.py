"""The preprocessing of SDGraph section III-C: centre, scale, filter strokes, resample."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sketchdist.sketch import normalise
from sketchdist.sketch.compiled import patient_kernel
from sketchdist.sketch.polyline import length, point_count, resample, stretch
from sketchdist.sketch.settings import Preprocess
from sketchdist.sketch.types import Sketches, offsets

REMOVALS = {
    normalise.OUTLIER: "outlying strokes removed",
    normalise.FEW_POINTS: "strokes of too few points removed",
    normalise.SHORT: "short strokes removed",
}
GRAIN = 2.0**-20
"""Coordinates are rounded to this, which hides the rounding errors that moving or scaling a sketch brings."""


class Preprocessed(NamedTuple):
    sketches: Sketches
    """As many as went in. One that lost every stroke to the filters has none."""
    removed: dict[str, np.ndarray]
    """For each reason, the position of the sketch that each removed stroke belonged to."""


def preprocess(sketches: Sketches, settings: Preprocess) -> Preprocessed:
    points, bounds = sketches.points.astype(np.float64), sketches.stroke_offsets
    filters = (settings.outlier_distance or math.inf, settings.min_stroke_points, settings.min_stroke_length)
    verdicts = np.full(len(bounds) - 1, normalise.KEPT, np.uint8)
    normalise.normalise(points, bounds, sketches.sketch_offsets, *filters, verdicts)
    owners = np.repeat(np.arange(len(sketches)), np.diff(sketches.sketch_offsets))
    removed = {reason: owners[verdicts == verdict] for verdict, reason in REMOVALS.items()}

    strokes = np.flatnonzero(verdicts == normalise.KEPT)
    sketch_offsets = offsets(verdicts == normalise.KEPT)[sketches.sketch_offsets]
    if settings.orient_strokes:
        _orient(points, bounds)
    if settings.sort_strokes:
        keys = np.empty(len(verdicts))
        _sort_keys(points, bounds, keys)
        strokes = strokes[np.lexsort((keys[strokes], owners[strokes]))]
    counts, drawn = np.empty(len(strokes), np.int64), np.empty(len(strokes), bool)
    density = (settings.spacing or 0.0, settings.multiple, settings.max_points)
    _count_points(points, bounds, strokes, sketch_offsets, *density, np.empty(len(strokes)), counts, drawn)
    stroke_offsets = offsets(counts)
    resampled = np.empty((stroke_offsets[-1], 2), np.float64)
    rounded = np.empty(resampled.shape, np.float32)
    _resample(points, bounds, strokes, drawn | settings.keep_frequency, stroke_offsets, resampled, rounded)
    result = replace(sketches, points=rounded, stroke_offsets=stroke_offsets, sketch_offsets=sketch_offsets)
    return Preprocessed(result, {reason: where for reason, where in removed.items() if len(where)})


@patient_kernel
def _orient(points: np.ndarray, bounds: np.ndarray) -> None:
    """Makes strokes run right and down, judging by the outermost pair of points that differ that way."""
    for s in range(len(bounds) - 1):
        line, lead = points[bounds[s] : bounds[s + 1]], 0.0
        for i in range(len(line) // 2):
            lead = (line[-1 - i, 0] - line[i, 0]) + (line[-1 - i, 1] - line[i, 1]) * 0.618_034
            if abs(lead) > 1e-9:
                break
        for i in range(len(line) // 2 if lead < 0 else 0):
            for axis in range(2):
                line[i, axis], line[-1 - i, axis] = line[-1 - i, axis], line[i, axis]


@patient_kernel
def _sort_keys(points: np.ndarray, bounds: np.ndarray, keys: np.ndarray) -> None:
    """Longest first, with a little of every point mixed in so that only equal strokes tie, whichever way they run."""
    for s in range(len(keys)):
        line, mix = points[bounds[s] : bounds[s + 1]], 0.0
        for i in range(len(line)):
            x, y = line[i, 0], line[i, 1]
            mix += x + 0.618_034 * y + 0.271_828 * x * y + 0.141_421 * x * x
        keys[s] = 0.01 * mix / len(line) - length(line)


@patient_kernel
def _count_points(
    points: np.ndarray,
    bounds: np.ndarray,
    strokes: np.ndarray,
    sketch_offsets: np.ndarray,
    spacing: float,
    multiple: int,
    max_points: int,
    arcs: np.ndarray,
    counts: np.ndarray,
    drawn: np.ndarray,
) -> None:
    """Fills in for each of `strokes`: its length, how many points it will have, and whether they are the ones drawn."""
    for i in range(len(sketch_offsets) - 1):
        first, last, ink, total = sketch_offsets[i], sketch_offsets[i + 1], 0.0, 0
        for s in range(first, last):
            line = points[bounds[strokes[s]] : bounds[strokes[s] + 1]]
            arcs[s], counts[s] = length(line), len(line)
            ink, total = ink + arcs[s], total + len(line)
        step = max(spacing, ink / max(max_points - max(multiple, 2) * (last - first), max_points // 4))
        for s in range(first, last):
            drawn[s] = spacing == 0 and total <= max_points
            if not drawn[s]:
                counts[s] = point_count(arcs[s], step, multiple)


@patient_kernel
def _resample(
    points: np.ndarray,
    bounds: np.ndarray,
    strokes: np.ndarray,
    by_index: np.ndarray,
    new_bounds: np.ndarray,
    exact: np.ndarray,
    rounded: np.ndarray,
) -> None:
    for s in range(len(strokes)):
        line, out = points[bounds[strokes[s]] : bounds[strokes[s] + 1]], exact[new_bounds[s] : new_bounds[s + 1]]
        if by_index[s]:
            stretch(line, out)
        else:
            resample(line, 0.0, length(line), out)
    for i in range(len(exact)):
        for axis in range(2):
            rounded[i, axis] = math.floor(exact[i, axis] / GRAIN + 0.5) * GRAIN
