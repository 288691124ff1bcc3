"""SDGraph text: one sketch with `x y s` on each line, where s = 1 lifts the pen after that point."""

import math
from collections.abc import Iterator
from typing import IO

import numpy as np

from sketchdist.formats import limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import BAD_PEN, NOT_A_NUMBER, NOT_FINITE, TOO_MANY_POINTS, UNEQUAL, Record, from_pen
from sketchdist.formats.tally import Tally

_SEPARATORS = str.maketrans(dict.fromkeys(',;|"', " "))


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    text = streams.text(streams.whole(stream, name, limits.SKETCH_FILE_BYTES), name)
    lines = text.translate(_SEPARATORS).split("\n")
    values: list[float] = []
    for number, fields in enumerate(map(str.split, lines), 1):
        if not fields or fields[0] == "#" or (not values and [word.lower() for word in fields[:2]] == ["x", "y"]):
            continue
        if len(fields) < 3 and values and number == len(lines):
            raise BadFile(f"{name}:{number} is cut short: the file ends in the middle of a point.")
        try:
            values += _point(fields)
            if len(values) > 3 * limits.POINTS:
                raise BadSketch(TOO_MANY_POINTS)
        except BadSketch as reason:
            if not values and str(reason) in (UNEQUAL, NOT_A_NUMBER):
                line = text.split("\n")[number - 1].strip()
                raise BadFile(
                    f"{name}:{number} is {line[:40]!r}, not a point. Each line of a sketch is `x y s`: three "
                    "numbers, with decimal points and not decimal commas."
                ) from None
            tally.skip(str(reason), f"{name}:{number}")
            return
    points = np.array(values).reshape(-1, 3)
    yield Record(from_pen(points[:, :2], points[:, 2]))


def _point(fields: list[str]) -> tuple[float, float, float]:
    if len(fields) != 3:
        raise BadSketch(UNEQUAL)
    try:
        x, y, lifts = float(fields[0]), float(fields[1]), float(fields[2])
    except ValueError:
        raise BadSketch(NOT_A_NUMBER) from None
    if not (math.isfinite(x) and math.isfinite(y)):
        raise BadSketch(NOT_FINITE)
    if lifts not in (0.0, 1.0):
        raise BadSketch(BAD_PEN)
    return x, y, lifts
