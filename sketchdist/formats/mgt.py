"""QuickDraw-414k .npy: one sketch as rows of (x, y, stroke continues, stroke ends), then padding."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from sketchdist.formats import arrays, limits, streams
from sketchdist.formats.file import BadSketch
from sketchdist.formats.record import BAD_PEN, Record, from_pen, table
from sketchdist.formats.tally import Tally


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    array = arrays.load_npy(streams.whole(stream, name, limits.SKETCH_FILE_BYTES), name)
    wrapped = array.dtype == object and array.ndim == 1 and len(array) and getattr(array[0], "ndim", 0) == 2
    rows = table(array[0] if wrapped else array, 4)
    drawn = ~(np.maximum(rows[:, 2], rows[:, 3]) <= 0)
    if (drawn[1:] > drawn[:-1]).any():
        raise BadSketch("points after the padding")
    rows = rows[drawn]
    if (rows[:, 2] + rows[:, 3] != 1).any():
        raise BadSketch(BAD_PEN)
    yield Record(from_pen(rows[:, :2], rows[:, 3]))
