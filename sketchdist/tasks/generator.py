"""Drawing with a trained generator."""

from collections.abc import Iterator

import numpy as np
import torch

from sketchdist.errors import UserError
from sketchdist.models.diffusion import PROCESSES, Sampler
from sketchdist.models.sdgraph.settings import MOST_GUIDANCE, GeneratorSettings
from sketchdist.sketch.keys import SAMPLING, keys
from sketchdist.sketch.names import find_class
from sketchdist.sketch.trace import from_grids
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.base import padded
from sketchdist.tasks.trained import Trained

CPU_BATCH, GPU_BATCH = 32, 512
MOST_SKETCHES = 10_000_000
WORTH_COMPILING = 1_000_000  # sketches times sampler steps; compiling takes about a minute


class Generator(Trained):
    settings: GeneratorSettings

    def sample(
        self,
        count: int = 1,
        label: str | None = None,
        seed: int = 0,
        *,
        steps: int | None = None,
        guidance: float | None = None,
        batch_size: int | None = None,
        compile: bool | None = None,
    ) -> list[Sketch]:
        """New sketches with coordinates from 0 to 255, of the class `label` or else of each class in turn.

        Sample i of a seed gets the same noise whatever the count or the batch size. `steps` and `guidance` default
        to the model's own settings, and the network is compiled if the count repays it.
        """
        return list(self.draw(self.labels(count, label), seed, steps, guidance, batch_size, compile))

    def labels(self, count: int, label: str | None) -> np.ndarray:
        if not 0 <= count <= MOST_SKETCHES:
            raise UserError(f"The count must be from 0 to {MOST_SKETCHES:,}. For more, use further seeds.")
        if label is None:
            return np.arange(count) % len(self.classes)
        return np.full(count, find_class(label, self.classes))

    def draw(
        self,
        labels: np.ndarray,
        seed: int,
        steps: int | None = None,
        guidance: float | None = None,
        batch_size: int | None = None,
        compile: bool | None = None,
    ) -> Iterator[Sketch]:
        """A sketch for each class number, a batch at a time."""
        settings = self.settings
        steps = settings.sampler_steps if steps is None else steps
        guidance = settings.guidance if guidance is None else guidance
        if not (1 <= steps <= 1000 and 0 <= guidance <= MOST_GUIDANCE and (batch_size is None or batch_size > 0)):
            raise UserError(
                f"steps must be from 1 to 1,000, guidance from 0 to {MOST_GUIDANCE}, and batch_size 1 or more."
            )
        if guidance != 1 and settings.label_dropout == 0:
            raise UserError("This model was trained without label_dropout, so its guidance must be 1.")
        guidance = guidance if len(self.classes) > 1 else 1.0  # with one class there is nothing to be guided towards
        size = batch_size or (GPU_BATCH if self.abilities.gpu else CPU_BATCH)
        compile = len(labels) * steps >= WORTH_COMPILING if compile is None else compile
        capture = self.abilities.graphs and len(labels) >= size
        sampler = Sampler(PROCESSES[settings.process], self.model, guidance, len(self.classes))
        step = self.tuned(guidance, sampler.step, compile=compile, capture=capture)

        def start(at: int) -> torch.Tensor:
            chosen = labels[at : at + size].astype(np.int64)
            batch = (keys(seed, SAMPLING, np.arange(at, at + len(chosen))), chosen)
            batch_keys, batch_labels = (
                padded(a, size if compile or capture else len(a)).to(self.device) for a in batch
            )
            return sampler.run(step, batch_keys, batch_labels, (int(settings.rows), settings.columns, 3), steps)[
                : len(chosen)
            ]

        grids = start(0) if len(labels) else torch.empty(0)
        for at in range(0, len(labels), size):
            finished = grids.cpu().numpy()
            if not np.isfinite(finished).all():
                raise UserError(
                    "The model drew coordinates that are not finite. Lower the guidance, or train it further."
                )
            if at + size < len(labels):
                grids = start(at + size)  # a GPU draws the next batch while this one is traced
            for i, strokes in enumerate(from_grids(finished, padded=settings.layout == "padded"), at):
                yield Sketch(strokes, self.classes[labels[i]], f"{seed}-{i}")
