"""Delivers a worker's share of each batch ahead of time."""

import itertools
import queue
import threading
from collections import OrderedDict
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np

from sketchdist import storage
from sketchdist.shards.dataset import Blocks
from sketchdist.shards.order import LANES, Order, share
from sketchdist.sketch.keys import SCORING, TRAINING, keys
from sketchdist.sketch.types import Sketches, offsets

T = TypeVar("T")

SPAN = 16_384
"""Sketches gathered at once, however small the batches, so that each block is visited for many of them."""
KEPT_BLOCKS = 10 * LANES
"""Room for every lane's window and the next."""


def training_batches(
    blocks: Blocks, batch_size: int, seed: int, first_step: int, rank: int, workers: int
) -> Generator[tuple[Sketches, np.ndarray], None, None]:
    """This worker's sketches for every step from `first_step` on, with a random key for each."""
    order, slots = Order(blocks.sizes, batch_size, seed), share(batch_size, rank, workers)
    steps = max(1, min(SPAN, 8 * order.total) // len(slots))
    picker = _Picker(blocks, KEPT_BLOCKS)

    def spans() -> Iterator[tuple[Sketches, np.ndarray]]:
        for step in itertools.count(first_step, steps):
            positions = order.positions(range(step, step + steps), slots).ravel()
            yield picker.take(order.sketches(positions)), keys(seed, TRAINING, positions)

    for span in prefetch(spans(), 2):
        yield from _cut(*span, len(slots))


def scoring_batches(
    blocks: Blocks, limit: int | None, batch_size: int, rank: int = 0, workers: int = 1
) -> Iterator[tuple[Sketches, np.ndarray]]:
    """This worker's share of the split's first `limit` sketches. Between them the workers see each exactly once."""
    total = int(blocks.sizes.sum())
    mine, picker = share(total if limit is None else min(limit, total), rank, workers), _Picker(blocks, 1)
    span = batch_size * max(1, SPAN // batch_size)
    for start in range(mine.start, mine.stop, span):
        stop = min(start + span, mine.stop)
        yield from _cut(picker.stretch(start, stop), keys(0, SCORING, np.arange(start, stop)), batch_size)


def prefetch(items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Works `depth` items ahead in a thread, which ends when this generator is closed. Errors reach the caller."""
    ready: queue.Queue[tuple[T] | Exception | None] = queue.Queue(depth)
    closed = threading.Event()

    def work() -> None:
        try:
            for item in items:
                ready.put((item,))
                if closed.is_set():
                    return
            ready.put(None)
        except Exception as error:
            ready.put(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while (entry := ready.get()) is not None:
            if isinstance(entry, Exception):
                raise entry
            yield entry[0]
    finally:
        closed.set()
        with suppress(queue.Empty):
            while True:
                ready.get_nowait()


def _cut(sketches: Sketches, sketch_keys: np.ndarray, size: int) -> Iterator[tuple[Sketches, np.ndarray]]:
    for start in range(0, len(sketches), size):
        yield sketches.slice(start, start + size), sketch_keys[start : start + size]


class _Picker:
    """Takes sketches by their index in a split, keeping recently used blocks in memory."""

    def __init__(self, blocks: Blocks, room: int) -> None:
        self.blocks, self.room, self.starts = blocks, room, offsets(blocks.sizes)
        self.kept: OrderedDict[int, Sketches] = OrderedDict()

    def take(self, indices: np.ndarray) -> Sketches:
        order = np.argsort(indices)
        ascending = indices[order]
        numbers, firsts = np.unique(np.searchsorted(self.starts, ascending, side="right") - 1, return_index=True)
        groups = zip(self._read(numbers.tolist()), numbers, np.split(ascending, firsts[1:]), strict=True)
        parts = [block.take(members - self.starts[number]) for block, number, members in groups]
        return Sketches.concat(parts).take(np.argsort(order))

    def stretch(self, start: int, stop: int) -> Sketches:
        first, last = (np.searchsorted(self.starts, [start, stop - 1], side="right") - 1).tolist()
        whole = Sketches.concat(self._read(list(range(first, last + 1))))
        return whole.slice(start - self.starts[first], stop - self.starts[first])

    def _read(self, numbers: list[int]) -> list[Sketches]:
        missing = [number for number in numbers if number not in self.kept]
        self.kept.update(zip(missing, storage.each(self.blocks.read, missing, at=self.blocks.dataset.uri), strict=True))
        blocks = [self.kept[number] for number in numbers]
        for number in numbers:
            self.kept.move_to_end(number)
        while len(self.kept) > self.room:
            self.kept.popitem(last=False)
        return blocks
