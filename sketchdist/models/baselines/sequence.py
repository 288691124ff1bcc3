"""A packed batch as one sequence of points for each sketch, which is how every vector baseline reads it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models import augment
from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.ops import noise

ORDER, DIRECTION = 32, 33  # streams of noise
OFFSET_SCALE = 4.0
"""Brings the step from one point to the next to about unit size."""


class Sequences(NamedTuple):
    points: Tensor  # [sketches, length, 2], zero past a sketch's end
    stroke: Tensor  # [sketches, length]: a number that the points of a stroke share, and -1 past the end

    @property
    def real(self) -> Tensor:
        return self.stroke >= 0

    def pen(self) -> Tensor:
        """[sketches, length, 3], one-hot: the stroke goes on after this point, it ends here, or the sketch is over."""
        goes_on = self.stroke == F.pad(self.stroke[:, 1:], (0, 1), value=-1)
        return torch.stack([self.real & goes_on, self.real & ~goes_on, ~self.real], -1).float()

    def stroke5(self) -> Tensor:
        """[sketches, length, 5]: the step from the point before, or from the centre, and the pen's state."""
        steps = self.points - F.pad(self.points[:, :-1], (0, 0, 1, 0))
        return torch.cat([OFFSET_SCALE * steps * self.real[..., None], self.pen()], -1)


def sequences(points: Tensor, layout: Packed, keys: Tensor, settings: ClassifierSettings) -> Sequences:
    """A sketch of more than `sequence_length` points is thinned evenly, so that it keeps its last strokes too."""
    length, stroke = settings.sequence_length, layout.stroke
    first, sizes = layout.point_offsets[:-1], layout.point_offsets.diff()[:, None]
    if settings.shuffle != "none":
        # Out of training every key is 0. With its first point mixed in, each sketch is still shuffled its own way.
        bits = (points[first.clamp(max=len(points) - 1)] * 2**20).long()
        keys = keys ^ (noise.uniform(bits[:, 0] + (bits[:, 1] << 32), DIRECTION) * 2**23).long()
    if settings.shuffle == "directions":
        points = augment.reverse_strokes(points, layout, keys)
    elif settings.shuffle == "strokes":
        order = _strokes_shuffled(layout, keys)
        points, stroke = points[order], stroke[order]
    place = torch.arange(length, device=points.device)
    rows = first[:, None] + torch.where(sizes > length, place * (sizes - 1) // (length - 1), place)
    rows, real = rows.clamp(max=len(points) - 1), place < sizes
    return Sequences(points[rows] * real[..., None], torch.where(real, stroke[rows], -1))


def _strokes_shuffled(layout: Packed, keys: Tensor) -> Tensor:
    """The rows of the points, with each sketch's strokes in a random order. Spare rows stay last."""
    sketch, stroke_keys = augment.keys_of_strokes(layout, keys)
    lots = sketch * 2**24 + (noise.uniform(stroke_keys, ORDER) * 2**24).long()
    spare = torch.arange(layout.point_shape[0], device=keys.device) >= layout.stroke_offsets[-1]
    return lots[layout.stroke].masked_fill(spare, len(keys) * 2**24).argsort(stable=True)


class PointEmbedding(nn.Module):
    """Xu et al.'s input layer: an embedding each of a point's coordinates, its pen state and its place in time."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.coordinates = nn.Parameter(2 * torch.randn(2, width))
        self.pen = nn.Parameter(torch.randn(3, width) / 2)
        self.time = nn.Parameter(torch.randn(length, width) / 10)

    def forward(self, batch: Sequences) -> tuple[Tensor, ...]:
        """Three of [sketches, length, width]."""
        return torch.broadcast_tensors(batch.points @ self.coordinates, batch.pen() @ self.pen, self.time)
