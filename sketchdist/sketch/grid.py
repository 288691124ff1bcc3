"""Sketches as the fixed [strokes, points, (x, y, flag)] grid that a diffusion model works on.

Ink has flag 1 and padding is (0, 0, -1), as in SDGraph section III-C. No ink is dropped to fit: a long stroke runs on
over several rows, and where there are more strokes than rows, those whose ends are nearest are joined.
"""

import math

import numpy as np

from sketchdist.sketch.compiled import helper, kernel
from sketchdist.sketch.polyline import distance, length, point_count, resample
from sketchdist.sketch.types import Sketches


def to_grids(sketches: Sketches, rows: int, columns: int, spacing: float, *, padded: bool) -> np.ndarray:
    """A float32 array of shape [sketches, rows, columns, 3].

    `padded` is the paper's layout: strokes in the order drawn, points `spacing` apart, and padding after them.
    Otherwise each stroke is stretched over a whole row, the longest first, all running the same way.
    """
    grids = np.zeros((len(sketches), rows, columns, 3), np.float32)
    grids[..., 2] = -1
    points = np.ascontiguousarray(sketches.points, np.float32)
    _fill(points, sketches.stroke_offsets, sketches.sketch_offsets, spacing, padded, grids)
    return grids


@kernel
def _fill(
    all_points: np.ndarray,
    stroke_offsets: np.ndarray,
    sketch_offsets: np.ndarray,
    spacing: float,
    padded: bool,
    grids: np.ndarray,
) -> None:
    rows, columns = grids.shape[1], grids.shape[2]
    for i in range(len(grids)):
        points, bounds = all_points, stroke_offsets[sketch_offsets[i] : sketch_offsets[i + 1] + 1]
        if len(bounds) - 1 > rows:
            points, bounds = _chain(points, bounds)
            bounds = _longest_lifts(points, bounds, rows)
        arcs = np.empty(len(bounds) - 1)
        for s in range(len(arcs)):
            arcs[s] = length(points[bounds[s] : bounds[s + 1]])
        pieces = _share_rows(arcs, spacing * (columns - 1), rows)
        row = 0
        for turn in range(len(arcs)):
            s = turn if padded else _longest_waiting(arcs, pieces)
            line, arc = points[bounds[s] : bounds[s + 1]], arcs[s] / pieces[s]
            count = min(point_count(arc, spacing, 1), columns) if padded else columns
            backwards = not padded and _runs_backwards(line, arcs[s])
            for piece in range(pieces[s]):
                out = grids[i, row, :count]
                start = (pieces[s] - 1 - piece if backwards else piece) * arc
                resample(line, start, start + arc, out[::-1] if backwards else out)
                out[:, 2] = 1
                row += 1
            pieces[s] = 0


@helper
def _chain(points: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The strokes as a pen would draw them that always goes on from the nearest end of any that is left."""
    chained, chained_bounds = np.empty((bounds[-1] - bounds[0], 2), np.float32), np.zeros_like(bounds)
    left, pen, at = np.ones(len(bounds) - 1, np.bool_), bounds[0], 0
    for turn in range(len(left)):
        best, start, gap = 0, 0, math.inf
        for s in range(len(left)):
            if left[s]:
                for end in (bounds[s], bounds[s + 1] - 1):
                    if distance(points, pen, end) < gap:
                        best, start, gap = s, end, distance(points, pen, end)
        for step in range(bounds[best + 1] - bounds[best]):
            pen = start + step if start == bounds[best] else start - step
            chained[at, 0], chained[at, 1] = points[pen, 0], points[pen, 1]
            at += 1
        left[best], chained_bounds[turn + 1] = False, at
    return chained, chained_bounds


@helper
def _longest_lifts(points: np.ndarray, bounds: np.ndarray, rows: int) -> np.ndarray:
    """The bounds of `rows` strokes, made by keeping the pen down over all but the longest gaps."""
    lifts = np.empty(len(bounds))
    for s in range(len(bounds)):
        lifts[s] = distance(points, bounds[s] - 1, bounds[s]) if 0 < s < len(bounds) - 1 else math.inf
    for _ in range(rows + 1):
        lifts[lifts.argmax()] = -1
    return bounds[lifts < 0]


@helper
def _share_rows(arcs: np.ndarray, longest: float, rows: int) -> np.ndarray:
    """Rows for each stroke: one, and then more for whichever has the longest pieces while they exceed `longest`."""
    pieces = np.ones(len(arcs), np.int64)
    for _ in range(rows - len(arcs)):
        s = _longest_waiting(arcs, pieces)
        if arcs[s] / pieces[s] <= longest:
            break
        pieces[s] += 1
    return pieces


@helper
def _longest_waiting(arcs: np.ndarray, pieces: np.ndarray) -> int:
    best, longest = 0, -1.0
    for s in range(len(arcs)):
        if pieces[s] and arcs[s] / pieces[s] > longest:
            best, longest = s, arcs[s] / pieces[s]
    return best


@helper
def _runs_backwards(line: np.ndarray, arc: float) -> bool:
    """Open strokes should run right and down. Loops, whose ends tell nothing, should turn anticlockwise."""
    if distance(line, 0, len(line) - 1) >= 0.2 * arc:
        return (line[-1, 0] - line[0, 0]) + 0.6 * (line[-1, 1] - line[0, 1]) < 0
    area = 0.0
    for i in range(len(line)):
        area += line[i - 1, 0] * line[i, 1] - line[i, 0] * line[i - 1, 1]
    return area > 0
