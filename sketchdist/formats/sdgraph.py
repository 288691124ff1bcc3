"""SDGraph text: one sketch with `x y s` on each line, where s = 1 lifts the pen after that point."""

import math
import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from sketchdist.formats import limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import BAD_PEN, NOT_A_NUMBER, NOT_FINITE, TOO_MANY_POINTS, UNEQUAL, Record, from_pen
from sketchdist.formats.tally import Tally

_FIELD = re.compile(r'[^\s,;|"]+')


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    rows: list[list[float]] = []
    size = 0
    for number, line in enumerate(streams.lines(stream, name), 1):
        size += len(line)
        streams.check_size(size, name, limits.SKETCH_FILE_BYTES)
        fields = _FIELD.findall(line)
        if not fields or fields[0] == "#" or (not rows and [field.lower() for field in fields[:2]] == ["x", "y"]):
            continue
        if len(fields) < 3 and rows and not line.endswith("\n"):
            raise BadFile(f"{name}:{number} is cut short: the file ends in the middle of a point.")
        try:
            rows.append(_point(fields))
            if len(rows) > limits.POINTS:
                raise BadSketch(TOO_MANY_POINTS)
        except BadSketch as reason:
            if not rows and str(reason) in (UNEQUAL, NOT_A_NUMBER):
                raise BadFile(
                    f"{name}:{number} is {line.strip()[:40]!r}, not a point. Each line of a sketch is `x y s`: three "
                    "numbers, with decimal points and not decimal commas."
                ) from None
            tally.skip(str(reason), f"{name}:{number}")
            return
    points = np.array(rows).reshape(-1, 3)
    yield Record(from_pen(points[:, :2], points[:, 2]))


def _point(fields: list[str]) -> list[float]:
    if len(fields) != 3:
        raise BadSketch(UNEQUAL)
    try:
        x, y, lifts = map(float, fields)
    except ValueError:
        raise BadSketch(NOT_A_NUMBER) from None
    if not (math.isfinite(x) and math.isfinite(y)):
        raise BadSketch(NOT_FINITE)
    if lifts not in (0, 1):
        raise BadSketch(BAD_PEN)
    return [x, y, lifts]
