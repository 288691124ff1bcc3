"""The two graphs, and the layers that update and fuse them (sections III-D to III-F)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layers import zeroed
from sketchdist.models.layouts import Layout
from sketchdist.models.sdgraph.attention import DotAttention, VectorAttention
from sketchdist.models.sdgraph.depth import StochasticDepth
from sketchdist.models.sdgraph.order import StrokeOrder, drawn_beside
from sketchdist.models.sdgraph.settings import POINT_MULTIPLE, Design, Level
from sketchdist.ops.search import nearest

STROKE_COORDINATES = 32
Control = Tensor | StochasticDepth | None
"""What steers the residual branches: a generator's condition, or a classifier's stochastic depth in training."""


class Graphs(NamedTuple):
    """A graph that the design leaves out keeps its first features, which nothing reads."""

    sparse: Tensor  # [strokes..., channels]
    dense: Tensor  # [points..., channels]
    strokes: Tensor  # [strokes..., STROKE_COORDINATES]: the initial embeddings, which place the sparse nodes
    points: Tensor  # [points..., 2 or 3], which place the dense nodes
    layout: Layout


def normalise(features: Tensor) -> Tensor:
    """LayerNorm without parameters. Unlike BatchNorm, it leaves a sketch independent of its batch."""
    return F.layer_norm(features, features.shape[-1:])


def strided(points: Tensor, stride: int) -> Tensor:
    """Each `stride` points side by side, on which a linear layer is a 1-D convolution of that size and stride."""
    return points.unflatten(-2, (-1, stride)).flatten(-2)


class AlongStroke(nn.Module):
    """A 1-D convolution of size 3 along each stroke: the adjacency encoding of Figure 8 (a)."""

    def __init__(self, channels_in: int, channels_out: int) -> None:
        super().__init__()
        self.linear = nn.Linear(3 * channels_in, channels_out)

    def forward(self, points: Tensor, layout: Layout) -> Tensor:
        before, after = layout.beside(points)
        return self.linear(torch.cat([before, points, after], -1))


class StrokeEncoder(nn.Module):
    """Figure 4: convolutions along each stroke on its own, the first of stride 4, then max-pooling."""

    def __init__(self, channels_in: int, width: int) -> None:
        super().__init__()
        self.fine = nn.Linear(POINT_MULTIPLE * channels_in, width)
        self.coarse = AlongStroke(width, width)

    def forward(self, points: Tensor, layout: Layout) -> Tensor:
        """[points..., channels_in] to [strokes..., width]."""
        layout = layout.coarser(POINT_MULTIPLE)
        return layout.pool(self.coarse(F.silu(self.fine(strided(points, POINT_MULTIPLE))), layout))


class NodeUpdate(nn.Module):
    """Attention and then an MLP, each a residual branch. A condition, if any, scales, shifts and gates them."""

    def __init__(self, width: int, coordinate_width: int, design: Design) -> None:
        super().__init__()
        self.attention = (
            VectorAttention(width, coordinate_width) if design.attention == "vector" else DotAttention(width)
        )
        self.mlp = nn.Sequential(nn.Linear(width, 3 * width), nn.SiLU(), nn.Linear(3 * width, width))
        self.modulation = zeroed(nn.Linear(design.condition_width, 6 * width)) if design.condition_width else None

    def forward(self, nodes: Tensor, edges: tuple[Tensor, ...], control: Tensor | None) -> Tensor:
        """`edges` go to the attention.

        Where the design has a condition, `control` is that, [batch, channels], and `nodes` is [batch, nodes, width].
        Otherwise `control` is None, or [nodes, 2] to multiply the two branches by.
        """
        if self.modulation is None:
            first, second = (1, 1) if control is None else control.to(nodes.dtype).split(1, 1)
            nodes = nodes + first * self.attention(normalise(nodes), *edges)
            return nodes + second * self.mlp(normalise(nodes))
        scale1, shift1, gate1, scale2, shift2, gate2 = self.modulation(control)[:, None].chunk(6, -1)
        nodes = nodes.addcmul(1 + gate1, self.attention(shift1.addcmul(normalise(nodes), 1 + scale1), *edges))
        return nodes.addcmul(1 + gate2, self.mlp(shift2.addcmul(normalise(nodes), 1 + scale2)))


class InformationFusion(nn.Module):
    """Figure 10. Strokes are repeated over their points; points are encoded by adjacency and max-pooled per stroke.

    Concatenating two features before a linear layer is the sum of a linear layer on each, which is how it is done here.
    """

    def __init__(self, sparse_width: int, dense_width: int) -> None:
        super().__init__()
        self.adjacency = AlongStroke(dense_width, dense_width)
        self.from_sparse = nn.Linear(sparse_width, dense_width)
        self.to_dense = nn.Linear(dense_width, dense_width)
        self.to_sparse = nn.Linear(dense_width, sparse_width)

    def forward(self, graphs: Graphs) -> Graphs:
        sparse, dense, layout = graphs.sparse, graphs.dense, graphs.layout
        fused = F.silu(self.adjacency(normalise(dense), layout) + layout.spread(self.from_sparse(normalise(sparse))))
        return graphs._replace(sparse=sparse + self.to_sparse(layout.pool(fused)), dense=dense + self.to_dense(fused))


class SDBlock(nn.Module):
    """Fuses the two graphs, then updates the nodes of each: the body of an SDEncoder or SDDecoder (Figure 2)."""

    def __init__(self, level: Level, design: Design) -> None:
        super().__init__()
        self.design = design
        self.fusion = InformationFusion(level.sparse_width, level.dense_width) if design.fusion else None
        self.sparse = nn.ModuleList(
            NodeUpdate(level.sparse_width, STROKE_COORDINATES, design)
            for _ in range(level.sparse_layers if design.sparse_graph else 0)
        )
        self.dense = nn.ModuleList(
            NodeUpdate(level.dense_width, design.point_coordinates, design)
            for _ in range(level.dense_layers if design.dense_graph else 0)
        )
        self.order = StrokeOrder(level.sparse_width) if design.stroke_order and design.sparse_graph else None

    def forward(self, graphs: Graphs, control: Control) -> Graphs:
        sparse, dense, strokes, points, layout = self.fusion(graphs) if self.fusion else graphs
        if self.order:
            sparse = sparse + self.order(normalise(sparse), layout.sketch_offsets)
        if self.sparse:  # a node is its own nearest, so a stroke has itself beside its neighbours
            edges = self._edges(strokes, layout.sketch_offsets, self.design.stroke_neighbours + 1, bool(self.order))
            sparse = _update(self.sparse, sparse, layout.sketch_offsets, edges, control)
        if self.dense:
            edges = self._edges(_untied(points), layout.point_offsets, self.design.point_neighbours, False)
            dense = _update(self.dense, dense, layout.point_offsets, edges, control)
        return Graphs(sparse, dense, strokes, points, layout)

    def _edges(self, coordinates: Tensor, offsets: Tensor, k: int, by_order: bool) -> tuple[Tensor, ...]:
        if self.design.attention == "dot":
            return ()
        coordinates = coordinates.flatten(0, -2)
        return coordinates, drawn_beside(offsets, len(coordinates), k) if by_order else nearest(coordinates, offsets, k)


def _untied(points: Tensor) -> Tensor:
    """Very slightly bent. Even spacing puts neighbours at equal distances, and rounding would choose among them."""
    return points + points.square() / (50 + 30 * torch.arange(points.shape[-1], device=points.device))


def _update(
    layers: nn.ModuleList, nodes: Tensor, offsets: Tensor, edges: tuple[Tensor, ...], control: Control
) -> Tensor:
    count = len(layers)
    each = control.gates(offsets, len(nodes), count) if isinstance(control, StochasticDepth) else [control] * count
    updated = nodes.flatten(1, 2) if nodes.ndim == 4 else nodes  # a grid's points, as one list for each sketch
    for layer, its_control in zip(layers, each, strict=True):
        updated = layer(updated, edges, its_control)
    return updated.view(nodes.shape)
