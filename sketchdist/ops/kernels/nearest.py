"""Nearest neighbours: each node passes over its sketch a block at a time, keeping the best in a sorting network."""

import torch
import triton
import triton.language as tl
from torch import Tensor

FAR = tl.constexpr(torch.finfo(torch.float32).max)
NOBODY = tl.constexpr(2**63 - 1)  # the last key of all; its low half reads as row -1


def nearest(coordinates: Tensor, offsets: Tensor, k: int) -> Tensor:
    """See `sketchdist.ops.search.nearest`."""
    (nodes, axes), tile = coordinates.shape, 8
    result = coordinates.new_empty(nodes, k, dtype=torch.int32)
    with torch.cuda.device_of(coordinates):
        _nearest[(triton.cdiv(nodes, tile),)](
            coordinates.contiguous(), offsets.contiguous(), result, nodes, len(offsets) - 1,
            D=axes, K=k, TILE=tile, LEVELS=max(3, (k - 1).bit_length()), HALVINGS=len(offsets).bit_length(),
            num_warps=1, enable_fp_fusion=False,  # rounds as the definition does, so that both see the same ties
        )  # fmt: skip
    return result


@triton.jit
def _nearest(
    coordinates: tl.tensor, offsets: tl.tensor, result: tl.tensor, nodes: tl.tensor, sketches: tl.tensor,
    D: tl.constexpr, K: tl.constexpr, TILE: tl.constexpr, LEVELS: tl.constexpr, HALVINGS: tl.constexpr,
) -> None:  # fmt: skip
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    places = tl.arange(0, 1 << LEVELS)[None, :]

    sketch = tl.zeros_like(rows)  # by bisection, the last whose offset is at most the row
    for halving in tl.static_range(HALVINGS):
        trial = tl.minimum(sketch + (1 << (HALVINGS - 1 - halving)), sketches)
        sketch = tl.where(tl.load(offsets + trial) <= rows, trial, sketch)
    real = (sketch < sketches) & (rows < nodes)
    start = tl.load(offsets + sketch).to(tl.int32)
    end = tl.minimum(tl.load(offsets + sketch + 1, real, 0).to(tl.int32), nodes)

    best = tl.full((TILE, 1 << LEVELS), NOBODY, tl.int64)
    seen, largest = 0, tl.max(end - start)
    while seen < largest:
        others = start + seen + places
        distances = tl.zeros(best.shape, tl.float32)
        for axis in range(D):
            own = tl.load(coordinates + rows * D + axis, real, 0.0).to(tl.float32)
            step = own - tl.load(coordinates + others * D + axis, others < end, 0.0).to(tl.float32)
            distances += step * step
        bits = tl.where(distances < FAR, distances, FAR).to(tl.int32, bitcast=True)
        keys = tl.where(others < end, (bits.to(tl.int64) << 32) | others, NOBODY)
        for level in tl.static_range(1, LEVELS + 1):
            keys = _merge(keys, ((places >> level) & 1) == 0, level)
        # `best` rises and `keys` falls, so their minimum is bitonic and holds the better half of the two.
        best = _merge(tl.minimum(best, keys), places < 0, LEVELS)
        seen += 1 << LEVELS
    tl.store(result + rows * K + places, best.to(tl.int32), (rows < nodes) & (places < K))


@triton.jit
def _merge(keys: tl.tensor, falling: tl.tensor, LEVEL: tl.constexpr) -> tl.tensor:
    """Sorts each bitonic run of 2 ** LEVEL keys in [rows, width], downwards where `falling` [1, width] is set."""
    for stage in tl.static_range(LEVEL):
        keys = _exchange(keys, falling, 1 << (LEVEL - 1 - stage))
    return keys


@triton.jit
def _exchange(keys: tl.tensor, falling: tl.tensor, GAP: tl.constexpr) -> tl.tensor:
    """Puts each pair of keys that lie GAP apart in order."""
    pairs = tl.reshape(keys, (keys.shape[0], keys.shape[1] // (2 * GAP), 2, GAP))
    partners = tl.reshape(tl.sum(pairs, 2, keep_dims=True) - pairs, keys.shape)  # exact even if the sum wraps
    second = (tl.arange(0, keys.shape[1])[None, :] & GAP) != 0
    return tl.where((keys < partners) == (second == falling), keys, partners)
