"""The second pass of a build: each shard takes its slice of every run, and shuffles them together."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from sketchdist import storage
from sketchdist.shards import blocks, shapes
from sketchdist.shards.manifest import MOST_STROKES_COUNTED, Shard
from sketchdist.shards.scatter import Run
from sketchdist.shards.settings import SPLITS
from sketchdist.sketch.keys import SHARDING, keys, permutation
from sketchdist.sketch.types import Sketches
from sketchdist.stored import Damaged

SHARD_BYTES = 64 * 2**20


class Quota(NamedTuple):
    """What a split takes from a run. Both arrays are indexed by the run's own labels."""

    run: Run
    labels: np.ndarray  # in the dataset
    counts: np.ndarray


class Slice(NamedTuple):
    name: str
    chunks: list[int]
    labels: np.ndarray
    counts: np.ndarray


class Gathered(BaseModel):
    shard: Shard | None  # None if nothing was left for it
    stroke_counts: list[int]
    train_shapes: str


@dataclass(frozen=True)
class Gather:
    split: str
    number: int
    slices: list[Slice]
    seed: int
    work: str
    out: str

    def __call__(self) -> Gathered:
        """Writes the shard, unless an earlier try did."""
        record = storage.join(self.work, f"{self.split}-{self.number}.json")
        if storage.exists(record):
            done = Gathered.model_validate_json(storage.read(record))
            entry = done.shard and storage.stat(storage.join(self.out, done.shard.name))
            if not done.shard or (entry and entry.size == done.shard.size):
                return done
        sketches = Sketches.concat(storage.each(self._read, self.slices, at=self.work))
        shard = None
        if len(sketches):
            sketches = sketches.take(
                permutation(len(sketches), self.seed, SHARDING, -1 - SPLITS.index(self.split), self.number)
            )
            data, shard = blocks.to_tar(sketches, self.split, self.number)
            storage.write(storage.join(self.out, shard.name), data)
        strokes = np.minimum(np.diff(sketches.sketch_offsets), MOST_STROKES_COUNTED)
        result = Gathered(
            shard=shard,
            stroke_counts=np.bincount(strokes, minlength=MOST_STROKES_COUNTED + 1).tolist(),
            train_shapes=shapes.sample(sketches) if self.split == "train" else "",
        )
        storage.write(record, result.model_dump_json())
        return result

    def _read(self, part: Slice) -> Sketches:
        uri, first = storage.join(self.work, part.name), part.chunks[0]
        try:
            data = storage.read(uri, first, part.chunks[-1] - first)
            chunks = [blocks.decode(data[a - first : b - first], ()) for a, b in itertools.pairwise(part.chunks)]
        except (FileNotFoundError, BadZipFile, EOFError, ValueError):
            raise Damaged(f"{uri} is missing or damaged. Delete {self.work} and run the command again.") from None
        sketches = Sketches.concat([chunk for chunk, _ in chunks])
        fits = np.concatenate([extra["rank"] for _, extra in chunks]) < part.counts[sketches.labels]
        return (sketches if fits.all() else sketches.take(np.flatnonzero(fits))).relabel(part.labels, ())


def plan(split: str, quotas: list[Quota], seed: int, work: str, out: str) -> list[Gather]:
    """Deals every run's chunks evenly over enough shards for each to be near `SHARD_BYTES`."""
    size = sum(quota.run.chunks[-1] * int(quota.counts.sum()) / sum(quota.run.counts) for quota in quotas)
    slices: list[list[Slice]] = [[] for _ in range(math.ceil(size / SHARD_BYTES))]
    for turn, (run, labels, counts) in enumerate(quotas):
        shift = int(keys(seed, SHARDING, turn)[0]) % len(slices)  # so that remainders do not pile up in one shard
        for number, shard in enumerate(slices):
            first, last = ((edge * (len(run.chunks) - 1) + shift) // len(slices) for edge in (number, number + 1))
            if first < last:
                shard.append(Slice(run.name, run.chunks[first : last + 1], labels, counts))
    return [Gather(split, number, shard, seed, work, out) for number, shard in enumerate(slices) if shard]
