"""Down- and up-sampling of both graphs (Figures 6 to 9)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layouts import Layout, members
from sketchdist.models.sdgraph.graphs import AlongStroke, Graphs, strided
from sketchdist.models.sdgraph.settings import Design, Level
from sketchdist.ops.search import farthest, nearest


class DenseDown(nn.Module):
    """D-Down: a 1-D convolution along each stroke, of size and stride `stride`. The sparse graph is untouched."""

    def __init__(self, channels_in: int, channels_out: int, stride: int) -> None:
        super().__init__()
        self.stride, self.linear = stride, nn.Linear(stride * channels_in, channels_out)

    def forward(self, graphs: Graphs) -> Graphs:
        return graphs._replace(
            dense=self.linear(strided(graphs.dense, self.stride)),
            points=graphs.points.unflatten(-2, (-1, self.stride)).mean(-2),
            layout=graphs.layout.coarser(self.stride),
        )


class DenseUp(nn.Module):
    """D-Up: the transposed convolution that undoes a `DenseDown`."""

    def __init__(self, channels_in: int, channels_out: int, stride: int) -> None:
        super().__init__()
        self.stride, self.linear = stride, nn.Linear(channels_in, stride * channels_out)

    def forward(self, dense: Tensor) -> Tensor:
        return self.linear(dense).unflatten(-1, (self.stride, -1)).flatten(-3, -2)


def rows(features: Tensor, index: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Nodes by their flat index, laid out in `shape`."""
    return features.flatten(0, -2).index_select(0, index).view(*shape, -1)


def matching_points(source: Graphs, strokes: Tensor, target: Layout, points: Tensor | None = None) -> Tensor:
    """For each point of `target`, the flat index of the point as far along stroke `strokes[its stroke]` of `source`.

    Given the target's `points`, a stroke is read forwards or backwards, whichever puts the pairs closer (Figure 7).
    """
    stroke, place, size = members(target.stroke_offsets, math.prod(target.point_shape))
    offsets = source.layout.stroke_offsets
    start, length = offsets[strokes[stroke]], offsets.diff()[strokes[stroke]].clamp(min=1)
    along = (2 * place + 1) * length // (2 * size)
    there = source.points.flatten(0, -2)
    forwards, backwards = ((start + step).clamp(max=len(there) - 1) for step in (along, length - 1 - along))
    if points is None:
        return forwards
    here = points.flatten(0, -2)
    gains = (there[forwards] - here).norm(dim=-1) - (there[backwards] - here).norm(dim=-1)
    # Summed as whole numbers, so that the result is exact in any order, and a tie stays a tie.
    totals = F.pad((gains * 4096).round().long().cumsum(0), (1, 0))[target.stroke_offsets].diff()
    return torch.where(totals[stroke] > 0, backwards, forwards)


class SparseDown(nn.Module):
    """S-Down (Figure 6): keeps half the strokes by farthest-point sampling, with their points.

    N-Fusion (Figure 7) then merges each with the stroke nearest it, and their points pair by pair.
    """

    def __init__(self, level: Level, design: Design) -> None:
        super().__init__()
        sparse, dense = level.sparse_width, level.dense_width
        self.design = design
        self.sparse_fusion = nn.Sequential(nn.Linear(2 * sparse, sparse), nn.SiLU(), nn.Linear(sparse, sparse))
        self.dense_fusion = AlongStroke(2 * dense, dense) if design.dense_graph else None

    def forward(self, graphs: Graphs) -> Graphs:
        coordinates, offsets = graphs.strokes.flatten(0, -2), graphs.layout.sketch_offsets
        kept_offsets, room = graphs.layout.halved()
        centres = farthest(coordinates, offsets, kept_offsets, room)
        if self.design.stroke_order:
            spare = torch.arange(room, device=centres.device) >= kept_offsets[-1]
            centres = centres.masked_fill(spare, len(coordinates) - 1).sort().values
        others = nearest(coordinates, offsets, 2)[centres, 1].long()  # the nearest of all is the stroke itself
        others = torch.where(others >= 0, others, centres) if self.design.stroke_neighbours else centres

        layout = graphs.layout.keeping(centres, kept_offsets)
        sparse, other = (rows(graphs.sparse, index, layout.stroke_shape) for index in (centres, others))
        sparse = sparse + self.sparse_fusion(torch.cat([sparse, other], -1))
        own = matching_points(graphs, centres, layout)
        points, dense = rows(graphs.points, own, layout.point_shape), rows(graphs.dense, own, layout.point_shape)
        if self.dense_fusion:
            other = rows(graphs.dense, matching_points(graphs, others, layout, points), layout.point_shape)
            dense = dense + F.silu(self.dense_fusion(torch.cat([dense, other], -1), layout))
        return Graphs(sparse, dense, rows(graphs.strokes, centres, layout.stroke_shape), points, layout)


def sparse_up(coarse: Graphs, fine: Graphs) -> Graphs:
    """S-Up on a grid: each stroke of `fine` gains the features of its three nearest in `coarse`, as in PointNet++.

    They are weighted by inverse squared distance, and the dense graph uses the same strokes and weights.
    """
    distances = (fine.strokes.float()[:, :, None] - coarse.strokes.float()[:, None]).square().sum(-1).detach()
    distances, index = distances.topk(min(3, distances.shape[-1]), largest=False)
    weights = F.normalize(1 / (distances + 1e-6), p=1, dim=-1).to(coarse.sparse.dtype)
    index = index + coarse.layout.sketch_offsets[:-1, None, None]
    sparse, dense, layout = fine.sparse, fine.dense, fine.layout
    for strokes, weight in zip(index.flatten(0, 1).T, weights.split(1, -1), strict=True):
        points = matching_points(coarse, strokes, layout, fine.points)
        sparse = sparse + weight * rows(coarse.sparse, strokes, layout.stroke_shape)
        dense = dense + layout.spread(weight) * rows(coarse.dense, points, layout.point_shape)
    return fine._replace(sparse=sparse, dense=dense)
