"""What trained models that read packed sketches share."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sketchdist.models.encoder_settings import EncoderSettings
from sketchdist.sketch.preprocess import preprocess
from sketchdist.sketch.types import Sketch, Sketches, checked
from sketchdist.tasks import packing
from sketchdist.tasks.base import Pass
from sketchdist.tasks.trained import Trained

CPU_BATCH, GPU_BATCH = 64, 2048
NO_FILTERS = {"outlier_distance": None, "min_stroke_points": 1, "min_stroke_length": 0.0}


class Encoder(Trained):
    settings: EncoderSettings
    model: Any

    @property
    def _batch_size(self) -> int:
        return GPU_BATCH if self.abilities.gpu else CPU_BATCH

    def _features(self, *batch: Tensor) -> Tensor:
        return packing.features(self.model, self.settings, *batch).float()

    def _map(
        self,
        name: str,
        function: Callable[..., Tensor],
        sketches: Sketches,
        compile: bool = False,
        capture: bool = False,
    ) -> Tensor:
        """`function`'s row for each sketch."""
        run = self.tuned(name, function, compile=compile, capture=capture)
        passes = self._passes(sketches, fixed=compile or capture)
        # A replay overwrites the last one's results, so each is copied.
        return torch.cat([run(*batch)[: int(weights.sum())].clone() for weights, *batch in passes]).cpu()

    def _passes(self, sketches: Sketches, *, fixed: bool) -> list[Pass]:
        keys = np.zeros(len(sketches), np.int64)
        return packing.passes(self.card, self.settings, sketches, keys, self._batch_size, fixed=fixed, training=False)

    def _preprocess(self, sketches: Sketches) -> Sketches:
        """As in training, except that a sketch that would lose every stroke to the filters keeps them all."""
        settings = self.card.preprocess
        result = preprocess(sketches, settings).sketches
        emptied = np.diff(result.sketch_offsets) == 0
        if not emptied.any():
            return result
        both = Sketches.concat([result, preprocess(sketches, settings.model_copy(update=NO_FILTERS)).sketches])
        return both.take(np.arange(len(result)) + len(result) * emptied)


def chunks(sketches: Sketch | Iterable[Sketch]) -> Iterator[Sketches]:
    stream = iter([sketches] if isinstance(sketches, Sketch) else sketches)
    while chunk := list(itertools.islice(stream, 4096)):
        yield Sketches.of([checked(sketch) for sketch in chunk])
