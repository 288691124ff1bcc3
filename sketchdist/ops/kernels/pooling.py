"""The row of each segment's maximum: one program for each segment and stretch of channels."""

import torch
import triton
import triton.language as tl
from torch import Tensor


def segment_argmax(features: Tensor, offsets: Tensor) -> Tensor:
    """See `sketchdist.ops.pooling.plain_segment_argmax`."""
    segments, channels = len(offsets) - 1, features.shape[1]
    result = offsets.new_empty(segments, channels)
    with torch.cuda.device_of(features):
        _segment_argmax[(segments, triton.cdiv(channels, 128))](
            features.contiguous(), offsets.contiguous(), result, C=channels, ROWS=8, COLUMNS=128, num_warps=2
        )
    return result


@triton.jit
def _segment_argmax(
    features: tl.tensor, offsets: tl.tensor, result: tl.tensor,
    C: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    segment, columns = tl.program_id(0), tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)
    at, end = tl.load(offsets + segment), tl.load(offsets + segment + 1)
    best = tl.full((COLUMNS,), float("-inf"), tl.float32)
    chosen = tl.zeros((COLUMNS,), tl.int64) + tl.where(at < end, at, 0)
    while at < end:
        rows = at + tl.arange(0, ROWS)[:, None]
        values = tl.load(features + rows * C + columns, (rows < end) & (columns < C), float("-inf")).to(tl.float32)
        top, place = tl.max(values, 0, return_indices=True)
        chosen, best = tl.where(top > best, at + place, chosen), tl.where(top > best, top, best)
        at += ROWS
    tl.store(result + segment * C + columns, chosen, columns < C)
