"""Sketches as black-on-white bitmaps."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from sketchdist.sketch.svg import fit
from sketchdist.sketch.types import Sketch

OVERSAMPLING = 3


def image(sketch: Sketch, side: int = 256, pen: float = 3.0) -> Image.Image:
    """A smooth greyscale picture, `side` pixels square, drawn with a pen `pen` pixels wide."""
    canvas = Image.new("L", (side * OVERSAMPLING,) * 2, 255)
    draw = ImageDraw.Draw(canvas)
    width = round(pen * OVERSAMPLING)
    for stroke in fit(sketch.strokes, canvas.width):
        points = [(x, y) for x, y in stroke.tolist()]
        draw.line(points, fill=0, width=width)
        for point in points:  # round joins and ends
            draw.circle(point, (width - 1) / 2, fill=0)
    return canvas.reduce(OVERSAMPLING)


def sheet(sketches: Sequence[Sketch], columns: int = 8, side: int = 96, caption: str = "") -> Image.Image:
    """Sketches in rows, with a row's label at its left where all of the row share it."""
    left, rows, font = 110, -(-len(sketches) // columns), ImageFont.load_default(14)
    page = Image.new("L", (left + columns * side, rows * side + 24 * bool(caption)), 255)
    draw = ImageDraw.Draw(page)
    for row in range(rows):
        members = sketches[row * columns : (row + 1) * columns]
        if len({sketch.label for sketch in members}) == 1:
            draw.text((6, row * side + side // 2 - 8), " ".join(members[0].label.split())[:14], fill=90, font=font)
        for column, sketch in enumerate(members):
            page.paste(image(sketch, side, pen=1.7), (left + column * side, row * side))
    draw.text((6, rows * side + 3), caption, fill=90, font=font)
    return page


def png(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()
