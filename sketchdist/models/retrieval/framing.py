"""Puts a photo's object and a sketch in the same frame, so that the same cell of each shows the same part."""

import numpy as np
from PIL import Image

from sketchdist.models import boxes
from sketchdist.models.raster import REACH
from sketchdist.models.retrieval.settings import RetrievalSettings
from sketchdist.sketch.types import Sketches

STRETCH = 0.7
"""How far towards a square a box is stretched. People draw the arrangement of parts better than their proportions."""
CONTRAST = 15  # of 255, in any channel, between an object and a plain background


def frame_photo(photo: Image.Image, settings: RetrievalSettings) -> np.ndarray:
    """uint8 [side, side, 3]. The object is what differs from the colour of the edges, which in a scene is all of it."""
    side = int(settings.resolution)
    if not settings.fit:
        return np.asarray(photo.resize((side, side)))
    pixels = np.asarray(photo)
    ground = np.median(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), 0).astype(int).tolist()
    differs = photo.point([255 * (abs(value - level) > CONTRAST) for level in ground for value in range(256)])
    inside = np.asarray(differs.convert("L")) > 0
    columns, rows = (np.flatnonzero(inside.sum(axis) > 1) for axis in (0, 1))  # a lone speck is not the object
    if len(columns) and len(rows):
        photo = photo.crop((columns[0], rows[0], columns[-1] + 1, rows[-1] + 1))
    size = np.array(photo.size, float)
    width, height = np.maximum((size * boxes.scales(size, STRETCH) * side / REACH).round(), 1).astype(int).tolist()
    canvas = Image.new("RGB", (side, side), tuple(ground))
    canvas.paste(photo.resize((width, height)), ((side - width) // 2, (side - height) // 2))
    return np.asarray(canvas)


def frame_sketches(sketches: Sketches, settings: RetrievalSettings) -> Sketches:
    return boxes.fitted(sketches, STRETCH) if settings.fit else sketches
