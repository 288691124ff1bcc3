"""The preprocessing of SDGraph section III-C: centre, scale, filter strokes, resample."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sketchdist.sketch.polyline import distance, kernel, length, point_count, resample
from sketchdist.sketch.settings import Preprocess
from sketchdist.sketch.types import Sketches, offsets

KEPT, OUTLIER, FEW_POINTS, SHORT = range(4)
REMOVALS = {OUTLIER: "outlying strokes removed", FEW_POINTS: "strokes of too few points removed", SHORT: "short strokes removed"}


class Preprocessed(NamedTuple):
    sketches: Sketches
    """As many as went in. One that lost every stroke to the filters has none."""
    removed: dict[str, np.ndarray]
    """For each reason, the position of the sketch that each removed stroke belonged to."""


def preprocess(sketches: Sketches, settings: Preprocess) -> Preprocessed:
    points = sketches.points.astype(np.float64)
    verdicts, counts, drawn = _plan(
        points,
        sketches.stroke_offsets,
        sketches.sketch_offsets,
        settings.spacing or 0.0,
        settings.max_points,
        settings.outlier_distance or math.inf,
        settings.min_stroke_points,
        settings.min_stroke_length,
    )
    kept = verdicts == KEPT
    result = replace(
        sketches,
        points=_resample_all(points, sketches.stroke_offsets, counts, drawn),
        stroke_offsets=offsets(counts[kept]),
        sketch_offsets=offsets(kept)[sketches.sketch_offsets],
    )
    owners = np.repeat(np.arange(len(sketches)), np.diff(sketches.sketch_offsets))
    removed = {reason: owners[verdicts == verdict] for verdict, reason in REMOVALS.items()}
    return Preprocessed(result, {reason: where for reason, where in removed.items() if len(where)})


@kernel
def _plan(
    points: np.ndarray,
    stroke_offsets: np.ndarray,
    sketch_offsets: np.ndarray,
    spacing: float,
    max_points: int,
    outlier_distance: float,
    min_points: int,
    min_length: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normalises `points` in place. Gives each stroke a verdict, a number of points, and whether it stays as drawn."""
    strokes = len(stroke_offsets) - 1
    verdicts, counts, drawn = np.zeros(strokes, np.uint8), np.zeros(strokes, np.int64), np.zeros(strokes, np.bool_)
    for i in range(len(sketch_offsets) - 1):
        first, last = sketch_offsets[i], sketch_offsets[i + 1]
        bounds, verdict = stroke_offsets[first : last + 1], verdicts[first:last]
        radius = _normalise(points, bounds, verdict)
        if outlier_distance < math.inf:
            for s in range(len(verdict)):
                if radius > 0 and _nearest_to_origin(points[bounds[s] : bounds[s + 1]]) > outlier_distance * radius:
                    verdict[s] = OUTLIER
            _normalise(points, bounds, verdict)
        ink, total, left, filtered = 0.0, 0, 0, False
        for s in range(len(verdict)):
            line = points[bounds[s] : bounds[s + 1]]
            if verdict[s] == KEPT and (len(line) < min_points or (min_length > 0 and length(line) < min_length)):
                verdict[s], filtered = (FEW_POINTS if len(line) < min_points else SHORT), True
        if filtered:
            _normalise(points, bounds, verdict)
        for s in range(len(verdict)):
            if verdict[s] == KEPT:
                ink += length(points[bounds[s] : bounds[s + 1]])
                total += bounds[s + 1] - bounds[s]
                left += 1
        step = max(spacing, ink / max(max_points - 2 * left, 1))
        for s in range(len(verdict)):
            if verdict[s] == KEPT:
                line = points[bounds[s] : bounds[s + 1]]
                drawn[first + s] = spacing == 0 and total <= max_points
                counts[first + s] = len(line) if drawn[first + s] else point_count(length(line), step)
    return verdicts, counts, drawn


@kernel
def _normalise(points: np.ndarray, bounds: np.ndarray, verdict: np.ndarray) -> float:
    """Moves the kept strokes' centre of mass to the origin and scales them to reach -1 or 1.

    Mass is length of ink, so that how densely the pen was sampled has no effect. Returns the root-mean-square radius.
    """
    sketch = points[bounds[0] : bounds[-1]]
    origin_x, origin_y = sketch[0, 0], sketch[0, 1]
    _transform(sketch, origin_x, origin_y, 1.0)
    _transform(sketch, 0.0, 0.0, _reach(points, bounds, verdict))  # so that no square below overflows or vanishes
    mass = x = y = square = 0.0
    for s in range(len(verdict)):
        if verdict[s] != KEPT:
            continue
        for b in range(bounds[s], bounds[s + 1]):
            a = max(b - 1, bounds[s])
            weight = distance(points, a, b) if a < b else 1e-12  # dots count only where there is nothing else
            mid_x, mid_y = (points[a, 0] + points[b, 0]) / 2, (points[a, 1] + points[b, 1]) / 2
            mass, x, y = mass + weight, x + weight * mid_x, y + weight * mid_y
            square += weight * (mid_x * mid_x + mid_y * mid_y + weight * weight / 12)
    if mass == 0:
        return 0.0
    x, y = x / mass, y / mass
    _transform(sketch, x, y, 1.0)
    reach = _reach(points, bounds, verdict)
    _transform(sketch, 0.0, 0.0, reach)
    return math.sqrt(max(square / mass - x * x - y * y, 0.0)) / reach


@kernel
def _transform(points: np.ndarray, x: float, y: float, unit: float) -> None:
    for i in range(len(points)):
        points[i, 0], points[i, 1] = (points[i, 0] - x) / unit, (points[i, 1] - y) / unit


@kernel
def _reach(points: np.ndarray, bounds: np.ndarray, verdict: np.ndarray) -> float:
    """The largest coordinate of the kept strokes by magnitude, or 1 if they are all at the origin."""
    reach = 0.0
    for s in range(len(verdict)):
        if verdict[s] == KEPT:
            for i in range(bounds[s], bounds[s + 1]):
                reach = max(reach, abs(points[i, 0]), abs(points[i, 1]))
    return reach if reach > 0 else 1.0


@kernel
def _nearest_to_origin(line: np.ndarray) -> float:
    nearest = math.inf
    for b in range(len(line)):
        a = max(b - 1, 0)
        dx, dy = line[b, 0] - line[a, 0], line[b, 1] - line[a, 1]
        along = -(line[a, 0] * dx + line[a, 1] * dy) / max(dx * dx + dy * dy, 1e-300)
        along = min(max(along, 0.0), 1.0)
        nearest = min(nearest, math.hypot(line[a, 0] + along * dx, line[a, 1] + along * dy))
    return nearest


@kernel
def _resample_all(points: np.ndarray, stroke_offsets: np.ndarray, counts: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    result = np.empty((counts.sum(), 2), np.float32)
    at = 0
    for s in range(len(counts)):
        line, out = points[stroke_offsets[s] : stroke_offsets[s + 1]], result[at : at + counts[s]]
        if drawn[s]:
            for i in range(len(out)):
                out[i, 0], out[i, 1] = line[i, 0], line[i, 1]
        else:
            resample(line, 0.0, length(line), out)
        at += counts[s]
    return result
