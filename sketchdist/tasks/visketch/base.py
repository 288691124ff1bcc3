"""What the stages share: sketches reach them as packed strokes, and become fields on the device."""

from dataclasses import replace

import numpy as np
from torch import Tensor, nn

from sketchdist.models import augment, boxes
from sketchdist.models.encoder_settings import EncoderSettings
from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.settings import POINT_MULTIPLE
from sketchdist.models.visketch.field import signed_distances
from sketchdist.sketch.types import Sketches, offsets
from sketchdist.tasks import packing
from sketchdist.tasks.base import Pass, Task
from sketchdist.tasks.card import Card

AS_DRAWN = EncoderSettings.model_construct(name="visketch")
JITTER = 0.3
"""The strength of the distortion that shows the tokenizer and the refiner each line at ever new places in a patch."""
OWN_NOISE = 0x5EED_0000_0000  # keys are changed by this for augmentation, whose streams are numbered as diffusion's


class FieldTask(Task):
    """Scored by its mean loss."""

    VALID_LIMIT = 512

    def passes(self, sketches: Sketches, keys: np.ndarray, size: int, *, fixed: bool, training: bool) -> list[Pass]:
        sketches = _lengthened(boxes.fitted(sketches))
        return packing.passes(self.card, AS_DRAWN, sketches, keys, size, fixed=fixed, training=False)

    def fields(self, *batch: Tensor, jitter: bool = False) -> Tensor:
        """[sketches, resolution, resolution], of a pass without its weights."""
        points, stroke_offsets, sketch_offsets, _, keys = batch
        layout = Packed(stroke_offsets, sketch_offsets, len(points))
        if jitter:
            points = augment.distort(points, layout, keys ^ OWN_NOISE, JITTER, False)
        return signed_distances(points, layout, self.settings)

    def start_from(self, card: Card, weights: dict[str, Tensor]) -> None:
        load_parts(self.model, weights)


def load_parts(model: nn.Module, weights: dict[str, Tensor]) -> None:
    """Fills each of the model's top modules that earlier stages have handed on."""
    for part in {name.partition(".")[0] for name in weights}:
        own = {name.removeprefix(f"{part}."): value for name, value in weights.items() if name.startswith(f"{part}.")}
        model.get_submodule(part).load_state_dict(own)


def _lengthened(sketches: Sketches) -> Sketches:
    """Strokes repeat their last point up to the multiple that packing wants. Stretching them would cut corners."""
    repeats, sizes = np.ones(len(sketches.points), np.int64), np.diff(sketches.stroke_offsets)
    repeats[sketches.stroke_offsets[1:] - 1] += (more := -sizes % POINT_MULTIPLE)
    return replace(sketches, points=sketches.points.repeat(repeats, 0), stroke_offsets=offsets(sizes + more))
