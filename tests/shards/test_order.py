"""The order of training, as arithmetic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketchdist.shards.order import LANES, Order, share

SIZES = st.lists(st.integers(1, 256), min_size=1, max_size=12).map(np.array)
SEEDS = st.integers(0, 2**32)


def batches(sizes, batch, seed, steps, rank=0, workers=1):
    order = Order(np.array(sizes), batch, seed)  # a new one, as a new process would have
    return order.sketches(order.positions(steps, share(batch, rank, workers)))


@pytest.mark.parametrize(("sizes", "batch"), [([10, 10, 3], 64), ([256, 256, 77, 256, 1], 100), ([256] * 30, 509)])
def test_1_to_64_workers_see_the_same_global_batches(sizes, batch):
    whole = batches(sizes, batch, 7, range(5, 8))
    for workers in range(1, 65):
        order = Order(np.array(sizes), batch, 7)
        parts = [order.sketches(order.positions(range(5, 8), share(batch, rank, workers))) for rank in range(workers)]
        assert np.array_equal(np.hstack(parts), whole)
        assert np.ptp([part.shape[1] for part in parts]) <= 1


@given(SIZES, st.integers(1, 300), SEEDS, st.integers(0, 10**6))
def test_every_epoch_has_every_sketch_once(sizes, batch, seed, epoch):
    total = int(sizes.sum())
    first, skipped = divmod(epoch * total, batch)
    flat = batches(sizes, batch, seed, range(first, first + 2 * total // batch + 2)).ravel()
    for one in flat[skipped : skipped + 2 * total].reshape(2, total):
        assert np.array_equal(np.sort(one), np.arange(total))


@pytest.mark.parametrize("batch", [1, 7, 400])
def test_an_epoch_of_many_windows(batch):
    sizes = [256] * 400 + [13] + [256] * 300 + [255]
    flat = batches(sizes, batch, 0, range(sum(sizes) // batch + 1)).ravel()
    assert np.array_equal(np.sort(flat[: sum(sizes)]), np.arange(sum(sizes)))


@given(SIZES, st.integers(8, 100), SEEDS, st.integers(0, 15), st.integers(1, 8))
def test_resuming_at_any_step_with_any_workers(sizes, batch, seed, step, workers):
    resumed = np.hstack([batches(sizes, batch, seed, range(step, 16), rank, workers) for rank in range(workers)])
    assert np.array_equal(resumed, batches(sizes, batch, seed, range(16))[step:])


def test_seeds_and_epochs_differ_and_a_batch_spans_many_blocks():
    first, second = batches([256] * 512, 512, 0, range(512)).reshape(2, 256, 512)
    assert (first == second).mean() < 0.01
    assert (first == batches([256] * 512, 512, 1, range(256))).mean() < 0.01
    assert min(len(np.unique(batch // 256)) for batch in first) > LANES


@pytest.mark.parametrize("workers", [2, 3, 7, 8, 24, 63, 64])
def test_a_worker_reads_about_its_share(workers):
    """Its own lanes, and a lane at either end that it may have in common with a neighbour."""
    lanes = LANES / workers + (2 if LANES % workers else 0)
    for rank in {0, workers // 2, workers - 1}:
        blocks = np.unique(batches([256] * 1000, 512, 0, range(500), rank, workers) // 256)
        assert len(blocks) <= 1000 * lanes / LANES + 2
