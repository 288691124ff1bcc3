"""Gathers records into chunks of flat arrays, and leaves out the sketches that cannot be used."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sketchdist.formats import limits
from sketchdist.formats.file import SourceFile
from sketchdist.formats.record import (
    NOT_A_NUMBER,
    NOT_FINITE,
    OUT_OF_RANGE,
    TOO_MANY_POINTS,
    TOO_MANY_STROKES,
    Column,
    Record,
    where,
)
from sketchdist.formats.tally import Tally
from sketchdist.sketch.types import Sketches, offsets

FIRST_SKETCHES = 512  # chunks start small, so that a reader who stops early has fetched little more than it needs
MOST_SKETCHES = 4096
MOST_VALUES = 1_000_000  # points and strokes


@dataclass
class Chunk:
    sketches: Sketches
    recognized: np.ndarray  # [sketches] bool, true where the file does not say
    split: str | None


def gather(records: Iterable[Record], file: SourceFile, tally: Tally) -> Iterator[Chunk]:
    seen = 0
    batch = _Batch(file, tally)
    for record in records:
        if record.split != batch.split:
            yield from batch.finish()
            batch = _Batch(file, tally, record.split)
        batch.add(record)
        if len(batch.places) >= max(seen, FIRST_SKETCHES) or batch.full:
            seen += len(batch.places)
            yield from batch.finish()
            batch = _Batch(file, tally, record.split)
    yield from batch.finish()


class _Batch:
    """Columns of plain values. Keeping no container for each sketch leaves the garbage collector idle."""

    def __init__(self, file: SourceFile, tally: Tally, split: str | None = None) -> None:
        self.file, self.tally, self.split = file, tally, split
        self.full = False
        self.xs, self.ys, self.values = _Column(), _Column(), 0
        self.lengths: list[int] = []
        self.strokes: list[int] = []
        self.places: list[int | str | None] = []
        self.labels: list[str] = []
        self.ids: list[str] = []
        self.recognized: list[bool] = []

    def add(self, record: Record) -> None:
        (xs, ys, lengths), place, label, own_id, recognized, _ = record
        self.xs.add(xs)
        self.ys.add(ys)
        self.values += len(xs) + len(lengths)
        self.lengths += lengths
        self.strokes.append(len(lengths))
        self.places.append(place)
        self.labels.append(label or self.file.label)
        self.ids.append(own_id or where(self.file.name, place))
        self.recognized.append(recognized)
        self.full = len(self.places) >= MOST_SKETCHES or self.values >= MOST_VALUES

    def finish(self) -> Iterator[Chunk]:
        """Yields the chunk of the good sketches, if there are any."""
        if not self.places:
            return
        lengths, stroke_bounds = np.array(self.lengths, np.int64), offsets(self.strokes)
        point_bounds = offsets(lengths)[stroke_bounds]
        (xs, bad_xs), (ys, bad_ys) = self.xs.numbers(), self.ys.numbers()
        size = np.maximum(np.abs(xs), np.abs(ys))
        strokes = _sums(lengths > 0, stroke_bounds)
        classes = {name: i for i, name in enumerate(dict.fromkeys(self.labels))}
        labels = np.array([classes[name] for name in self.labels], np.int32)
        long_names = np.array([len(_encoded(name)) > limits.NAME_BYTES for name in classes])
        faults = {
            "empty": strokes == 0,
            TOO_MANY_POINTS: point_bounds[1:] - point_bounds[:-1] > limits.POINTS,
            TOO_MANY_STROKES: strokes > limits.STROKES,
            NOT_A_NUMBER: _sums(bad_xs | bad_ys, point_bounds) > 0,
            NOT_FINITE: _sums(~np.isfinite(size), point_bounds) > 0,
            OUT_OF_RANGE: _sums(size > limits.COORDINATE, point_bounds) > 0,
            f"class name longer than {limits.NAME_BYTES} bytes": long_names[labels],
        }
        table = np.array(list(faults.values()))
        good = table.sum(0) == 0
        for i in (~good).nonzero()[0]:
            self.tally.skip(list(faults)[table[:, i].argmax()], where(self.file.name, self.places[i]))
        for i in (good & (strokes < self.strokes)).nonzero()[0]:
            self.tally.note("empty strokes", where(self.file.name, self.places[i]), self.strokes[i] - strokes[i])
        names = tuple(_encoded(name).decode() for name in classes)
        sketches = Sketches(
            np.stack([xs, ys], 1), offsets(lengths[lengths > 0]), offsets(strokes), labels, _ids(self.ids), names
        )
        if good.any():
            kept = sketches if good.all() else _only(sketches, good)
            yield Chunk(kept, np.array(self.recognized)[good], self.split or self.file.split)


class _Column:
    """The xs, or the ys, of many records. Lists are gathered, and turned into numbers in one go."""

    def __init__(self) -> None:
        self.loose: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self.faults: list[int] = []

    def add(self, values: Column) -> None:
        if type(values) is list:
            self.loose += values
        else:
            self._convert()
            self.arrays.append(np.asarray(values))

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """The values as float64, and which of them were no numbers."""
        self._convert()
        numbers = np.concatenate([np.empty(0), *self.arrays])
        bad = np.zeros(len(numbers), bool)
        bad[self.faults] = True
        return numbers, bad

    def _convert(self) -> None:
        """NumPy alone would accept "5", true and null."""
        if not (values := self.loose):
            return
        if not set(map(type, values)) <= {int, float}:
            start = sum(map(len, self.arrays))
            for i in [i for i, value in enumerate(values) if type(value) not in (int, float)]:
                values[i] = 0
                self.faults.append(start + i)
        self.arrays.append(np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values)))
        self.loose = []


def _sums(flags: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many flags are set between each pair of bounds."""
    before = flags.nonzero()[0].searchsorted(bounds)
    return before[1:] - before[:-1]


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _ids(ids: list[str]) -> np.ndarray:
    """A long id keeps its end, which is the part that tells it from its neighbours."""
    most = limits.NAME_BYTES
    return np.array([b if len(b) <= most else b[-most:].decode(errors="ignore").encode() for b in map(_encoded, ids)])


def _only(sketches: Sketches, good: np.ndarray) -> Sketches:
    """The good sketches, without the classes that only the others had."""
    kept = sketches.take(np.flatnonzero(good))
    used = np.unique(kept.labels)
    return kept.relabel(np.searchsorted(used, np.arange(len(kept.classes))), tuple(kept.classes[i] for i in used))
