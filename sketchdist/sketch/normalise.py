"""Steps 1 to 5 of SDGraph section III-C: centre and scale each sketch, and filter its strokes."""

import math

import numpy as np

from sketchdist.sketch.compiled import helper, patient_kernel
from sketchdist.sketch.polyline import distance, length, to_segment

KEPT, OUTLIER, FEW_POINTS, SHORT = range(4)


@patient_kernel
def normalise(
    points: np.ndarray,
    stroke_offsets: np.ndarray,
    sketch_offsets: np.ndarray,
    outlier_distance: float,
    min_points: int,
    min_length: float,
    verdicts: np.ndarray,
) -> None:
    """Changes `points` in place, and gives each stroke a verdict. What is kept is normalised as if it were alone."""
    for i in range(len(sketch_offsets) - 1):
        first, last = sketch_offsets[i], sketch_offsets[i + 1]
        bounds, verdict = stroke_offsets[first : last + 1], verdicts[first:last]
        radius = _centre_and_scale(points, bounds, verdict)
        if outlier_distance < math.inf and radius > 0:
            for s in range(len(verdict)):
                if _nearest_to_origin(points[bounds[s] : bounds[s + 1]]) > outlier_distance * radius:
                    verdict[s] = OUTLIER
            _centre_and_scale(points, bounds, verdict)
        if min_points > 1 or min_length > 0:
            for s in range(len(verdict)):
                line = points[bounds[s] : bounds[s + 1]]
                if verdict[s] == KEPT and len(line) < min_points:
                    verdict[s] = FEW_POINTS
                elif verdict[s] == KEPT and length(line) < min_length:
                    verdict[s] = SHORT
            _centre_and_scale(points, bounds, verdict)


@helper
def _centre_and_scale(points: np.ndarray, bounds: np.ndarray, verdict: np.ndarray) -> float:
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


@helper
def _transform(points: np.ndarray, x: float, y: float, unit: float) -> None:
    for i in range(len(points)):
        points[i, 0], points[i, 1] = (points[i, 0] - x) / unit, (points[i, 1] - y) / unit


@helper
def _reach(points: np.ndarray, bounds: np.ndarray, verdict: np.ndarray) -> float:
    """The largest coordinate of the kept strokes by magnitude, or 1 if they are all at the origin."""
    reach = 0.0
    for s in range(len(verdict)):
        if verdict[s] == KEPT:
            for i in range(bounds[s], bounds[s + 1]):
                reach = max(reach, abs(points[i, 0]), abs(points[i, 1]))
    return reach if reach > 0 else 1.0


@helper
def _nearest_to_origin(line: np.ndarray) -> float:
    nearest = math.inf
    for b in range(len(line)):
        nearest = min(nearest, to_segment(0.0, 0.0, line, max(b - 1, 0), b))
    return nearest
