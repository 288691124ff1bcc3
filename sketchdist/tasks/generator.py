"""Drawing with a trained SDGraph generator."""

from collections.abc import Iterator

import numpy as np
import torch

from sketchdist.errors import UserError
from sketchdist.models.diffusion import Network
from sketchdist.models.sdgraph.settings import GeneratorSettings
from sketchdist.sketch.keys import SAMPLING, keys
from sketchdist.sketch.trace import from_grids, inked, on_canvas
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.drawing import Generator

CPU_BATCH, GPU_BATCH = 32, 512
CANDIDATES = 8
"""Whole sketches that are drawn for each completion, of which the likeliest is drawn again around the given strokes."""
FREE_ROWS = 2
"""That a completion leaves to the model, however many strokes it is given."""


class GridGenerator(Generator):
    settings: GeneratorSettings

    def finish(
        self, sketch: Sketch, labels: np.ndarray, seed: int, steps: int | None, guidance: float | None
    ) -> Iterator[Sketch]:
        """The model works at one size and with its rows in order, and an unfinished sketch tells neither.

        So its strokes are matched with those of whole samples. The best match is then drawn again from the same noise,
        with the given strokes held in the rows that they matched.
        """
        from sketchdist.sketch.align import Unfinished

        settings, size = self.settings, self._batch_size
        room = int(settings.rows) - FREE_ROWS
        if room < 1:
            raise UserError(f"A model of {settings.rows} rows has no room to complete a sketch.")
        given = Unfinished(sketch, room, settings.columns, settings.spacing, padded=settings.layout == "padded")
        denoise = self._denoiser(*self._sampler_choice(steps, guidance, None), size, compile=False, capture=False)
        for at in range(0, len(labels), size // CANDIDATES):
            chosen = labels[at : at + size // CANDIDATES]
            tried = keys(seed, SAMPLING, at + np.arange(len(chosen))[:, None], np.arange(CANDIDATES)).ravel()
            grids = self._fetched(denoise(*self._on_device(tried, chosen.repeat(CANDIDATES)))) / self._scales
            fits = list(map(given.fit, grids, self._ink(grids)))
            best = np.reshape([fit.cost for fit in fits], (-1, CANDIDATES)).argmin(1) + range(0, len(fits), CANDIDATES)
            fits, known = [fits[i] for i in best], np.full((len(chosen), *self._shape), np.nan, np.float32)
            for grid, fit in zip(known, fits, strict=True):
                grid[fit.places] = fit.rows * self._scales
            drawn = denoise(*self._on_device(tried[best], chosen), torch.from_numpy(known).to(self.device))
            grids = self._fetched(drawn) / self._scales
            grids[~np.isnan(known)] = -np.inf  # what is left is the new ink, of which there is always some
            for i, (fit, new) in enumerate(zip(fits, self._strokes(grids), strict=True)):
                strokes = [*sketch.strokes, *((stroke - fit.shift) / fit.scale for stroke in new)]
                yield Sketch(strokes, self.classes[chosen[i]], f"{seed}-{at + i}")

    @property
    def _batch_size(self) -> int:
        return GPU_BATCH if self.abilities.gpu else CPU_BATCH

    @property
    def _network(self) -> Network:
        return self.model

    @property
    def _shape(self) -> tuple[int, int, int]:
        return int(self.settings.rows), self.settings.columns, 3

    @property
    def _scales(self) -> np.ndarray:
        return np.array(self.settings.scales(), np.float32)[[0, 0, 1]]

    def _sketches(self, drawn: np.ndarray, names: list[tuple[str, str]]) -> Iterator[Sketch]:
        for strokes, name in zip(self._strokes(drawn / self._scales), names, strict=True):
            yield Sketch(on_canvas(strokes), *name)

    def _ink(self, grids: np.ndarray) -> np.ndarray:
        return inked(grids, padded=self.settings.layout == "padded")

    def _strokes(self, grids: np.ndarray) -> list[list[np.ndarray]]:
        """Of grids as `to_grids` makes them."""
        return from_grids(grids, self._ink(grids), self.settings.spacing * (self.settings.columns - 1))
