"""The SDGraph denoiser (Figures 2 and 12)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layers import zeroed
from sketchdist.models.layouts import Grid
from sketchdist.models.sdgraph.graphs import STROKE_COORDINATES, Graphs, StrokeEncoder, normalise
from sketchdist.models.sdgraph.levels import SDDecoder, SDEncoder, with_level_above
from sketchdist.models.sdgraph.settings import GeneratorSettings
from sketchdist.ops.linear import widen


class Condition(nn.Module):
    """A sinusoidal embedding of the time, plus one of the class. Class number `classes` stands for any class."""

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.label = nn.Embedding(classes + 1, width)

    def forward(self, time: Tensor, labels: Tensor) -> Tensor:
        half = self.label.embedding_dim // 2
        angles = 1000 * time[:, None] * torch.exp(-math.log(10_000) / half * torch.arange(half, device=time.device))
        return F.silu(self.time(torch.cat([angles.sin(), angles.cos()], -1)) + self.label(labels))


class Slots(nn.Module):
    """Where rows are sorted and hold whole strokes, lets a sparse node know its row, and see and set all its points."""

    def __init__(self, rows: int, columns: int, width: int) -> None:
        super().__init__()
        self.row = nn.Parameter(torch.randn(rows, width) * 0.3)
        self.reader = nn.Linear(3 * columns, width)
        self.writer = zeroed(nn.Linear(width, 3 * columns))

    def read(self, grids: Tensor) -> Tensor:
        features = self.reader(grids.flatten(2))
        return features + self.row.to(features.dtype)

    def write(self, sparse: Tensor) -> Tensor:
        return self.writer(sparse).unflatten(2, (-1, 3))


class SDGraphUNet(nn.Module):
    def __init__(self, settings: GeneratorSettings, classes: int) -> None:
        super().__init__()
        design, stem = settings.design(), int(settings.stem_width)
        levels = with_level_above(settings.levels(), stem)
        width, bottom = levels[0][0].sparse_width, levels[-1][1]
        self.condition = Condition(classes, design.condition_width)
        self.stroke_encoder = StrokeEncoder(3, STROKE_COORDINATES)
        self.sparse_in = nn.Linear(STROKE_COORDINATES, width)
        self.sparse_condition = nn.Linear(design.condition_width, width)
        self.dense_in = nn.Linear(3, stem)
        self.column = nn.Parameter(torch.randn(settings.columns, stem) * 0.2)
        self.encoders = nn.ModuleList(SDEncoder(above, level, design) for above, level in levels)
        self.overall = nn.Sequential(
            nn.Linear(bottom.sparse_width + bottom.dense_width, design.condition_width),
            nn.SiLU(),
            nn.Linear(design.condition_width, bottom.sparse_width),
        )
        self.decoders = nn.ModuleList(SDDecoder(above, level, design) for above, level in reversed(levels))
        self.sparse_out = nn.Linear(width, stem)
        self.out = zeroed(nn.Linear(stem, 3))
        self.slots = Slots(int(settings.rows), settings.columns, width) if settings.layout == "stretched" else None
        widen(self)

    def forward(self, grids: Tensor, time: Tensor, labels: Tensor) -> Tensor:
        """Noisy `grids` [batch, rows, columns, 3], `time` [batch] from 0 to 1 and `labels` [batch], to a like grid."""
        layout = Grid(grids.shape[0], grids.shape[1], grids.shape[2], grids.device)
        condition = self.condition(time, labels)
        strokes, dense = self.stroke_encoder(grids, layout), self.dense_in(grids)
        sparse = self.sparse_in(strokes) + self.sparse_condition(condition)[:, None]
        if self.slots:
            sparse = sparse + self.slots.read(grids)
        graphs = Graphs(sparse, dense + self.column.to(dense.dtype), strokes, grids, layout)

        skips = []
        for encoder in self.encoders:
            all_points = graphs
            graphs, all_strokes = encoder(graphs, condition)
            skips.append((all_strokes, all_points))
        pooled = torch.cat([graphs.sparse.max(1).values, graphs.dense.flatten(1, 2).max(1).values], -1)
        graphs = graphs._replace(sparse=graphs.sparse + self.overall(normalise(pooled))[:, None])
        for decoder in self.decoders:
            graphs = decoder(graphs, condition, *skips.pop())

        sparse = normalise(graphs.sparse)
        result = self.out(F.silu(graphs.dense + layout.spread(self.sparse_out(sparse)))).float()
        return result + self.slots.write(sparse) if self.slots else result
