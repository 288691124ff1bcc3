"""Farthest-point sampling: one program for each sketch, which passes over its nodes once for each choice."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from sketchdist.ops.kernels.nearest import FAR


def farthest(coordinates: Tensor, offsets: Tensor, kept_offsets: Tensor, capacity: int) -> Tensor:
    """See `sketchdist.ops.search.farthest`."""
    nodes, axes = coordinates.shape
    result, gaps = offsets.new_zeros(capacity), coordinates.new_empty(nodes, dtype=torch.float32)
    with torch.cuda.device_of(coordinates):
        _farthest[(len(offsets) - 1,)](
            coordinates.contiguous(), offsets.contiguous(), kept_offsets.contiguous(), gaps, result, capacity,
            D=axes, AXES=triton.next_power_of_2(axes), TILE=64, num_warps=4, enable_fp_fusion=False,
        )  # fmt: skip
    return result


@triton.jit
def _farthest(
    coordinates: tl.tensor, offsets: tl.tensor, kept_offsets: tl.tensor, gaps: tl.tensor, result: tl.tensor,
    capacity: tl.tensor, D: tl.constexpr, AXES: tl.constexpr, TILE: tl.constexpr,
) -> None:  # fmt: skip
    """`gaps` [N] is scratch: each node's distance from the nearest chosen one, or -1 once it is chosen itself."""
    sketch, tile, axes = tl.program_id(0), tl.arange(0, TILE), tl.arange(0, AXES)[None, :]
    start, end = tl.load(offsets + sketch).to(tl.int32), tl.load(offsets + sketch + 1).to(tl.int32)
    slot, last = tl.load(kept_offsets + sketch), tl.minimum(tl.load(kept_offsets + sketch + 1), capacity)
    if (slot < last) & (start < end):
        origin = tl.load(coordinates + start * D + axes, axes < D, 0.0).to(tl.float32)
        total, at = tl.zeros((1, AXES), tl.float64), start
        while at < end:
            total += tl.sum(_from(origin, coordinates, at + tile, end, D).to(tl.float64), 0, keep_dims=True)
            at += TILE

        mean, chosen, widest, at = total / (end - start), start, -1.0, start
        while at < end:
            step = _from(origin, coordinates, at + tile, end, D).to(tl.float64) - mean
            spread = tl.sum(step * step, 1).to(tl.float32)
            chosen, widest = _better(chosen, widest, tl.where(spread < FAR, spread, FAR), at, end)
            tl.store(gaps + at + tile, FAR, at + tile < end)
            at += TILE
        tl.store(result + slot, chosen)

        while slot + 1 < last:
            tl.debug_barrier()  # a gap may be read by another thread than wrote it
            origin = tl.load(coordinates + chosen * D + axes, axes < D, 0.0).to(tl.float32)
            previous, widest, at = chosen, -1.0, start
            while at < end:
                rows = at + tile
                away = _from(origin, coordinates, rows, end, D)
                distances, gap = tl.sum(away * away, 1), tl.load(gaps + rows, rows < end, -1.0)
                gap = tl.where(rows == previous, -1.0, tl.where(distances < gap, distances, gap))
                tl.store(gaps + rows, gap, rows < end)
                chosen, widest = _better(chosen, widest, gap, at, end)
                at += TILE
            slot += 1
            tl.store(result + slot, chosen)


@triton.jit
def _from(origin: tl.tensor, coordinates: tl.tensor, rows: tl.tensor, end: tl.tensor, D: tl.constexpr) -> tl.tensor:
    """The vectors from `origin` [1, AXES] to `rows` [TILE], zero outside the sketch."""
    axes = tl.arange(0, origin.shape[1])[None, :]
    real = (rows[:, None] < end) & (axes < D)
    return tl.where(real, tl.load(coordinates + rows[:, None] * D + axes, real, 0.0).to(tl.float32) - origin, 0.0)


@triton.jit
def _better(
    chosen: tl.tensor, widest: tl.tensor, scores: tl.tensor, at: tl.tensor, end: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """The best row and score so far, given the `scores` [TILE] of the rows from `at` on."""
    scores = tl.where(at + tl.arange(0, scores.shape[0]) < end, scores, -1.0)
    top, place = tl.max(scores, 0, return_indices=True)
    return tl.where(top > widest, at + place, chosen), tl.maximum(top, widest)
