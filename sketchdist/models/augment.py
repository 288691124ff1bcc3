"""Random changes to a packed batch, made on its device from each sketch's key."""

import math

import torch
from torch import Tensor

from sketchdist.models.layouts import Packed, members
from sketchdist.ops import noise

SKETCH, STROKE, SHUFFLE, DROPOUT = range(4)  # streams of noise


def distort(points: Tensor, layout: Packed, keys: Tensor, strength: float, flip: bool) -> Tensor:
    """Turns, shears, stretches, moves, gently bends and perhaps mirrors each sketch, and nudges each stroke."""
    sketch, stroke_keys = keys_of_strokes(layout, keys)
    draws = (2 * noise.uniform(keys, SKETCH, (16,)) - 1)[sketch][layout.stroke].unbind(-1)
    side, turn, shear, wide, tall, right, down, bend_x, bend_y = (strength * draw for draw in draws[:9])
    x, y = (points + layout.spread(0.015 * strength * noise.normal(stroke_keys, STROKE, (2,)))).unbind(-1)
    x, y = (
        x + 0.06 * bend_x * torch.sin(2.5 * (draws[9] * x + draws[10] * y) + math.pi * draws[11]),
        y + 0.06 * bend_y * torch.sin(2.5 * (draws[12] * x + draws[13] * y) + math.pi * draws[14]),
    )
    x, y = torch.where((side < 0) & flip, -x, x) * (0.12 * wide).exp() + 0.1 * shear * y, y * (0.12 * tall).exp()
    cos, sin = (0.15 * turn).cos(), (0.15 * turn).sin()
    return torch.stack([cos * x - sin * y + 0.05 * right, sin * x + cos * y + 0.05 * down], -1)


def reverse_strokes(points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
    """Reverses half the strokes."""
    chosen = noise.uniform(keys_of_strokes(layout, keys)[1], STROKE, (3,))[:, 2] < 0.5
    rows = torch.arange(len(points), device=points.device)
    return points[rows + (layout.size - 1 - 2 * layout.place) * chosen[layout.stroke]]


def shuffle_points(points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
    """Puts each stroke's points in a random order."""
    lots = noise.uniform(keys_of_strokes(layout, keys)[1][layout.stroke] ^ (layout.place << 16), SHUFFLE)
    first = torch.arange(len(points), device=points.device) - layout.place
    return points[(first * 2**24 + (lots * 2**24).long()).argsort(stable=True)]


def drop(features: Tensor, keys: Tensor, chance: float) -> Tensor:
    """Dropout of `features` [sketches, ...]."""
    if not chance:
        return features
    return features * (noise.uniform(keys, DROPOUT, tuple(features.shape[1:])) >= chance) / (1 - chance)


def keys_of_strokes(layout: Packed, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each stroke's sketch, and a key of its own."""
    sketch, place, _ = members(layout.sketch_offsets, layout.stroke_shape[0])
    return sketch, keys[sketch] ^ ((place + 1) << 32)
