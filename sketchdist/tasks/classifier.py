"""Naming and embedding sketches with a trained classifier."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from sketchdist.errors import UserError, suggestion
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.shards.loader import prefetch, scoring_batches
from sketchdist.sketch.names import class_key
from sketchdist.sketch.types import Sketch, Sketches
from sketchdist.tasks import packing
from sketchdist.tasks.base import Pass
from sketchdist.tasks.encoder import Encoder, chunks

WORTH_COMPILING = 5_000_000  # sketches; compiling takes about a minute
WORTH_CAPTURING = 4  # batches; recording runs one this many times


class Prediction(NamedTuple):
    label: str
    scores: dict[str, float]
    """The five likeliest classes, best first, with their probabilities."""


class Classifier(Encoder):
    _seen = 0
    """How many sketches it has named or embedded in large calls."""

    def classify(self, sketches: Sketch | Iterable[Sketch]) -> list[Prediction]:
        """A prediction for each sketch, which may be in any coordinates."""
        return [prediction for chunk in chunks(sketches) for prediction in self.predictions(chunk)]

    def embed(self, sketches: Sketch | Iterable[Sketch]) -> np.ndarray:
        """float32 [sketches, width]: the global feature that the classes are scored from."""
        parts = [self._tuned_map("embed", self._features, self._preprocess(chunk)) for chunk in chunks(sketches)]
        return torch.cat([torch.empty(0, self.model.head.in_features), *parts]).numpy()

    def predictions(self, sketches: Sketches, *, preprocessed: bool = False) -> list[Prediction]:
        sketches = sketches if preprocessed else self._preprocess(sketches)
        best = self._tuned_map("classify", self._probabilities, sketches).topk(min(5, len(self.classes)))
        return [
            Prediction(self.classes[labels[0]], {self.classes[i]: p for i, p in zip(labels, values, strict=True)})
            for labels, values in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]

    def score(self, dataset: Dataset, split: str, compile: bool | None = None) -> dict[str, Any]:
        """Top-1, top-5 and per-class scores on one split of a dataset. Classes are matched by name."""
        known = {class_key(name): label for label, name in enumerate(self.classes)}
        for name, count in zip(dataset.classes, dataset.manifest.counts[split], strict=True):
            if count and class_key(name) not in known:
                raise UserError(
                    f"The data has a class {name!r} that the model does not know.{suggestion(name, self.classes)} "
                    "To score only some classes, add classes=[A,B]."
                )
        mapping = [known.get(class_key(name), 0) for name in dataset.classes]
        compile, capture = self._tuning(dataset.manifest.size(split), compile)
        function = partial(packing.class_measures, self.model, self.settings)
        measure = self.tuned("score", function, compile=compile, capture=capture)

        def passes(batches: Iterable[tuple[Sketches, np.ndarray]]) -> Iterator[Pass]:
            for sketches, _ in batches:
                if dataset.manifest.preprocess != self.card.preprocess:
                    sketches = self._preprocess(sketches)
                yield from self._passes(sketches.relabel(mapping, ()), fixed=compile or capture)

        totals = torch.zeros(packing.measures_shape(len(self.classes)), dtype=torch.float64, device=self.device)
        batches = prefetch(scoring_batches(Blocks(dataset, split), None, self._batch_size), 8)
        for batch in prefetch(passes(batches), 4):
            totals += measure(*batch)
        return packing.class_scores(totals, self.classes)

    def _tuning(self, count: int, compile: bool | None = None) -> tuple[bool, bool]:
        """Whether to compile and to capture for this many. A user's or a library's network may not bear capturing."""
        built_in = self.settings.network != self.settings.name and "/" not in self.settings.name
        capture = self.abilities.graphs and built_in and count >= WORTH_CAPTURING * self._batch_size
        return count >= WORTH_COMPILING if compile is None else compile, capture

    def _tuned_map(self, name: str, function: Callable[..., Tensor], sketches: Sketches) -> Tensor:
        """A stream's length is not known, so tuning starts once enough sketches have come to have repaid it."""
        if 2 * len(sketches) < self._batch_size:  # too few to be worth padding to a batch
            return self._map(name, function, sketches)
        self._seen += len(sketches)
        return self._map(name, function, sketches, *self._tuning(self._seen))

    def _probabilities(self, *batch: Tensor) -> Tensor:
        return self.model.head(self._features(*batch)).float().softmax(1)
