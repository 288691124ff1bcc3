"""Which sketch each slot of each global batch holds: arithmetic on the seed, the step and the batch size.

Slot i of step t is at position t * batch + i, and each run of `total` positions is an epoch with every sketch once.
A batch's slots are divided among up to `LANES` lanes. Each epoch shuffles the blocks, deals a stretch of them to each
lane, and shuffles sketches within windows of that stretch. A worker takes neighbouring slots, so it owns whole lanes
and reads little more than its share of the blocks. The number of workers appears nowhere else.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from sketchdist.sketch.keys import BLOCK_ORDER, WINDOW_ORDER, permutation
from sketchdist.sketch.types import offsets

LANES = 64
WINDOW = 1024


def share(count: int, rank: int, workers: int) -> range:
    """One worker's part of `count` things. The parts differ in length by at most one."""
    return range(rank * count // workers, (rank + 1) * count // workers)


class Order:
    def __init__(self, block_sizes: np.ndarray, batch_size: int, seed: int) -> None:
        self.block_sizes, self.batch_size, self.seed = block_sizes, batch_size, seed
        self.block_starts = offsets(block_sizes)
        self.total = int(self.block_starts[-1])
        lanes = min(LANES, batch_size)
        self._lane_slots = np.arange(lanes + 1) * batch_size // lanes
        self._epoch = lru_cache(4)(self._deal)
        self._window = lru_cache(4 * LANES)(self._shuffle)

    def positions(self, steps: range, slots: range) -> np.ndarray:
        """[steps, slots]"""
        return np.arange(steps.start, steps.stop)[:, None] * self.batch_size + np.arange(slots.start, slots.stop)

    def sketches(self, positions: np.ndarray) -> np.ndarray:
        """The index in the split of the sketch at each position."""
        flat = positions.ravel()
        epoch = flat // self.total
        lane = np.searchsorted(self._lane_slots, flat % self.batch_size, side="right") - 1
        turn = self._turns(flat, lane) - self._turns(epoch * self.total, lane)
        window = (turn + _stagger(lane)) // WINDOW
        order = np.lexsort((window, lane, epoch))
        changes = np.flatnonzero(np.diff(np.stack([epoch, lane, window])[:, order]).any(0)) + 1
        result = np.empty_like(flat)
        for start, stop in pairwise([0, *changes.tolist(), len(flat)] if len(flat) else []):
            members, one = order[start:stop], order[start]
            first_turn, sketches = self._window(int(epoch[one]), int(lane[one]), int(window[one]))
            result[members] = sketches[turn[members] - first_turn]
        return result.reshape(positions.shape)

    def _turns(self, position: np.ndarray | int, lane: np.ndarray) -> np.ndarray:
        """How many positions before this one belong to the lane."""
        first, width = self._lane_slots[lane], self._lane_slots[lane + 1] - self._lane_slots[lane]
        return position // self.batch_size * width + np.clip(position % self.batch_size - first, 0, width)

    def _deal(self, epoch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The epoch's order of blocks, and where each block and each lane starts in that sequence of sketches."""
        blocks = permutation(len(self.block_sizes), self.seed, BLOCK_ORDER, epoch)
        lanes = np.arange(len(self._lane_slots) - 1)
        turns = self._turns((epoch + 1) * self.total, lanes) - self._turns(epoch * self.total, lanes)
        return blocks, offsets(self.block_sizes[blocks]), offsets(turns)

    def _shuffle(self, epoch: int, lane: int, window: int) -> tuple[int, np.ndarray]:
        """The lane's turn at which a window opens, and the window's sketches in order."""
        blocks, starts, lane_starts = self._epoch(epoch)
        first = max(window * WINDOW - _stagger(lane), 0)
        last = min((window + 1) * WINDOW - _stagger(lane), lane_starts[lane + 1] - lane_starts[lane])
        places = lane_starts[lane] + first + permutation(last - first, self.seed, WINDOW_ORDER, epoch, lane, window)
        block = np.searchsorted(starts, places, side="right") - 1
        return first, self.block_starts[blocks[block]] + places - starts[block]


def _stagger(lane: np.ndarray | int) -> np.ndarray | int:
    """Lanes open their windows at different steps, so that reads are spread evenly over time."""
    return lane * (WINDOW // LANES)
