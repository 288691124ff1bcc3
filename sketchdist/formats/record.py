"""One sketch as a reader hands it on: flat columns, which are checked and converted a chunk at a time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sketchdist.formats import limits
from sketchdist.formats.file import BadSketch

TOO_MANY_POINTS = f"more than {limits.POINTS:,} points"
TOO_MANY_STROKES = f"more than {limits.STROKES:,} strokes"
NOT_A_NUMBER = "coordinate is not a number"
NOT_FINITE = "coordinate is not finite"
OUT_OF_RANGE = f"coordinate beyond {limits.COORDINATE:g}"
UNEQUAL = "rows of unequal length"
BAD_PEN = "pen state is not 0 or 1"

Column = list[Any] | np.ndarray | bytearray  # a list is from JSON, and may hold anything
Strokes = tuple[Column, Column, list[int]]  # every x, every y, and the points in each stroke


class Record(NamedTuple):
    strokes: Strokes
    place: int | str | None = None  # the line, key or member within the file
    label: str = ""
    id: str = ""
    recognized: bool = True
    split: str | None = None


class FoundPhoto(NamedTuple):
    path: str  # within a file that holds several
    stem: str  # what its sketches are named after
    read: Callable[[], bytes]


def where(name: str, place: int | str | None) -> str:
    return name if place is None else f"{name}:{place}"


def from_pen(points: np.ndarray, lifts: np.ndarray) -> Strokes:
    """From [points, 2] and a flag for each point, which is 1 where the pen lifts after it."""
    ends = lifts.nonzero()[0].tolist()
    if np.count_nonzero(lifts == 1) != len(ends):
        raise BadSketch(BAD_PEN)
    if len(points) and not lifts[-1]:
        ends.append(len(points) - 1)
    return points[:, 0], points[:, 1], [end - before for before, end in zip([-1, *ends], ends, strict=False)]


def table(rows: object, *widths: int) -> np.ndarray:
    """Rows of numbers as float64, checked to have one of these widths."""
    if isinstance(rows, list | tuple) or (isinstance(rows, np.ndarray) and rows.ndim):
        if len(rows) == 0:
            raise BadSketch("empty")
        if len(rows) > limits.POINTS:
            raise BadSketch(TOO_MANY_POINTS)
        if not isinstance(rows, np.ndarray) or rows.dtype == object:
            rows = _stacked(rows, widths)
    if not isinstance(rows, np.ndarray) or rows.ndim != 2 or rows.shape[1] not in widths:
        raise BadSketch(f"not rows of {' or '.join(map(str, widths))} numbers")
    if rows.dtype.kind not in "iuf":
        raise BadSketch(NOT_A_NUMBER)
    return np.asarray(rows, np.float64)


def _stacked(rows: Any, widths: tuple[int, ...]) -> np.ndarray | None:
    """Nested lists as an array. Their shape is checked first, since lists that share members can be vast."""
    if not all(isinstance(row, list | tuple) or getattr(row, "ndim", 0) == 1 for row in rows):
        return None
    if len({len(row) for row in rows}) > 1:
        raise BadSketch(UNEQUAL)
    if len(rows[0]) not in widths:
        return None
    if not all(isinstance(value, int | float | np.number) for row in rows for value in row):
        raise BadSketch(NOT_A_NUMBER)
    return np.array([list(row) for row in rows])
