"""Searches among the nodes of each sketch in a packed batch: nearest neighbours and farthest-point sampling.

Sketch b owns rows `offsets[b]:offsets[b + 1]`, and rows from `offsets[-1]` on are padding. Distances are squared and in
float32, ties go to the lower row, and a sketch's result does not depend on the rest of its batch.
"""

from collections import defaultdict
from collections.abc import Iterator

import torch
from torch import Tensor

from sketchdist.ops import kernels
from sketchdist.ops.registered import operator

_FAR = torch.finfo(torch.float32).max  # stands for any distance that is infinite or NaN


def nearest(coordinates: Tensor, offsets: Tensor, k: int) -> Tensor:
    """The rows of each node's `k` nearest nodes, itself included, nearest first: [N, D], [B + 1] -> int32 [N, k].

    Entries are -1 where the sketch has fewer than `k` nodes, and throughout the padding rows.
    """
    return _nearest(coordinates.detach(), offsets, k)


def farthest(coordinates: Tensor, offsets: Tensor, kept_offsets: Tensor, capacity: int) -> Tensor:
    """Farthest-point sampling, from the node farthest from its sketch's mean: [N, D], [B + 1] twice -> [capacity].

    The rows chosen in sketch b fill `kept_offsets[b]:kept_offsets[b + 1]` in the order chosen. Later entries are 0.
    """
    return _farthest(coordinates.detach(), offsets, kept_offsets, capacity)


def plain_nearest(coordinates: Tensor, offsets: Tensor, k: int) -> Tensor:
    """The definition of `nearest`."""
    result = coordinates.new_full((len(coordinates), k), -1, dtype=torch.int32)
    for _, rows, real in _groups(offsets):
        distances = _pairwise(coordinates[rows].float()).masked_fill_(~real[:, None], torch.inf)
        # Floats that are not negative order as their bits do, so one integer holds the distance and the tie-break.
        keys = distances.view(torch.int32)[real].long().bitwise_left_shift_(32)
        keys |= torch.arange(rows.shape[1], device=rows.device)
        places = keys.topk(min(k, rows.shape[1]), largest=False).values.int()
        sketch = real.nonzero()[:, 0]
        found = torch.where(real[sketch, : places.shape[1]], places + rows[sketch, :1].int(), -1)
        result[rows[real], : places.shape[1]] = found
    return result


def plain_farthest(coordinates: Tensor, offsets: Tensor, kept_offsets: Tensor, capacity: int) -> Tensor:
    """The definition of `farthest`."""
    result = offsets.new_zeros(capacity)
    for sketches, rows, real in _groups(offsets):
        nodes, counts = coordinates[rows].float(), kept_offsets.diff()[sketches]
        pairs, each = _pairwise(nodes), torch.arange(len(rows), device=rows.device)
        pairs.diagonal(dim1=1, dim2=2).fill_(-1)  # no node is chosen twice
        # Measured from the first node, two nodes are exactly as far from their mean, and padding adds nothing to it.
        shifted = (nodes - nodes[:, :1]).double()
        spread = (shifted - shifted.sum(1, keepdim=True) / real.sum(1)[:, None, None]).square().sum(2).float()
        chosen = [spread.nan_to_num_(_FAR).masked_fill_(~real, -1).argmax(1)]
        gaps = torch.where(real, torch.inf, -1)
        for _ in range(int(counts.max()) - 1):
            gaps = gaps.minimum(pairs[each, chosen[-1]])
            chosen.append(gaps.argmax(1))
        steps = torch.arange(len(chosen), device=rows.device)
        wanted = steps < counts[:, None]
        result[(kept_offsets[sketches, None] + steps)[wanted]] = rows.gather(1, torch.stack(chosen, 1))[wanted]
    return result


def _groups(offsets: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Sketches of like size, padded with their first row: their numbers [S], rows [S, W] and which are real [S, W]."""
    sizes, groups = offsets.diff(), defaultdict(list)
    for sketch, size in enumerate(sizes.tolist()):
        if size:
            groups[max(size * size, 256).bit_length()].append(sketch)
    for group in groups.values():
        sketches = torch.tensor(group, device=offsets.device)
        places = torch.arange(int(sizes[sketches].max()), device=offsets.device)
        real = places < sizes[sketches, None]
        yield sketches, offsets[sketches, None] + places * real, real


def _pairwise(nodes: Tensor) -> Tensor:
    """Squared distances, [S, W, D] -> [S, W, W], summed one axis at a time so that rounding is the same everywhere."""
    axes = nodes.permute(2, 0, 1).contiguous()
    total = nodes.new_zeros(len(nodes), nodes.shape[1], nodes.shape[1])
    for column, row in zip(axes[..., None], axes[:, :, None], strict=True):
        total += (column - row).square_()
    return total.nan_to_num_(_FAR)


@operator("nearest", lambda coordinates, offsets, k: coordinates.new_empty(coordinates.shape[0], k, dtype=torch.int32))
def _nearest(coordinates: Tensor, offsets: Tensor, k: int) -> Tensor:
    if not kernels.serve(coordinates):
        return plain_nearest(coordinates, offsets, k)
    from sketchdist.ops.kernels.nearest import nearest

    return nearest(coordinates, offsets, k)


@operator("farthest", lambda coordinates, offsets, kept_offsets, capacity: offsets.new_empty(capacity))
def _farthest(coordinates: Tensor, offsets: Tensor, kept_offsets: Tensor, capacity: int) -> Tensor:
    if not kernels.serve(coordinates):
        return plain_farthest(coordinates, offsets, kept_offsets, capacity)
    from sketchdist.ops.kernels.farthest import farthest

    return farthest(coordinates, offsets, kept_offsets, capacity)
