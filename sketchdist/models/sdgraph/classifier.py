"""The SDGraph encoder with its classification head (Figure 11)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layouts import Packed, members
from sketchdist.models.sdgraph.depth import StochasticDepth
from sketchdist.models.sdgraph.graphs import (
    STROKE_COORDINATES,
    AlongStroke,
    Graphs,
    NodeUpdate,
    StrokeEncoder,
    normalise,
)
from sketchdist.models.sdgraph.levels import SDEncoder, with_level_above
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.ops.linear import widen
from sketchdist.ops.pooling import segment_max

POOLED_LEVELS = slice(-2, None)
"""The last level has lost strokes to S-Down, so the global feature also pools the one before it."""
OCTAVES = 3
POINT_FEATURES = 12 + 4 * OCTAVES


def point_features(points: Tensor, layout: Packed) -> Tensor:
    """[points, POINT_FEATURES]: the position, its Fourier features, and the shape of the stroke around the point."""
    before, after = layout.beside(points)
    first, last = (layout.place == 0)[:, None], (layout.place == layout.size - 1)[:, None]
    back, ahead = 10 * (points - before) * ~first, 10 * (after - points) * ~last
    x, y = (back + ahead).unbind(-1)
    angles = (points[:, :, None] * (math.pi * 2.0 ** torch.arange(OCTAVES, device=points.device))).flatten(1)
    # Neither changes when a stroke is reversed: the tangent's angle doubled, and which way the stroke bends.
    reach = (x * x + y * y)[:, None] / 4
    slant = torch.stack([x * x - y * y, 2 * x * y], -1) / (4 * reach + 0.01)
    bend = 2 * (ahead - back) * ~(first | last)
    return torch.cat([2 * points, angles.sin(), angles.cos(), back, ahead, slant, bend, first | last, reach], -1)


def _max_and_mean(nodes: Tensor, offsets: Tensor) -> list[Tensor]:
    """Over each sketch's nodes, normalised, which makes a sum the same as a mean."""
    real = torch.arange(len(nodes), device=nodes.device) < offsets[-1]
    sums = nodes.new_zeros(len(offsets) - 1, nodes.shape[1], dtype=torch.float32)
    sums = sums.index_add(0, members(offsets, len(nodes))[0], nodes.float() * real[:, None])
    return [normalise(segment_max(nodes, offsets)), normalise(sums)]


class SDGraphClassifier(nn.Module):
    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        super().__init__()
        self.design, stem = settings.design(), int(settings.stem_width)
        levels = with_level_above(settings.levels(), stem)
        top, self.drop_path = levels[0][0], float(settings.drop_path)
        if self.design.sparse_graph:
            self.stroke_encoder = StrokeEncoder(POINT_FEATURES, top.sparse_width)
        if self.design.dense_graph:
            self.dense_in = AlongStroke(POINT_FEATURES, stem)
        self.encoders = nn.ModuleList(SDEncoder(above, level, self.design) for above, level in levels)
        self.layers = sum(isinstance(module, NodeUpdate) for module in self.modules())
        pooled = sum(
            level.sparse_width * self.design.sparse_graph + 2 * level.dense_width * self.design.dense_graph
            for _, level in levels[POOLED_LEVELS]
        )
        self.neck = nn.Linear(pooled, 3 * levels[-1][1].dense_width)
        self.head = nn.Linear(self.neck.out_features, classes)
        widen(self)

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        """Packed `points` [points, 2] to the global feature [sketches, width] that `head` classifies."""
        features = point_features(points, layout)
        sparse = self.stroke_encoder(features, layout) if self.design.sparse_graph else points[:0]
        dense = F.silu(self.dense_in(features, layout)) if self.design.dense_graph else points
        depth = StochasticDepth(keys, self.drop_path, self.layers) if self.training and self.drop_path else None
        stack = [Graphs(sparse, dense, sparse[:, :STROKE_COORDINATES], points, layout)]
        for encoder in self.encoders:
            stack.append(encoder(stack[-1], depth)[0])
        pooled = []
        for graphs in stack[1:][POOLED_LEVELS]:
            if self.design.sparse_graph:
                pooled.append(normalise(segment_max(normalise(graphs.sparse), graphs.layout.sketch_offsets)))
            if self.design.dense_graph:
                pooled += _max_and_mean(normalise(graphs.dense), graphs.layout.point_offsets)
        return F.silu(self.neck(torch.cat(pooled, -1)))
