"""An approximation of Table III's SketchTransformer: the encoder of Ribeiro et al.'s Sketchformer, on stroke-5 rows.

The work that the table cites matches raster sketches with photos, and the paper does not say how it was given vectors.
"""

import torch
from torch import Tensor, nn

from sketchdist.models.baselines.graph import GraphAttention, complete
from sketchdist.models.baselines.sequence import sequences
from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.ops.linear import widen


class EncoderLayer(nn.Module):
    """g = Norm(h + Attention(h)), and then h' = Norm(g + MLP(g))."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = GraphAttention(width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width))
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, steps: Tensor, graph: Tensor) -> Tensor:
        steps = self.first_norm(steps + self.attention(steps, graph))
        return self.second_norm(steps + self.mlp(steps))


class SketchTransformer(nn.Module):
    """The feature is sum_i a_i h_i, with a = softmax(v tanh(W h + b)) over the sketch's points."""

    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        super().__init__()
        self.settings, width = settings, int(settings.width)
        self.embedding = nn.Linear(5, width)
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(int(settings.layers)))
        self.importance = nn.Sequential(nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1, bias=False))
        self.head = nn.Linear(width, classes)
        widen(self)

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        batch = sequences(points, layout, keys, self.settings)
        steps, graph = self.embedding(batch.stroke5()), complete(batch)
        steps = steps + _sinusoids(steps.shape[1], steps.shape[2], steps.device)
        for layer in self.layers:
            steps = layer(steps, graph)
        weights = self.importance(steps).float().masked_fill(~batch.real[..., None], -1e9).softmax(1)
        return (weights * steps).sum(1)


def _sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    rates = 10_000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
