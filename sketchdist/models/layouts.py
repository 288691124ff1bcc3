"""How a batch's points, strokes and sketches lie in its tensors.

Layers are written once, against `Layout`. On a `Grid`, stroke features are [batch, rows, C] and point features
[batch, rows, columns, C]. `Packed` has no padding but at its end: they are [strokes, C] and [points, C].
Nothing here waits for the device or has a shape that depends on values, so a GPU can replay it as a graph.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn import functional as F

from sketchdist.ops.pooling import segment_max


class Layout(ABC):
    """Stroke s has the points from `stroke_offsets[s]`, and sketch b the strokes from `sketch_offsets[b]`."""

    stroke_offsets: Tensor
    sketch_offsets: Tensor
    stroke_shape: tuple[int, ...]
    point_shape: tuple[int, ...]

    @property
    def point_offsets(self) -> Tensor:
        """Where each sketch's points start."""
        return self.stroke_offsets[self.sketch_offsets]

    @abstractmethod
    def spread(self, strokes: Tensor) -> Tensor:
        """Each stroke's features at each of its points."""

    @abstractmethod
    def pool(self, points: Tensor) -> Tensor:
        """The maximum over each stroke's points."""

    @abstractmethod
    def beside(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The features of the point before and of the point after each, which are zero past a stroke's ends."""

    @abstractmethod
    def coarser(self, stride: int) -> Layout:
        """With each `stride` points of a stroke as one."""

    @abstractmethod
    def halved(self) -> tuple[Tensor, int]:
        """The sketch offsets, and the room needed, if each sketch keeps half its strokes, rounded up."""

    @abstractmethod
    def keeping(self, strokes: Tensor, sketch_offsets: Tensor) -> Layout:
        """With only these strokes, which are as many as `halved` says."""


class Grid(Layout):
    def __init__(self, batch: int, rows: int, columns: int, device: torch.device) -> None:
        self.batch, self.rows, self.columns, self.device = batch, rows, columns, device
        self.stroke_shape, self.point_shape = (batch, rows), (batch, rows, columns)
        self.stroke_offsets = torch.arange(batch * rows + 1, device=device) * columns
        self.sketch_offsets = torch.arange(batch + 1, device=device) * rows

    def spread(self, strokes: Tensor) -> Tensor:
        return strokes[:, :, None]

    def pool(self, points: Tensor) -> Tensor:
        return points.max(2).values if points.requires_grad else points.amax(2)  # see `segment_max`

    def beside(self, points: Tensor) -> tuple[Tensor, Tensor]:
        padded = F.pad(points, (0, 0, 1, 1))
        return padded[:, :, :-2], padded[:, :, 2:]

    def coarser(self, stride: int) -> Grid:
        return Grid(self.batch, self.rows, self.columns // stride, self.device)

    def halved(self) -> tuple[Tensor, int]:
        rows = (self.rows + 1) // 2
        return torch.arange(self.batch + 1, device=self.device) * rows, self.batch * rows

    def keeping(self, strokes: Tensor, sketch_offsets: Tensor) -> Grid:
        return Grid(self.batch, len(strokes) // self.batch, self.columns, self.device)


class Packed(Layout):
    """Room for `points` points and `len(stroke_offsets) - 1` strokes. Spare strokes have no points."""

    def __init__(self, stroke_offsets: Tensor, sketch_offsets: Tensor, points: int) -> None:
        self.stroke_offsets, self.sketch_offsets = stroke_offsets, sketch_offsets
        self.stroke_shape, self.point_shape = (len(stroke_offsets) - 1,), (points,)
        self.stroke, self.place, self.size = members(stroke_offsets, points)

    def spread(self, strokes: Tensor) -> Tensor:
        return strokes.index_select(0, self.stroke)

    def pool(self, points: Tensor) -> Tensor:
        return segment_max(points, self.stroke_offsets)

    def beside(self, points: Tensor) -> tuple[Tensor, Tensor]:
        padded = F.pad(points, (0, 0, 1, 1))
        return padded[:-2] * (self.place > 0)[:, None], padded[2:] * (self.place < self.size - 1)[:, None]

    def coarser(self, stride: int) -> Packed:
        return Packed(self.stroke_offsets // stride, self.sketch_offsets, self.point_shape[0] // stride)

    def halved(self) -> tuple[Tensor, int]:
        room = min(self.stroke_shape[0], (self.stroke_shape[0] + len(self.sketch_offsets)) // 2)
        return starts((self.sketch_offsets.diff() + 1) // 2), room

    def keeping(self, strokes: Tensor, sketch_offsets: Tensor) -> Packed:
        real = torch.arange(len(strokes), device=strokes.device) < sketch_offsets[-1]
        offsets = starts(self.stroke_offsets.diff()[strokes] * real)
        exact = strokes.is_cpu and not torch.compiler.is_compiling()  # where a shape may depend on values
        most = self.point_shape[0]
        return Packed(offsets, sketch_offsets, min(rounded_room(int(offsets[-1])), most) if exact else most)


def starts(sizes: Tensor) -> Tensor:
    return F.pad(sizes.cumsum(0), (1, 0))


def members(offsets: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """For each of `count` rows: its group, its place in the group, and the group's size.

    Spare rows, past the last offset, are given to the groups in turn, with size 1, so that no group gathers them all.
    """
    rows = torch.arange(count, device=offsets.device)
    real = rows < offsets[-1]
    group = torch.where(real, torch.searchsorted(offsets, rows, right=True) - 1, rows % (len(offsets) - 1))
    return group, (rows - offsets[group]) * real, torch.where(real, offsets.diff()[group], 1)


def rounded_room(rows: int) -> int:
    """A multiple of 16, which any stride divides. Many rows get up to 6% more, so that batches share a few shapes."""
    unit = max(1 << rows.bit_length() >> 5, 16)
    return -(-max(rows, 1) // unit) * unit
