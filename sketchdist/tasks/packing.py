"""Feeding an encoder and scoring its answers, alike in training and in use."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sketchdist.models import augment
from sketchdist.models.encoder_settings import EncoderSettings
from sketchdist.models.layouts import Packed, rounded_room
from sketchdist.models.sdgraph.settings import POINT_MULTIPLE
from sketchdist.sketch import pack
from sketchdist.sketch.erase import erase
from sketchdist.sketch.types import Sketches
from sketchdist.tasks.base import Pass, padded
from sketchdist.tasks.card import Card

MOST_COMPARED = 1000
"""With more classes than this, no count is kept of which is taken for which."""
LEAST_ROUNDED = 1024
"""Passes of this many points are rounded up to a few shapes, since oneDNN writes code for each that it is given."""


def passes(
    card: Card,
    settings: EncoderSettings,
    sketches: Sketches,
    keys: np.ndarray,
    size: int,
    *,
    fixed: bool,
    training: bool,
) -> list[Pass]:
    """Each is (weights, points, stroke offsets, sketch offsets, labels, keys). What overflows makes another pass."""
    sketches = pack.prepare(sketches, POINT_MULTIPLE, settings.stroke_direction)
    if training:
        sketches = erase(sketches, keys, POINT_MULTIPLE, float(settings.stroke_dropout), float(settings.erase))
    # Where shapes may vary, the room only keeps a batch of unusually large sketches within memory.
    room = _room(card, size, slack=1.0 if fixed and settings.name == "sdgraph" else 3.0)
    result: list[Pass] = []
    for start, stop in pack.cuts(sketches, room):
        part = sketches.slice(start, stop)
        needed = pack.Room(len(part), len(part.stroke_offsets) - 1, len(part.points))
        if fixed:  # a sketch too large for the room gets a power of two, so that few shapes are ever compiled
            needed = pack.Room(*(has if n <= has else 1 << n.bit_length() for n, has in zip(needed, room, strict=True)))
        elif settings.name == "sdgraph" and needed.points >= LEAST_ROUNDED:
            needed = pack.Room(needed.sketches, rounded_room(needed.strokes), rounded_room(needed.points))
        result.append(
            (
                padded(np.ones(len(part), np.float32), needed.sketches),
                padded(part.points, needed.points),
                padded(part.stroke_offsets, needed.strokes + 1, part.stroke_offsets[-1]),
                padded(part.sketch_offsets, needed.sketches + 1, part.sketch_offsets[-1]),
                padded(part.labels.astype(np.int64), needed.sketches),
                padded(keys[start:stop], needed.sketches),
            )
        )
    return result


def _room(card: Card, size: int, slack: float) -> pack.Room:
    """Enough for nearly every batch: a sketch's size varies by about 70% of the mean, and erasing splits strokes."""
    margin = slack * size * (1 + 2.5 * 0.7 / math.sqrt(size))
    whole = card.preprocess.spacing and card.preprocess.multiple % POINT_MULTIPLE == 0
    points = card.mean_points + (0 if whole else POINT_MULTIPLE / 2 * card.mean_strokes)
    return pack.Room(
        size, 64 * math.ceil(margin * (card.mean_strokes + 0.5) / 64), 256 * math.ceil(margin * points / 256)
    )


def augmented(settings: EncoderSettings, points: Tensor, layout: Packed, keys: Tensor, flip: bool) -> Tensor:
    if not settings.augment:
        return points
    points = augment.distort(points, layout, keys, float(settings.augment), flip)
    return points if settings.sees_direction else augment.reverse_strokes(points, layout, keys)


def encode(model: Any, settings: EncoderSettings, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
    return model(points if settings.point_adjacency else augment.shuffle_points(points, layout, keys), layout, keys)


def features(model: Any, settings: EncoderSettings, *batch: Tensor) -> Tensor:
    """Of a pass without its weights. Nothing is random: a sketch gets the same answer wherever it comes."""
    points, stroke_offsets, sketch_offsets, _, keys = batch
    return encode(model, settings, points, Packed(stroke_offsets, sketch_offsets, len(points)), torch.zeros_like(keys))


def measures_shape(classes: int) -> tuple[int, int]:
    return classes, 4 + classes * (classes <= MOST_COMPARED)


def class_measures(model: Any, settings: EncoderSettings, weights: Tensor, *batch: Tensor) -> Tensor:
    """For each class: its sketches, those ranked first and in the first five, their loss, and each wrong answer."""
    logits, labels = model.head(features(model, settings, *batch)).float(), batch[3]
    ranked, shape = logits.topk(min(5, logits.shape[1])).indices, measures_shape(logits.shape[1])
    right = ranked == labels[:, None]
    wrong = (ranked[:, :1] == torch.arange(shape[1] - 4, device=ranked.device)) & ~right[:, :1]
    columns = [torch.ones_like(weights), right[:, 0], right.any(1), F.cross_entropy(logits, labels, reduction="none")]
    rows = torch.cat([torch.stack(columns, 1), wrong], 1)
    return logits.new_zeros(shape).index_add(0, labels, rows * weights[:, None])


def class_scores(totals: Tensor, classes: list[str]) -> dict[str, Any]:
    def summary(count: float, top1: float, top5: float, loss: float) -> dict[str, Any]:
        return {"top1": top1 / count, "top5": top5 / count, "loss": loss / count, "sketches": int(count)}

    def mistake(counts: list[float]) -> dict[str, Any]:
        most = max(counts, default=0)
        return {"mistaken_for": classes[counts.index(most)], "mistaken": int(most)} if most else {}

    rows = zip(classes, totals.tolist(), strict=True)
    per_class = {name: summary(*row[:4]) | mistake(row[4:]) for name, row in rows if row[0]}
    return summary(*totals[:, :4].sum(0).tolist()) | {"per_class": per_class}
