"""Decides which painted shapes are ink, which are erasers, and which are the paper."""

from collections.abc import Callable

import numpy as np

from sketchdist.formats import limits
from sketchdist.formats.file import BadSketch
from sketchdist.formats.record import NOT_FINITE, OUT_OF_RANGE, TOO_MANY_STROKES
from sketchdist.formats.svg import geometry, outline
from sketchdist.formats.svg.eraser import Erased
from sketchdist.formats.svg.scene import Scene, Shape
from sketchdist.formats.svg.style import WHITE, Colour

TOLERANCE = 1e-3  # of flattening, as a share of the diagonal of the ink
SAME_COLOUR = 0.04  # in each channel


def visible(scene: Scene, note: Callable[[str], None]) -> list[np.ndarray]:
    """The strokes that are left on the paper, in the order of drawing."""
    shapes = list(scene.shapes)
    if not shapes:
        raise BadSketch("empty")
    _check(shapes)
    paper = scene.background or WHITE
    while shapes and _is_background(shapes, scene.canvas):
        paper = shapes.pop(0).fill or paper
        note("backgrounds")
    if not any(_is_ink(shape, paper) for shape in shapes):
        paper = WHITE
    inked = [shape for shape in shapes if _is_ink(shape, paper)]
    if not inked:
        raise BadSketch("only erasers or background")
    low, high = _bounds(inked)
    tolerance = max(TOLERANCE * abs(high - low), 1e-12 * max(abs(low), abs(high), 1e-12))
    erased = Erased(low, high)
    waiting = geometry.flattened(_cubics(shapes), [size for shape in shapes for size in shape.sizes], tolerance)
    strokes: list[np.ndarray] = []
    for shape in reversed(shapes):  # an eraser takes away only what was drawn before it
        lines = [waiting.pop() for _ in shape.sizes][::-1]
        if not _is_ink(shape, paper):
            note("eraser strokes")
            erased.add(lines, shape.width if shape.stroke else None)
            continue
        if not shape.stroke:
            note("filled shapes")
            lines = outline.pen_lines(lines, tolerance)
        strokes += reversed([piece for line in lines for piece in erased.remains(line)])
    return strokes[::-1]


def _check(shapes: list[Shape]) -> None:
    if sum(len(shape.sizes) for shape in shapes) > limits.STROKES:
        raise BadSketch(TOO_MANY_STROKES)
    size = np.abs(_cubics(shapes)).max()
    if not np.isfinite(size):
        raise BadSketch(NOT_FINITE)
    if size > limits.COORDINATE:
        raise BadSketch(OUT_OF_RANGE)


def _is_ink(shape: Shape, paper: Colour) -> bool:
    red, green, blue = shape.stroke or shape.fill or paper
    return max(abs(red - paper[0]), abs(green - paper[1]), abs(blue - paper[2])) > SAME_COLOUR


def _cubics(shapes: list[Shape]) -> np.ndarray:
    return np.concatenate([shape.cubics for shape in shapes])


def _bounds(shapes: list[Shape]) -> tuple[complex, complex]:
    return geometry.bounds(_cubics(shapes))


def _is_background(shapes: list[Shape], canvas: tuple[complex, complex] | None) -> bool:
    """Whether the first shape is a filled rectangle that covers the canvas or, if it has no edge, all other shapes."""
    first = shapes[0]
    if not first.fill:
        return False
    low, high = _bounds([first])
    corners = np.array([low, high, complex(low.real, high.imag), complex(high.real, low.imag)])
    distances = np.abs(first.cubics[:, [0, 3]].reshape(-1, 1) - corners)
    boxed = len(first.sizes) == 1 and max(distances.min(0).max(), distances.min(1).max()) < 1e-6 * abs(high - low)
    if not (first.tag == "rect" or boxed):
        return False

    def covers(start: complex, end: complex) -> bool:
        gaps = np.array([start - low, high - end]) + 0.02 * (end - start)
        return bool(gaps.real.min() >= 0 and gaps.imag.min() >= 0)

    if canvas and covers(*canvas):
        return True
    return len(shapes) > 1 and not first.stroke and (not _is_ink(first, WHITE) or covers(*_bounds(shapes[1:])))
