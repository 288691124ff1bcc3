"""Measurements of polylines, each a [points, 2] array, for kernels to call."""

import math

import numpy as np

from sketchdist.sketch.compiled import helper


@helper
def distance(points: np.ndarray, a: int, b: int) -> float:
    dx, dy = points[a, 0] - points[b, 0], points[a, 1] - points[b, 1]
    return math.sqrt(dx * dx + dy * dy)


@helper
def to_segment(x: float, y: float, points: np.ndarray, a: int, b: int) -> float:
    """The distance from (x, y) to the segment between two of the points."""
    dx, dy = points[b, 0] - points[a, 0], points[b, 1] - points[a, 1]
    x, y = x - points[a, 0], y - points[a, 1]
    along = min(max((x * dx + y * dy) / max(dx * dx + dy * dy, 1e-300), 0.0), 1.0)
    x, y = x - along * dx, y - along * dy
    return math.sqrt(x * x + y * y)


@helper
def length(line: np.ndarray) -> float:
    total = 0.0
    for i in range(1, len(line)):
        total += distance(line, i - 1, i)
    return total


@helper
def resample(line: np.ndarray, start: float, stop: float, out: np.ndarray) -> None:
    """Fills the first two columns of `out` with points evenly spaced from arc length `start` to `stop`."""
    last = len(line) - 1
    a, b = 0, min(1, last)
    behind, segment = 0.0, distance(line, a, b)
    for i in range(len(out)):
        target = start + (stop - start) * i / max(len(out) - 1, 1)
        while b < last and behind + segment < target:
            behind += segment
            a, b = b, b + 1
            segment = distance(line, a, b)
        share = min((target - behind) / segment, 1.0) if segment > 0 else 0.0
        out[i, 0] = line[a, 0] + share * (line[b, 0] - line[a, 0])
        out[i, 1] = line[a, 1] + share * (line[b, 1] - line[a, 1])


@helper
def stretch(line: np.ndarray, out: np.ndarray) -> None:
    """Fills `out` with points evenly spaced in the index of `line`, which keeps their relative density."""
    for i in range(len(out)):
        at = np.float64(i * (len(line) - 1) / max(len(out) - 1, 1))
        a = int(at)
        b = min(a + 1, len(line) - 1)
        out[i, 0] = line[a, 0] + (at - a) * (line[b, 0] - line[a, 0])
        out[i, 1] = line[a, 1] + (at - a) * (line[b, 1] - line[a, 1])


@helper
def point_count(arc: float, spacing: float, multiple: int) -> int:
    """How many points a stroke of length `arc` has at about this spacing. Any but a dot has its two ends."""
    # Not exactly a half, so that round lengths are not on the edge between two counts.
    groups = int((1 if arc == 0 else max(arc / spacing + 1, 2.0)) / multiple + 0.5003)
    return max(groups, 1) * multiple
