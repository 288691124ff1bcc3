"""SVG: one sketch, made of the ink that a viewer would show."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from sketchdist.formats import limits, streams
from sketchdist.formats.record import Record, Strokes
from sketchdist.formats.svg import ink, markup, scene
from sketchdist.formats.tally import Tally


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    yield Record(strokes(streams.whole(stream, name, limits.SKETCH_FILE_BYTES), name, tally))


def strokes(data: bytes, name: str, tally: Tally) -> Strokes:
    root, repaired = markup.parse(data, name)
    if repaired:
        tally.note("repaired", name)

    def note(reason: str) -> None:
        tally.note(reason, name)

    lines = ink.visible(scene.Scene(root, name, note), note)
    points = np.concatenate([np.empty(0, complex), *lines])
    return points.real, points.imag, [len(line) for line in lines]
