"""sketch-rnn .npz: arrays of sketches, each as rows of (dx, dy, pen lifts) or (dx, dy, down, lifts, ends)."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from sketchdist.formats import arrays, layout, limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import NOT_FINITE, Record, Strokes, from_pen, table
from sketchdist.formats.tally import Tally

_WIDTHS = (3, 5)
_ORDER = ("train", "valid", "test", None)


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    found = False
    for key, array in _arrays(streams.whole(stream, name, limits.COLLECTION_BYTES), name):
        sketches = _sketches(array)
        if sketches is None:
            tally.note("arrays that hold no sketches", f"{name}:{key}")
            continue
        split = _split(key)
        for index, rows in enumerate(sketches):
            found = True
            try:
                yield Record(_strokes(table(rows, *_WIDTHS)), f"{key}[{index}]", split=split)
            except BadSketch as reason:
                tally.skip(str(reason), f"{name}:{key}[{index}]")
    if not found:
        raise BadFile(f"{name} holds no array of sketches with rows of (dx, dy, pen lifts).")


def _arrays(data: bytes, name: str) -> Iterator[tuple[str, np.ndarray]]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [(member.filename.removesuffix(".npy"), member) for member in archive.infolist()]
            for key, member in sorted(members, key=lambda pair: _ORDER.index(_split(pair[0]))):
                streams.check_size(member.file_size, f"{name}:{key}", limits.COLLECTION_BYTES)
                with archive.open(member) as content:
                    yield key, arrays.load_npy(content.read(member.file_size), f"{name}:{key}")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise BadFile(f"{name} is cut short at byte {len(data):,}, damaged, or not a .npz archive ({error}).") from None


def _split(key: str) -> str | None:
    return layout.split_of(key.split("_"))


def _sketches(array: np.ndarray) -> Sequence[Any] | np.ndarray | None:
    """The sketches of a ragged array, a stacked one, or one that is a single sketch."""
    if array.ndim in (2, 3) and array.shape[-1] in _WIDTHS:
        return array if array.ndim == 3 else [array]
    ragged = array.ndim == 1 and array.dtype == object
    return array if ragged and any(isinstance(item, np.ndarray | list | tuple) for item in array) else None


def _strokes(rows: np.ndarray) -> Strokes:
    if not np.isfinite(rows).all():
        raise BadSketch(NOT_FINITE)
    lifts = rows[:, 2 if rows.shape[1] == 3 else 3]
    count = len(rows)
    if rows.shape[1] == 5 and rows[:, 4].any():
        end = int(np.flatnonzero(rows[:, 4])[0])
        count = end + bool(rows[end, :2].any())  # the end row is a point only if it moves the pen
    elif not rows[-1].any():  # padded with zeros
        count = int(np.flatnonzero(rows.any(1)).max(initial=0)) + 1
    return from_pen(rows[:count, :2].cumsum(0), lifts[:count])
