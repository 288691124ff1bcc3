"""What the graph baselines share, as in the code of Xu, Joshi and Bresson's multi-graph transformer.

A graph is bool [sketches, length, length]. Every node is its own neighbour, and padding has no other.
"""

import torch
from torch import Tensor, nn

from sketchdist.models.baselines.sequence import PointEmbedding, Sequences, sequences
from sketchdist.models.layers import SelfAttention
from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.ops.linear import widen

HEADS = 8


def along_strokes(batch: Sequences, hops: int) -> Tensor:
    """A^{K-hop}: points of one stroke that are at most `hops` apart."""
    return _among_real(batch, _same_stroke(batch) & (_apart(batch) <= hops))


def across_strokes(batch: Sequences) -> Tensor:
    """A^{global}: each stroke's last point and the next one's first, and the sketch's last point and its first."""
    jumps = (_apart(batch) == 1) & ~_same_stroke(batch)
    return _among_real(batch, jumps | (_apart(batch) == batch.real.sum(1)[:, None, None] - 1))


def complete(batch: Sequences) -> Tensor:
    return _among_real(batch, _apart(batch) > 0)


def _apart(batch: Sequences) -> Tensor:
    place = torch.arange(batch.stroke.shape[1], device=batch.stroke.device)
    return (place[:, None] - place).abs()


def _same_stroke(batch: Sequences) -> Tensor:
    return batch.stroke[:, :, None] == batch.stroke[:, None]


def _among_real(batch: Sequences, edges: Tensor) -> Tensor:
    return (edges & batch.real[:, :, None] & batch.real[:, None]) | (_apart(batch) == 0)


class GraphAttention(SelfAttention):
    def __init__(self, width: int) -> None:
        super().__init__(width, HEADS, bias=False)


class GraphNetwork(nn.Module):
    """A node is its three embeddings side by side. After the layers, the nodes are summed and pass through an MLP."""

    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        super().__init__()
        self.settings, width = settings, int(settings.width)
        self.embedding = PointEmbedding(width, settings.sequence_length)
        self.layers = nn.ModuleList(self.layer(3 * width) for _ in range(int(settings.layers)))
        hidden = 4 * width
        self.neck = nn.Sequential(nn.Linear(3 * width, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.head = nn.Linear(hidden, classes)
        widen(self)

    def layer(self, width: int) -> nn.Module:
        """A module that takes nodes and each of `graphs`, and gives new nodes."""
        raise NotImplementedError

    def graphs(self, batch: Sequences) -> list[Tensor]:
        return [along_strokes(batch, 2) | across_strokes(batch)]

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        batch = sequences(points, layout, keys, self.settings)
        nodes, graphs = torch.cat(self.embedding(batch), -1), self.graphs(batch)
        for layer in self.layers:
            nodes = layer(nodes, *graphs)
        return self.neck((nodes * batch.real[..., None]).sum(1) / nodes.shape[1] ** 0.5)
