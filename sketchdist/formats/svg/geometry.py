"""SVG shapes as cubic curves, and those as points. A point is the complex number x + yj."""

import functools
import math
import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import svgelements as se
from lxml import etree

from sketchdist.formats import limits
from sketchdist.formats.file import BadSketch
from sketchdist.formats.record import TOO_MANY_POINTS
from sketchdist.formats.svg import path
from sketchdist.formats.svg.path import NUMBER
from sketchdist.sketch.types import offsets

SHAPES = ("path", "polyline", "polygon", "line", "rect", "circle", "ellipse")
BAD_GEOMETRY = "SVG geometry is not valid"

_POINTS = re.compile(r"[\d\s.eE+-]*")
_LENGTH = re.compile(rf"\s*{NUMBER.pattern}(%|px|pt|pc|mm|cm|in|em|ex)?\s*")
_TRANSFORMS = re.compile(r"([\s,]*[a-zA-Z]+\s*\(([\d\s,.eE+-]|px|deg|rad|turn)+\))*[\s,]*")


def length(text: str | None, full: float, default: float = 0.0) -> float:
    """A length in user units, where 100% is `full`."""
    if text is None or text.strip() in ("", "auto"):
        return default
    if not _LENGTH.fullmatch(text):
        raise BadSketch(BAD_GEOMETRY)
    return float(se.Length(text.strip()).value(ppi=96, relative_length=full, font_size=16, font_height=8))


@functools.lru_cache(256)
def styled_length(text: str | None, full: float, default: float = 0.0) -> float:
    """A length that places no ink, so that one which only a browser can work out, such as calc(), does no harm."""
    return length(text, full) if text and _LENGTH.fullmatch(text) else default


def transform(text: str) -> se.Matrix:
    if text != "none" and not _TRANSFORMS.fullmatch(text):
        raise BadSketch(BAD_GEOMETRY)
    return se.Matrix(text)


def moved(points: np.ndarray, matrix: se.Matrix) -> np.ndarray:
    along_x, along_y = complex(matrix.a, matrix.b), complex(matrix.c, matrix.d)
    return points.real * along_x + points.imag * along_y + complex(matrix.e, matrix.f)


def subpaths(tag: str, element: etree._Element, viewport: complex, count: Callable[[int], None]) -> list[list[complex]]:
    """Those of any shape, as `path.subpaths` gives them. A dot is one curve of no length."""
    if tag == "path":
        return path.subpaths(element.get("d", ""), count)
    if tag in ("polyline", "polygon"):
        if not _POINTS.fullmatch(data := element.get("points", "").replace(",", " ").strip()):
            raise BadSketch(BAD_GEOMETRY)
        closed = tag == "polygon" or len(NUMBER.split(data, 3)) == 3  # a single point is a dot
        return path.subpaths(f"M{data}{'Z' * closed}", count) if data else []
    curves = _basic_shape(tag, element, viewport)
    return [curves] if curves else []


def flattened(cubics: np.ndarray, sizes: list[int], tolerance: float) -> list[np.ndarray]:
    """A line within the tolerance of each subpath, where `sizes` says how many of the [curves, 4] each has."""
    a, b, c, d = cubics.T
    bend = np.maximum(np.abs((c - b) - (b - a)), np.abs((d - c) - (c - b)))
    steps = np.maximum(np.ceil(np.sqrt(0.75 * bend / tolerance)), 1)  # Wang's formula
    if steps.sum() > limits.POINTS:
        raise BadSketch(TOO_MANY_POINTS)
    firsts, counts = offsets(sizes), steps.astype(np.int64)
    counts[firsts[1:] - 1] += 1  # the last curve gives its end too
    moves = np.logical_or.reduceat((a != b) | (a != c) | (a != d), firsts[:-1]).tolist()
    index, step = subdivided(counts)
    t, (a, b, c, d) = step / steps[index], cubics.take(index, 0).T
    points = a * (1 - t) ** 3 + 3 * t * (1 - t) * (b * (1 - t) + c * t) + d * t**3
    spans = pairwise(offsets(counts)[firsts].tolist())
    return [points[start : stop if long else start + 1] for (start, stop), long in zip(spans, moves, strict=True)]


def subdivided(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For pieces cut into these numbers of steps: each step's piece, and its number within that."""
    index = np.arange(len(counts)).repeat(counts)
    return index, np.arange(len(index)) - offsets(counts)[index]


def bounds(points: np.ndarray) -> tuple[complex, complex]:
    return complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())


def _basic_shape(tag: str, element: etree._Element, viewport: complex) -> list[complex]:
    def size(key: str, default: float = 0.0) -> float:
        across = "x" in key or key == "width"
        full = abs(viewport) / math.sqrt(2) if key == "r" else viewport.real if across else viewport.imag
        return length(element.get(key), full, default)

    if tag == "line":
        return path.line_curve(complex(size("x1"), size("y1")), complex(size("x2"), size("y2")))
    rx, ry = (size("r"), size("r")) if tag == "circle" else (size("rx", size("ry")), size("ry", size("rx")))
    if tag == "rect":
        shape = se.Rect(size("x"), size("y"), size("width"), size("height"), rx, ry)
    else:
        shape = se.Ellipse(size("cx"), size("cy"), rx, ry)
    curves = []
    for segment in shape.segments():
        if isinstance(segment, se.Arc):
            curves += path.arc_curves(segment)
        elif isinstance(segment, se.Line) or (isinstance(segment, se.Close) and segment.start != segment.end):
            curves += path.line_curve(complex(segment.start), complex(segment.end))
    return curves
