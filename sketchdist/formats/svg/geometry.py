"""SVG shapes as cubic curves, and those as points. A point is the complex number x + yj."""

import math
import re
from collections.abc import Iterator

import numpy as np
import svgelements as se
from lxml import etree

from sketchdist.formats.file import BadSketch

SHAPES = ("path", "polyline", "polygon", "line", "rect", "circle", "ellipse")
NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
BAD_GEOMETRY = "SVG geometry is not valid"

_PATH_DATA = re.compile(r"\s*([Mm][MmZzLlHhVvCcSsQqTtAa\d\s,.eE+-]*)?")
_POINTS = re.compile(r"[\d\s,.eE+-]*")
_LENGTH = re.compile(rf"\s*{NUMBER.pattern}(%|px|pt|pc|mm|cm|in|em|ex)?\s*")
_TRANSFORMS = re.compile(r"([\s,]*[a-zA-Z]+\s*\(([\d\s,.eE+-]|px|deg|rad|turn)+\))*[\s,]*")


def length(text: str | None, full: float, default: float = 0.0) -> float:
    """A length in user units, where 100% is `full`."""
    if text is None or text.strip() in ("", "auto"):
        return default
    if not _LENGTH.fullmatch(text):
        raise BadSketch(BAD_GEOMETRY)
    return float(se.Length(text.strip()).value(ppi=96, relative_length=full, font_size=16, font_height=8))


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


def curves(tag: str, element: etree._Element, viewport: complex) -> list[np.ndarray]:
    """The control points of each subpath of a shape, as [curves, 4]. A dot is one curve of no length."""
    subpaths: list[list[tuple[complex, ...]]] = [[]]
    for segment in _segments(tag, element, viewport):
        if isinstance(segment, se.Move):
            subpaths.append([])
        elif not (isinstance(segment, se.Close) and subpaths[-1] and segment.start == segment.end):
            subpaths[-1] += _cubics(segment)
        if isinstance(segment, se.Close):
            subpaths.append([])
    return [np.array(subpath) for subpath in subpaths if subpath]


def steps(cubics: np.ndarray, tolerance: float) -> np.ndarray:
    """Into how many lines to cut each curve so that they stay within the tolerance of it (Wang's formula)."""
    bend = np.abs(np.diff(cubics, 2)).max(1)
    return np.ceil(np.sqrt(0.75 * bend / tolerance)).clip(1).astype(np.int64)


def flattened(cubics: np.ndarray, counts: np.ndarray) -> np.ndarray:
    if (cubics == cubics[0, 0]).all():
        return cubics[0, :1]
    index, t = subdivided(counts)
    a, b, c, d = cubics[index].T
    return np.append(a * (1 - t) ** 3 + 3 * t * (1 - t) * (b * (1 - t) + c * t) + d * t**3, cubics[-1, 3])


def subdivided(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For pieces cut into these numbers of equal steps: each step's piece, and the share of it that lies before."""
    index = np.repeat(np.arange(len(counts)), counts)
    return index, (np.arange(len(index)) - (counts.cumsum() - counts)[index]) / counts[index]


def bounds(points: np.ndarray) -> tuple[complex, complex]:
    return complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())


def _segments(tag: str, element: etree._Element, viewport: complex) -> list[se.PathSegment]:
    def size(key: str, default: float = 0.0) -> float:
        across = "x" in key or key == "width"
        full = abs(viewport) / math.sqrt(2) if key == "r" else viewport.real if across else viewport.imag
        return length(element.get(key), full, default)

    if tag == "path":
        if not _PATH_DATA.fullmatch(data := element.get("d", "")):
            raise BadSketch(BAD_GEOMETRY)
        return list(se.Path(data))
    if tag in ("polyline", "polygon"):
        numbers = NUMBER.findall(data := element.get("points", ""))
        if len(numbers) % 2 or not _POINTS.fullmatch(data):
            raise BadSketch(BAD_GEOMETRY)
        return list(se.Path(f"M{data}{'Z' if tag == 'polygon' or len(numbers) == 2 else ''}")) if numbers else []
    if tag == "line":
        return [se.Line((size("x1"), size("y1")), (size("x2"), size("y2")))]
    rx, ry = (size("r"), size("r")) if tag == "circle" else (size("rx", size("ry")), size("ry", size("rx")))
    if tag == "rect":
        return list(se.Rect(size("x"), size("y"), size("width"), size("height"), rx, ry).segments())
    return list(se.Ellipse(size("cx"), size("cy"), rx, ry).segments())


def _cubics(segment: se.PathSegment) -> Iterator[tuple[complex, ...]]:
    start, end = complex(segment.start), complex(segment.end)
    if isinstance(segment, se.CubicBezier):
        yield start, complex(segment.control1), complex(segment.control2), end
    elif isinstance(segment, se.QuadraticBezier):
        control = complex(segment.control)
        yield start, (start + 2 * control) / 3, (end + 2 * control) / 3, end
    elif isinstance(segment, se.Arc) and segment.sweep:
        for curve in segment.as_cubic_curves():
            yield from _cubics(curve)
    else:
        yield start, start + (end - start) / 3, end - (end - start) / 3, end
