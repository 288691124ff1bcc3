"""One sketch, and many as flat arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from sketchdist.errors import UserError
from sketchdist.sketch import svg

LARGEST_COORDINATE = 1e15


@dataclass(frozen=True, eq=False)
class Sketch:
    """A drawing: strokes of shape [points, 2], with x to the right and y downwards."""

    strokes: list[np.ndarray]
    label: str = ""
    id: str = ""

    def to_svg(self, *, exact: bool = False, animated: bool = False) -> str:
        """Fitted to a square of 256, or with `exact` in its own coordinates. An `animated` one draws itself."""
        strokes = checked(self).strokes if len(self.strokes) else []
        return svg.document(strokes, str(self.label), exact=exact, animated=animated)

    def to_gif(self) -> bytes:
        """The sketch being drawn, over and over."""
        from sketchdist.sketch.render import gif

        return gif(checked(self))

    _repr_svg_ = to_svg

    def __repr__(self) -> str:
        points = sum(map(len, self.strokes))
        return f"Sketch(label={self.label!r}, id={self.id!r}, {len(self.strokes)} strokes, {points} points)"


@dataclass(frozen=True, eq=False)
class Sketches:
    """Many drawings without padding.

    Stroke s is `points[stroke_offsets[s]:stroke_offsets[s + 1]]`, and sketch i has the strokes from
    `sketch_offsets[i]` up to `sketch_offsets[i + 1]`.
    """

    points: np.ndarray  # [points, 2]: float64 as read, float32 once preprocessed
    stroke_offsets: np.ndarray  # [strokes + 1] int64
    sketch_offsets: np.ndarray  # [sketches + 1] int64
    labels: np.ndarray  # [sketches] int32, indices into `classes`
    ids: np.ndarray  # [sketches] UTF-8 bytes (dtype "S")
    classes: tuple[str, ...]
    photos: np.ndarray | None = None  # [sketches] int32, in a dataset of pairs: each one's photo, or -1

    @classmethod
    def of(cls, sketches: Sequence[Sketch]) -> Sketches:
        strokes = [stroke for sketch in sketches for stroke in sketch.strokes]
        index = {name: i for i, name in enumerate(dict.fromkeys(sketch.label for sketch in sketches))}
        return cls(
            np.concatenate([np.empty((0, 2)), *strokes]),
            offsets([len(stroke) for stroke in strokes]),
            offsets([len(sketch.strokes) for sketch in sketches]),
            np.array([index[sketch.label] for sketch in sketches], np.int32),
            np.array([sketch.id.encode(errors="backslashreplace") for sketch in sketches], "S"),
            tuple(index),
        )

    @classmethod
    def concat(cls, parts: Sequence[Sketches]) -> Sketches:
        """Joins one or more parts that have the same `classes`."""
        photos = [part.photos for part in parts if part.photos is not None]
        return cls(
            np.concatenate([part.points for part in parts]),
            _join_offsets([part.stroke_offsets for part in parts]),
            _join_offsets([part.sketch_offsets for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.ids for part in parts]),
            parts[0].classes,
            np.concatenate(photos) if len(photos) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __iter__(self) -> Iterator[Sketch]:
        for i, (first, last) in enumerate(pairwise(self.sketch_offsets)):
            strokes = [self.points[a:b] for a, b in pairwise(self.stroke_offsets[first : last + 1])]
            yield Sketch(strokes, self.classes[self.labels[i]], self.ids[i].decode())

    def slice(self, start: int, stop: int) -> Sketches:
        """Sketches `start` up to `stop`, sharing this object's points."""
        sketches = self.sketch_offsets[start : stop + 1]
        strokes = self.stroke_offsets[sketches[0] : sketches[-1] + 1]
        return Sketches(
            self.points[strokes[0] : strokes[-1]],
            strokes - strokes[0],
            sketches - sketches[0],
            self.labels[start:stop],
            self.ids[start:stop],
            self.classes,
            None if self.photos is None else self.photos[start:stop],
        )

    def take(self, indices: np.ndarray) -> Sketches:
        """The sketches at these integer positions, in that order."""
        strokes, sketch_offsets = _members(self.sketch_offsets, indices)
        points, stroke_offsets = _members(self.stroke_offsets, strokes)
        return Sketches(
            self.points.take(points, axis=0),
            stroke_offsets,
            sketch_offsets,
            self.labels[indices],
            self.ids[indices],
            self.classes,
            None if self.photos is None else self.photos[indices],
        )

    def ink_lengths(self) -> np.ndarray:
        """How far the pen travels on the paper in each sketch, in multiples of the sketch's longer side."""
        starts = self.stroke_offsets[self.sketch_offsets[:-1]]
        steps = np.hypot(*np.diff(self.points, axis=0, prepend=self.points[:1]).T)
        steps[self.stroke_offsets[:-1]] = 0
        sides = (np.maximum.reduceat(self.points, starts) - np.minimum.reduceat(self.points, starts)).max(1)
        return np.add.reduceat(steps, starts) / np.where(sides > 0, sides, 1)

    def relabel(self, mapping: Sequence[int] | np.ndarray, classes: tuple[str, ...]) -> Sketches:
        """The same drawings, with class i of this object as class `mapping[i]` of `classes`."""
        return replace(self, labels=np.asarray(mapping, np.int32)[self.labels], classes=classes)


def checked(sketch: Sketch) -> Sketch:
    """A sketch that a caller made, with its strokes as arrays and its names as text. Readers check their own."""
    if not isinstance(sketch, Sketch):
        raise UserError(
            f"Expected a Sketch, not {type(sketch).__name__}. Use sketchdist.read(path) or Sketch(strokes)."
        )
    try:
        strokes = [np.asarray(stroke, np.float64) for stroke in sketch.strokes if len(stroke)]
    except (TypeError, ValueError, OverflowError):
        strokes = []
    are_rows = strokes and all(stroke.shape[1:] == (2,) for stroke in strokes)
    if not (are_rows and np.abs(np.concatenate(strokes)).max() <= LARGEST_COORDINATE):
        raise UserError(f"Sketch {sketch.id!r} needs at least one stroke, and each must be finite (x, y) rows.")
    return Sketch(strokes, str(sketch.label), str(sketch.id))


def offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where consecutive groups of these lengths start, and then where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(np.asarray(lengths, np.int64), out=result[1:])
    return result


def _join_offsets(parts: list[np.ndarray]) -> np.ndarray:
    starts = offsets([part[-1] for part in parts])
    return np.concatenate([*(part[:-1] + start for part, start in zip(parts, starts, strict=False)), starts[-1:]])


def _members(bounds: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the chosen groups' members, and the groups' offsets among those positions."""
    starts = bounds[groups]
    lengths = bounds[groups + 1] - starts
    result = offsets(lengths)
    return np.repeat(starts - result[:-1], lengths) + np.arange(result[-1]), result
