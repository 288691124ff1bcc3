"""What every trained generator offers, and the sampling that they share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from sketchdist.errors import UserError
from sketchdist.models.diffusion import PROCESSES, Network, Sampler
from sketchdist.models.settings import MOST_GUIDANCE
from sketchdist.sketch import render
from sketchdist.sketch.keys import SAMPLING, keys
from sketchdist.sketch.names import class_key, find_class
from sketchdist.sketch.types import Sketch, checked
from sketchdist.tasks.trained import Trained

MOST_SKETCHES = 10_000_000
WORTH_COMPILING = 1_000_000  # sketches times sampler steps; compiling takes about a minute
SHEET_ROWS, SHEET_COLUMNS, SHEET_STEPS = 10, 8, 100


class Generator(Trained, ABC):
    """It starts with diffusion. Its settings have `process`, `sampler_steps`, `guidance` and `label_dropout`."""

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

    def complete(
        self,
        sketch: Sketch,
        count: int = 1,
        label: str | None = None,
        seed: int = 0,
        *,
        steps: int | None = None,
        guidance: float | None = None,
    ) -> list[Sketch]:
        """Ways to finish a sketch. Each has its strokes as they are, and then new ones in the same coordinates.

        The class is `label`, or else the sketch's own if the model knows it, or else each in turn.
        """
        sketch = checked(sketch)
        if label is None and class_key(sketch.label) in map(class_key, self.classes):
            label = sketch.label
        return list(self.finish(sketch, self.labels(count, label), seed, steps, guidance))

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
        first: int = 0,
    ) -> Iterator[Sketch]:
        """The seed's samples from number `first` on, one for each class number, a batch at a time."""
        steps, guidance = self._sampler_choice(steps, guidance, batch_size)
        size = batch_size or self._batch_size
        compile = len(labels) * steps >= WORTH_COMPILING if compile is None else compile
        capture = self.abilities.graphs and len(labels) >= size
        denoise = self._denoiser(steps, guidance, size, compile=compile, capture=capture)

        def start(at: int) -> Tensor:
            chosen = labels[at : at + size]
            batch = self._on_device(keys(seed, SAMPLING, first + at + np.arange(len(chosen))), chosen)
            return self._after_diffusion(denoise(*batch), *batch, capture=capture)

        pending = start(0) if len(labels) else torch.empty(0)
        for at in range(0, len(labels), size):
            drawn, numbers = self._fetched(pending), range(at, min(at + size, len(labels)))
            if at + size < len(labels):
                pending = start(at + size)  # a GPU draws the next batch while this one is traced
            yield from self._sketches(drawn, [(self.classes[labels[i]], f"{seed}-{first + i}") for i in numbers])

    def finish(
        self, sketch: Sketch, labels: np.ndarray, seed: int, steps: int | None, guidance: float | None
    ) -> Iterator[Sketch]:
        """A completion for each class number."""
        raise UserError(f"A {self.settings.name} model cannot complete a sketch. An SDGraph generator can.")

    def picture(self, sketch: Sketch) -> Image.Image:
        """One of this model's samples as a bitmap."""
        return render.image(sketch)

    def sheet(self, caption: str) -> Image.Image:
        """A row for each class, of up to ten spread over the list, from the same noise every time."""
        classes = len(self.classes)
        rows = min(classes, SHEET_ROWS) if classes > 1 else 3
        labels = np.repeat(np.arange(rows) * classes // rows, SHEET_COLUMNS)
        sketches = list(self.draw(labels, 0, min(self.settings.sampler_steps, SHEET_STEPS)))
        caption += ", trained on synthetic doodles" * self.card.synthetic
        return render.sheet(sketches, SHEET_COLUMNS, caption=caption)

    @property
    @abstractmethod
    def _batch_size(self) -> int: ...

    @property
    @abstractmethod
    def _network(self) -> Network: ...

    @property
    @abstractmethod
    def _shape(self) -> tuple[int, ...]:
        """Of what diffusion gives for one sketch."""

    def _after_diffusion(self, samples: Tensor, keys: Tensor, labels: Tensor, *, capture: bool) -> Tensor:
        """Any further work on the device."""
        return samples

    @abstractmethod
    def _sketches(self, drawn: np.ndarray, names: list[tuple[str, str]]) -> Iterator[Sketch]:
        """Traces a batch. `names` has each sketch's label and id."""

    def _denoiser(
        self, steps: int, guidance: float, size: int, *, compile: bool, capture: bool
    ) -> Callable[..., Tensor]:
        """From the keys and labels of up to `size` sketches to their samples. `known` is as for `Sampler.holding`."""
        sampler = Sampler(PROCESSES[self.settings.process], self._network, guidance, len(self.classes))
        step = self.tuned(guidance, sampler.step, compile=compile, capture=capture)

        def denoise(keys: Tensor, labels: Tensor, known: Tensor | None = None) -> Tensor:
            spare = (0, size - len(keys) if compile or capture else 0)
            held = step if known is None else sampler.holding(step, known)
            return sampler.run(held, F.pad(keys, spare), F.pad(labels, spare), self._shape, steps)[: len(keys)]

        return denoise

    def _on_device(self, *arrays: np.ndarray) -> list[Tensor]:
        return [torch.from_numpy(array.astype(np.int64)).to(self.device) for array in arrays]

    def _fetched(self, drawn: Tensor) -> np.ndarray:
        values = drawn.cpu().numpy()
        if not np.isfinite(values).all():
            raise UserError("The model drew values that are not finite. Lower the guidance, or train it further.")
        return values

    def _sampler_choice(self, steps: int | None, guidance: float | None, batch_size: int | None) -> tuple[int, float]:
        """The steps and the guidance to use, checked."""
        steps = self.settings.sampler_steps if steps is None else steps
        guidance = self.settings.guidance if guidance is None else guidance
        if not (1 <= steps <= 1000 and 0 <= guidance <= MOST_GUIDANCE and (batch_size is None or batch_size > 0)):
            raise UserError(
                f"steps must be from 1 to 1,000, guidance from 0 to {MOST_GUIDANCE}, and batch_size 1 or more."
            )
        if guidance != 1 and self.settings.label_dropout == 0:
            raise UserError("This model was trained without label_dropout, so its guidance must be 1.")
        return steps, guidance if len(self.classes) > 1 else 1.0  # with one class there is nothing to be guided to
