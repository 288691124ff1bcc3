"""Walks an SVG tree and lists the shapes that are painted, in order, with their transforms applied."""

import math
from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np
import svgelements as se
from lxml import etree

from sketchdist.formats import limits
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import TOO_MANY_POINTS
from sketchdist.formats.svg import geometry, style
from sketchdist.formats.svg.markup import local_name
from sketchdist.formats.svg.path import NUMBER
from sketchdist.formats.svg.style import Colour, Style

_GROUPS = ("svg", "g", "a", "switch", "symbol")
_NOT_INK = {"image": "images in SVG", "text": "text in SVG"}
_KNOWN = {*_GROUPS, *geometry.SHAPES, *_NOT_INK, "use"}


class Shape(NamedTuple):
    tag: str
    cubics: np.ndarray  # [curves, 4] control points
    sizes: list[int]  # how many curves each subpath has
    stroke: Colour | None
    fill: Colour | None
    width: float


class Scene:
    """`shapes` and `canvas` (two corners, if the file gives a size) are in the root's user units."""

    def __init__(self, root: etree._Element, name: str, note: Callable[[str], None]) -> None:
        self.name, self.note = name, note
        self.shapes: list[Shape] = []
        self.elements = self.numbers = 0
        self._check_size(sum(1 for _ in root.iter()))
        self.by_id = {element.get("id"): element for element in reversed(list(root.iter(etree.Element)))}
        self.namespaces = {"", "{http://www.w3.org/2000/svg}", root.tag.removesuffix("svg")}
        try:
            self.styles = style.Styles(root, name)
            self.background = style.background(self.styles.of(root, {}))
            with np.errstate(all="ignore"):
                self._start(root)
        except RecursionError:
            raise BadFile(f"{name} has styles that are nested too deeply.") from None
        except (ValueError, TypeError, IndexError, AttributeError, ArithmeticError):  # how svgelements refuses input
            raise BadSketch(geometry.BAD_GEOMETRY) from None

    def _start(self, root: etree._Element) -> None:
        size = complex(geometry.styled_length(root.get("width"), 0), geometry.styled_length(root.get("height"), 0))
        corner, viewport = _view_box(root) or (0j, size)
        matrix = se.Matrix()
        if root.get("preserveAspectRatio") == "none" and size.real and size.imag:
            matrix = se.Matrix.scale(1, (size.imag / viewport.imag) / (size.real / viewport.real))
        corners = geometry.moved(np.array([corner, corner + viewport]), matrix)
        self.canvas = geometry.bounds(corners) if viewport.real and viewport.imag else None
        self._visit(root, {}, matrix, viewport, 1, None)

    def _visit(
        self,
        element: etree._Element,
        parent: Style,
        matrix: se.Matrix,
        viewport: complex,
        depth: int,
        used_by: etree._Element | None,
    ) -> None:
        self.elements += 1
        self._check_size(self.elements)
        if depth > limits.SVG_DEPTH:
            raise BadFile(
                f"{self.name}:{element.sourceline} is nested more than {limits.SVG_DEPTH} deep, the limit, or is a "
                "<use> that refers to itself."
            )
        tag = local_name(element)
        known = tag in _KNOWN and (tag != "symbol" or used_by is not None)
        if not known or element.tag.removesuffix(tag) not in self.namespaces:
            return
        own = self.styles.of(element, parent)
        if own.get("display") == "none" or style.is_zero(own.get("opacity", "")):
            self.note("hidden SVG elements")
            return
        if "transform" in own:
            matrix = geometry.transform(own["transform"]) * matrix
        if tag in _NOT_INK:
            self.note(_NOT_INK[tag])
        elif tag in geometry.SHAPES:
            self._paint(tag, element, own, matrix, viewport)
        elif tag == "use":
            link = element.get("href") or element.get("{http://www.w3.org/1999/xlink}href") or element.get("xlink:href")
            target = self.by_id.get(link[1:]) if link and link.startswith("#") else None
            if target is None:
                self.note("<use> of something outside the SVG")
            else:
                self._visit(target, own, _shift(element, viewport) * matrix, viewport, depth + 1, element)
        else:
            if tag in ("svg", "symbol") and depth > 1:
                inner, viewport = _inner_viewport(element, used_by, viewport)
                matrix = inner * matrix
            for child in element.iterchildren(etree.Element):
                count = len(self.shapes)
                self._visit(child, own, matrix, viewport, depth + 1, None)
                if tag == "switch" and len(self.shapes) > count:
                    break

    def _paint(self, tag: str, element: etree._Element, own: Style, matrix: se.Matrix, viewport: complex) -> None:
        width = geometry.styled_length(own.get("stroke-width"), abs(viewport) / math.sqrt(2), 1.0)
        stroke, fill = style.paint(own, "stroke") if width > 0 else None, style.paint(own, "fill", "black")
        if own.get("visibility") in ("hidden", "collapse") or not (stroke or fill):
            self.note("hidden SVG elements")
            return
        if subpaths := geometry.subpaths(tag, element, viewport, self._count):
            cubics = geometry.moved(np.fromiter(chain(*subpaths), complex), matrix).reshape(-1, 4)
            sizes = [len(subpath) // 4 for subpath in subpaths]
            self.shapes.append(Shape(tag, cubics, sizes, stroke, fill, width * math.sqrt(abs(matrix.determinant))))

    def _count(self, numbers: int) -> None:
        self.numbers += numbers
        if self.numbers > 2 * limits.POINTS:
            raise BadSketch(TOO_MANY_POINTS)

    def _check_size(self, elements: int) -> None:
        if elements > limits.SVG_ELEMENTS:
            raise BadFile(
                f"{self.name} has more than {limits.SVG_ELEMENTS:,} elements, counting each <use>: the limit."
            )


def _view_box(element: etree._Element) -> tuple[complex, complex] | None:
    """The corner and the size."""
    numbers = [float(number) for number in NUMBER.findall(element.get("viewBox", ""))]
    return (complex(*numbers[:2]), complex(*numbers[2:])) if len(numbers) == 4 and min(numbers[2:]) > 0 else None


def _shift(element: etree._Element, viewport: complex) -> se.Matrix:
    x, y = geometry.length(element.get("x"), viewport.real), geometry.length(element.get("y"), viewport.imag)
    return se.Matrix.translate(x, y)


def _inner_viewport(
    element: etree._Element, used_by: etree._Element | None, outer: complex
) -> tuple[se.Matrix, complex]:
    """The transform and the size that a nested <svg> or a <symbol> sets up."""
    given = {**element.attrib, **({} if used_by is None else used_by.attrib)}
    width = geometry.length(given.get("width"), outer.real, outer.real)
    height = geometry.length(given.get("height"), outer.imag, outer.imag)
    box = _view_box(element)
    if not box or not (width and height):
        return _shift(element, outer), complex(width, height)
    corner, size = box
    fit = se.Viewbox.viewbox_transform(
        0, 0, width, height, corner.real, corner.imag, size.real, size.imag, element.get("preserveAspectRatio")
    )
    return se.Matrix(fit) * _shift(element, outer), size
