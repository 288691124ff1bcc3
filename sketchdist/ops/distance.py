"""The distance from each pixel to the nearest line of its sketch, for a packed batch."""

import math

import numpy as np
import torch
from torch import Tensor

from sketchdist.ops import kernels
from sketchdist.ops.registered import operator
from sketchdist.sketch.compiled import kernel

TINY = 1e-12  # stands for the squared length of a segment that is a dot
CHUNK = 2**24  # distances that the definition holds at once


def distances(segments: Tensor, offsets: Tensor, side: int, reach: float) -> Tensor:
    """[N, (x0, y0, x1, y1)] in pixels, [B + 1] -> float32 [B, side, side], at most `reach`.

    Sketch b owns the rows `offsets[b]:offsets[b + 1]`, and later rows are padding. Pixel (row, column) is at
    x = column, y = row. There is no gradient.
    """
    return _distances(segments.detach().float().contiguous(), offsets.contiguous(), side, reach)


def plain_distances(segments: Tensor, offsets: Tensor, side: int, reach: float) -> Tensor:
    """The definition of `distances`."""
    pixels = torch.arange(side, device=segments.device)
    owners = torch.repeat_interleave(offsets.diff())
    least = segments.new_full((len(offsets) - 1, side, side), reach**2)
    size = max(CHUNK // side**2, 1)
    for part, owner in zip(segments[: len(owners)].split(size), owners.split(size), strict=True):
        x0, y0, x1, y1 = part.T[..., None, None]
        x, y, dx, dy = pixels - x0, pixels[:, None] - y0, x1 - x0, y1 - y0
        along = ((x * dx + y * dy) / (dx * dx + dy * dy).clamp(min=TINY)).clamp(0, 1)
        squares = (x - along * dx) ** 2 + (y - along * dy) ** 2
        least.scatter_reduce_(0, owner[:, None, None].expand_as(squares), squares, "amin")
    return least.sqrt()


@kernel
def _lower_squares(segments: np.ndarray, offsets: np.ndarray, reach: float, least: np.ndarray) -> None:
    """On a CPU, each segment visits only the pixels within `reach` of its box."""
    side, zero, one = least.shape[1], np.float32(0), np.float32(1)
    pixels = np.arange(side).astype(np.float32)
    for sketch in range(len(least)):
        for x0, y0, x1, y1 in segments[offsets[sketch] : offsets[sketch + 1]]:
            dx, dy = x1 - x0, y1 - y0
            inverse = one / max(dx * dx + dy * dy, np.float32(TINY))
            left, right = _span(x0, x1, reach, side)
            top, bottom = _span(y0, y1, reach, side)
            xs = pixels[left:right]
            for row in range(top, bottom):
                y, line = pixels[row] - y0, least[sketch, row, left:right]
                for i in range(len(line)):
                    x = xs[i] - x0
                    along = min(max((x * dx + y * dy) * inverse, zero), one)
                    line[i] = min(line[i], (x - along * dx) ** 2 + (y - along * dy) ** 2)


@kernel
def _span(a: float, b: float, reach: float, side: int) -> tuple[int, int]:
    return min(max(math.ceil(min(a, b) - reach), 0), side), min(max(math.ceil(max(a, b) + reach), 0), side)


@operator("distances", lambda segments, offsets, side, reach: segments.new_empty(offsets.shape[0] - 1, side, side))
def _distances(segments: Tensor, offsets: Tensor, side: int, reach: float) -> Tensor:
    if segments.is_cpu:
        least = segments.new_full((len(offsets) - 1, side, side), reach**2)
        _lower_squares(segments.numpy(), offsets.numpy(), reach, least.numpy())
        return least.sqrt_()
    if not kernels.serve(segments):
        return plain_distances(segments, offsets, side, reach)
    from sketchdist.ops.kernels.distance import distances

    return distances(segments, offsets, side, reach)
