"""The first pass of a build: stores a piece of the input, preprocessed, as shuffled runs of small chunks."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from sketchdist import storage
from sketchdist.formats.read import Chunk
from sketchdist.formats.sources import SourceFile
from sketchdist.formats.streams import fetched_ahead
from sketchdist.formats.tally import Tally
from sketchdist.shards import blocks, inputs, split
from sketchdist.shards.pairs import Link, Pairs
from sketchdist.shards.settings import SPLITS, Data
from sketchdist.sketch.keys import SHARDING, permutation
from sketchdist.sketch.names import class_key
from sketchdist.sketch.preprocess import preprocess
from sketchdist.sketch.types import Sketches, offsets

RUN_POINTS = 6_000_000
RUN_SKETCHES = 250_000
CHUNK_SKETCHES = 128
OTHER_CLASS, DROPPED, OVER_LIMIT = LEFT_OUT = "in other classes", "unrecognized, dropped", "beyond per_class"
"""Why a good sketch may not be stored."""


class Run(BaseModel):
    """A file of chunks. With each sketch is its `rank` among those of its class in the run, in the order read."""

    name: str
    part: int
    counts: list[int]  # for each class of the piece, so far as it had been read
    chunks: list[int]  # where each chunk starts, and where the last ends


class Scattered(BaseModel):
    classes: list[str]  # every class met, wanted or not
    runs: list[Run]
    tally: dict[str, Any]
    read: int
    links: list[Link] = []


@dataclass(frozen=True)
class Piece:
    number: int
    files: list[inputs.Input]
    data: Data
    work: str
    pairs: Callable[[], Pairs] | None = None

    def __call__(self) -> Scattered:
        """Does the work, unless an earlier try finished it."""
        record = storage.join(self.work, f"{self.number}.json")
        if storage.exists(record):
            return Scattered.model_validate_json(storage.read(record))
        result = _Scatter(self).run()
        storage.write(record, result.model_dump_json())
        return result


class _Scatter:
    def __init__(self, piece: Piece) -> None:
        self.piece, self.data, self.tally, self.read = piece, piece.data, Tally(), 0
        self.wanted = {class_key(name) for name in self.data.classes}
        self.classes: list[str] = []
        self.labels: dict[str, int] = {}  # by class key
        self.kept: Counter[tuple[int, int]] = Counter()  # by part and label
        self.waiting: dict[int, list[Sketches]] = defaultdict(list)  # by part
        self.points = self.sketches = 0
        self.runs: list[Run] = []
        self.links: set[Link] = set()

    def run(self) -> Scattered:
        for file in fetched_ahead(self.piece.files, self._may_be_wanted):
            label = self._label(file.label) if isinstance(file, SourceFile) and file.one_class else None
            if not self._may_be_wanted(file):
                continue
            with closing(inputs.read(file, self.tally)) as chunks:
                for chunk in chunks:
                    self._add(chunk, file)
                    if label is not None and chunk.split is None and self._has_enough(label):
                        break
        self._flush()
        return Scattered(
            classes=self.classes, runs=self.runs, tally=self.tally.to_json(), read=self.read, links=sorted(self.links)
        )

    def _add(self, chunk: Chunk, file: inputs.Input) -> None:
        self.read += len(chunk.sketches)
        sketches = chunk.sketches.relabel([self._label(name) for name in chunk.sketches.classes], ())
        keep = np.array([self._is_wanted(name) for name in chunk.sketches.classes])[chunk.sketches.labels]
        self.tally.note(OTHER_CLASS, file.name, int((~keep).sum()))
        doubtful = keep & ~chunk.recognized
        if self.data.unrecognized == "drop":
            self.tally.note(DROPPED, file.name, int(doubtful.sum()))
            keep &= ~doubtful
        else:
            self.tally.note("unrecognized, kept", file.name, int(doubtful.sum()))
        if self.piece.pairs and isinstance(file, SourceFile):
            sketches, parts = self.piece.pairs().link(sketches, chunk, file, self.tally)
        else:
            parts = split.parts(sketches, chunk.split, self.data)
        if isinstance(file, SourceFile):
            sketches, removed = preprocess(sketches, self.data.preprocess)
            for reason, owners in removed.items():
                self.tally.note(reason, file.name, int(keep[owners].sum()))
            emptied = keep & (np.diff(sketches.sketch_offsets) == 0)
            self.tally.skip("no stroke passes the filters", file.name, int(emptied.sum()))
            self.read -= int(emptied.sum())
            keep &= ~emptied
        if sketches.photos is not None:
            linked = np.flatnonzero(keep & (sketches.photos >= 0))
            self.links |= {(int(sketches.photos[i]), int(parts[i]), self.classes[sketches.labels[i]]) for i in linked}
        for part in np.unique(parts[keep]).tolist():
            chosen = self._within_limit(np.flatnonzero(keep & (parts == part)), sketches.labels, part, file.name)
            self.waiting[part].append(sketches.take(chosen))
            self.points += len(self.waiting[part][-1].points)
            self.sketches += len(chosen)
        if self.points >= RUN_POINTS or self.sketches >= RUN_SKETCHES:
            self._flush()

    def _within_limit(self, chosen: np.ndarray, labels: np.ndarray, part: int, where: str) -> np.ndarray:
        """Drops what this piece alone shows to be over a limit. The limits are made exact when all pieces are in."""
        limits = [self.data.per_class.get(split.split_of(part, given)) for given in (False, True)]  # type: ignore[call-overload]
        if None in limits:
            return chosen
        present, inverse = np.unique(labels[chosen], return_inverse=True)
        room = np.array([max(limits) - self.kept[part, label] for label in present.tolist()])
        fits = _ranks(inverse) < room[inverse]
        self.kept.update((part, label) for label in labels[chosen[fits]].tolist())
        self.tally.note(OVER_LIMIT, where, int((~fits).sum()))
        return chosen[fits]

    def _has_enough(self, label: int) -> bool:
        shares = (1 - self.data.valid_share - self.data.test_share, self.data.valid_share, self.data.test_share)
        limits = self.data.per_class
        return "train" in limits and all(
            self.kept[part, label] >= limits.get(name, 0) or shares[part] <= 0 for part, name in enumerate(SPLITS)
        )

    def _flush(self) -> None:
        for part in sorted(self.waiting):
            sketches = Sketches.concat(self.waiting.pop(part))
            if not len(sketches):
                continue
            ranks = _ranks(sketches.labels)
            order = permutation(len(sketches), self.data.seed, SHARDING, self.piece.number, len(self.runs))
            groups = np.split(order, range(CHUNK_SKETCHES, len(order), CHUNK_SKETCHES))
            chunks = [blocks.encode(sketches.take(group), rank=ranks[group]) for group in groups]
            run = Run(
                name=f"{self.piece.number}-{len(self.runs)}.run",
                part=part,
                counts=np.bincount(sketches.labels).tolist(),
                chunks=offsets([len(chunk) for chunk in chunks]).tolist(),
            )
            storage.write(storage.join(self.piece.work, run.name), b"".join(chunks))
            self.runs.append(run)
        self.points = self.sketches = 0

    def _label(self, name: str) -> int:
        label = self.labels.setdefault(class_key(name), len(self.classes))
        if label == len(self.classes):
            self.classes.append(name)
        return label

    def _may_be_wanted(self, file: inputs.Input) -> bool:
        return not (isinstance(file, SourceFile) and file.one_class) or self._is_wanted(file.label)

    def _is_wanted(self, name: str) -> bool:
        return not self.wanted or class_key(name) in self.wanted


def _ranks(labels: np.ndarray) -> np.ndarray:
    """For each sketch, how many before it have its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.int32)
    ranks[order] = np.arange(len(labels)) - offsets(np.bincount(labels))[labels[order]]
    return ranks
