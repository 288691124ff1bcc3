"""Sketches as black-on-white bitmaps."""

import io
import math
import unicodedata
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from sketchdist.sketch.compiled import helper, kernel
from sketchdist.sketch.polyline import distance, to_segment
from sketchdist.sketch.svg import MARGIN, PEN, SECONDS, SIDE
from sketchdist.sketch.types import Sketch, Sketches

PIECE = 8.0
"""A long segment is inked this many pixels at a time, so that the work follows its length and not its box."""
FRAME_MS, PAUSE_MS = 50, 1500


def bitmaps(sketches: Sketches, side: int = SIDE, pen: float = PEN, upto: float = math.inf) -> np.ndarray:
    """uint8 [sketches, side, side], from 0 for ink to 255 for paper, each sketch scaled to fill its picture.

    The pen is round, `pen` pixels wide and has a soft edge. It stops after `upto` times the sketch's longer side.
    """
    pictures = np.full((len(sketches), side, side), 255, np.uint8)
    points = sketches.points.astype(np.float64, order="C")
    _ink(points, sketches.stroke_offsets, sketches.sketch_offsets, float(pen), float(upto), pictures)
    return pictures


def image(sketch: Sketch, side: int = SIDE, pen: float = PEN) -> Image.Image:
    return Image.fromarray(bitmaps(Sketches.of([sketch]), side, pen)[0])


def sheet(sketches: Sequence[Sketch], columns: int = 8, side: int = 96, caption: str = "") -> Image.Image:
    """Sketches in rows, with a row's label at its left where all of the row share it."""
    left, rows, font = 110, -(-len(sketches) // columns), ImageFont.load_default(14)
    page = Image.new("L", (left + columns * side, rows * side + 24 * bool(caption)), 255)
    draw = ImageDraw.Draw(page)
    for row in range(rows):
        members = sketches[row * columns : (row + 1) * columns]
        if len({sketch.label for sketch in members}) == 1:
            draw.text((6, row * side + side // 2 - 8), _lettered(members[0].label, row), fill=90, font=font)
        for column, sketch in enumerate(members):
            page.paste(image(sketch, side, pen=1.7), (left + column * side, row * side))
    draw.text((6, rows * side + 3), caption, fill=90, font=font)
    return page


def _lettered(label: str, row: int) -> str:
    """Pillow's own font has only ASCII."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", label) if not unicodedata.combining(letter))
    return " ".join(bare.split())[:14] if bare.isascii() else f"row {row + 1}"


def png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()


def gif(sketch: Sketch) -> bytes:
    """The sketch being drawn at one speed, with a pause once it is whole."""
    one, buffer = Sketches.of([sketch]), io.BytesIO()
    stops = [*np.linspace(0, one.ink_lengths()[0], round(1000 * SECONDS / FRAME_MS), endpoint=False), math.inf]
    first, *rest = (Image.fromarray(bitmaps(one, upto=stop)[0]) for stop in stops)
    durations = [FRAME_MS] * len(rest) + [PAUSE_MS]
    # Optimising gives each frame a palette of its own, which makes the file five times as large and as slow to write.
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False)
    return buffer.getvalue()


@kernel
def _ink(
    points: np.ndarray,
    stroke_offsets: np.ndarray,
    sketch_offsets: np.ndarray,
    pen: float,
    upto: float,
    pictures: np.ndarray,
) -> None:
    side, ends = pictures.shape[1], np.empty((2, 2))
    inner = side * (1 - 2 * MARGIN)
    for i in range(len(pictures)):
        bounds = stroke_offsets[sketch_offsets[i] : sketch_offsets[i + 1] + 1]
        _fit(points[bounds[0] : bounds[-1]], inner, (side - 1) / 2)
        left = upto * inner
        for s in range(len(bounds) - 1):
            for b in range(bounds[s], bounds[s + 1]):
                a = max(b - 1, bounds[s])
                span = distance(points, a, b)
                if left >= 0:
                    share = left / span if left < span else 1.0
                    for axis in range(2):
                        ends[0, axis] = points[a, axis]
                        ends[1, axis] = points[a, axis] + share * (points[b, axis] - points[a, axis])
                    _segment(pictures[i], ends, pen / 2 + 0.5)
                left -= span


@helper
def _fit(points: np.ndarray, side: float, centre: float) -> None:
    """Scales the points' box to this longer side, around (centre, centre)."""
    left, right, top, bottom = math.inf, -math.inf, math.inf, -math.inf
    for i in range(len(points)):
        left, right = min(left, points[i, 0]), max(right, points[i, 0])
        top, bottom = min(top, points[i, 1]), max(bottom, points[i, 1])
    extent = max(right - left, bottom - top) or 1.0
    for i in range(len(points)):
        points[i, 0] = (points[i, 0] - (left + right) / 2) / extent * side + centre
        points[i, 1] = (points[i, 1] - (top + bottom) / 2) / extent * side + centre


@helper
def _segment(picture: np.ndarray, ends: np.ndarray, reach: float) -> None:
    start, end, last = ends[0], ends[1], len(picture) - 1
    pieces = int(distance(ends, 0, 1) / PIECE) + 1
    dx, dy = (end[0] - start[0]) / pieces, (end[1] - start[1]) / pieces
    for piece in range(pieces):
        x, y = start[0] + (piece + 0.5) * dx, start[1] + (piece + 0.5) * dy
        wide, tall = abs(dx) / 2 + reach, abs(dy) / 2 + reach
        for row in range(max(math.ceil(y - tall), 0), min(int(y + tall), last) + 1):
            for column in range(max(math.ceil(x - wide), 0), min(int(x + wide), last) + 1):
                ink = min(reach - to_segment(float(column), float(row), ends, 0, 1), 1.0)
                picture[row, column] = min(picture[row, column], round(255 * (1 - ink)))
