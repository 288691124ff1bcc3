"""The searches' plain definitions, against loops."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.ops.search import farthest, nearest

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
batches = st.lists(st.integers(0, 40), max_size=6)


def offsets_of(sizes):
    return torch.tensor([0, *itertools.accumulate(sizes)])


def lattice(nodes, axes, seed):
    """Small whole numbers: distances are exact and often tied."""
    return torch.randint(4, (nodes, axes), generator=torch.Generator().manual_seed(seed)).float()


def distance(a, b):
    return sum((x - y) ** 2 for x, y in zip(a, b, strict=True))


@seeded
@given(batches, st.sampled_from([2, 3, 32]), st.sampled_from([1, 2, 3, 16, 30]), st.integers(0, 3))
def test_nearest_matches_a_loop(sizes, axes, k, padding):
    offsets, coordinates = offsets_of(sizes), lattice(sum(sizes) + padding, axes, k)
    points, expected = coordinates.tolist(), []
    for start, end in itertools.pairwise(offsets.tolist()):
        for i in range(start, end):
            ranked = sorted((distance(points[i], points[j]), j) for j in range(start, end))
            expected.append(([j for _, j in ranked] + [-1] * k)[:k])
    assert nearest(coordinates, offsets, k).tolist() == expected + [[-1] * k] * padding


@seeded
@given(batches, st.sampled_from([2, 32]), st.floats(0, 1))
def test_farthest_matches_a_loop(sizes, axes, share):
    offsets, coordinates = offsets_of(sizes), lattice(sum(sizes) + 2, axes, len(sizes))
    points, counts, expected = coordinates.tolist(), [round(size * share) for size in sizes], []
    for (start, end), count in zip(itertools.pairwise(offsets.tolist()), counts, strict=True):
        total = coordinates[start:end].sum(0).tolist()
        left, chosen = list(range(start, end)), []
        for _ in range(count):
            if chosen:
                scores = [min(distance(points[i], points[j]) for j in chosen) for i in left]
            else:
                scores = [distance([x * len(left) for x in points[i]], total) for i in left]
            chosen.append(left.pop(scores.index(max(scores))))
        expected += chosen
    assert farthest(coordinates, offsets, offsets_of(counts), sum(counts) + 2).tolist() == [*expected, 0, 0]


def test_the_first_of_two_nodes_starts_whatever_the_rounding():
    coordinates, steps = torch.randn(400, 32, generator=torch.Generator().manual_seed(0)), torch.arange(201)
    assert torch.equal(farthest(coordinates, 2 * steps, steps, 200), 2 * steps[:-1])


def test_a_sketch_gives_the_same_result_anywhere_in_a_batch_and_under_autocast():
    sketch = lattice(47, 2, 0) * 0.1 + 0.3  # ties that rounding may or may not break
    batch, offsets = torch.cat([lattice(59, 2, 1), sketch, lattice(5, 2, 2)]), offsets_of([59, 47, 5])
    with torch.autocast("cpu", torch.bfloat16):
        neighbours, chosen = nearest(batch, offsets, 30), farthest(batch, offsets, offsets_of([1, 20, 1]), 22)
    assert torch.equal(neighbours[59:106] - 59, nearest(sketch, offsets_of([47]), 30))
    assert torch.equal(chosen[1:21] - 59, farthest(sketch, offsets_of([47]), offsets_of([20]), 20))


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_coordinates_that_are_not_finite_give_distinct_rows_of_the_same_sketch(bad):
    coordinates, offsets = lattice(9, 2, 0), offsets_of([4, 5])
    coordinates[[0, 6, 7]] = bad
    assert nearest(coordinates, offsets, 5).sort().values.tolist() == [[-1, 0, 1, 2, 3]] * 4 + [[4, 5, 6, 7, 8]] * 5
    assert farthest(coordinates, offsets, offsets, 9).view(-1).sort().values.tolist() == list(range(9))


def test_a_huge_sketch_does_not_pad_the_others():
    offsets = offsets_of([4096] + [5] * 1000)  # padded alike, their distances would take 67 GB
    line = torch.arange(int(offsets[-1])).float()[:, None]
    assert nearest(line, offsets, 3)[[2000, 4095, 4096]].tolist() == [
        [2000, 1999, 2001],
        [4095, 4094, 4093],
        [4096, 4097, 4098],
    ]


def test_the_searches_are_well_formed_operators_and_trace_whole():
    coordinates, offsets, kept = lattice(12, 2, 0), offsets_of([7, 0, 3]), offsets_of([3, 0, 2])
    torch.library.opcheck(torch.ops.sketchdist.nearest, (coordinates, offsets, 4))
    torch.library.opcheck(torch.ops.sketchdist.farthest, (coordinates, offsets, kept, 6))

    def search(x):
        return nearest(x, offsets, 4)[farthest(x, offsets, kept, 6)]

    traced = torch.compile(search, fullgraph=True, backend="aot_eager")
    assert torch.equal(traced(coordinates.requires_grad_()), search(coordinates))
