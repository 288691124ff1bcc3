"""Learning to draw, by diffusion over a grid of strokes."""

import numpy as np
import torch
from torch import Tensor, nn

from sketchdist.models import diffusion
from sketchdist.models.sdgraph.settings import GeneratorSettings
from sketchdist.sketch.grid import to_grids
from sketchdist.sketch.types import Sketches
from sketchdist.tasks.base import Pass, Task, padded
from sketchdist.tasks.generator import GridGenerator


class Generate(Task):
    VALID_LIMIT = 1024
    settings: GeneratorSettings

    def passes(self, sketches: Sketches, keys: np.ndarray, size: int, *, fixed: bool, training: bool) -> list[Pass]:
        settings = self.settings
        grids = to_grids(
            sketches, int(settings.rows), settings.columns, settings.spacing, padded=settings.layout == "padded"
        )
        arrays = (np.ones(len(grids), np.float32), grids, sketches.labels.astype(np.int64), keys)
        return [
            tuple(padded(array[at : at + size], size if fixed else min(size, len(grids) - at)) for array in arrays)
            for at in range(0, len(grids), size)
        ]

    def losses(self, model: nn.Module, *batch: Tensor) -> Tensor:
        grids, labels, keys = batch
        settings = self.settings
        place, flag = settings.scales()
        clean = torch.cat([grids[..., :2] * place, grids[..., 2:] * flag], -1)
        labels = diffusion.some_hidden(labels, keys, settings.label_dropout, len(self.card.classes))
        errors = diffusion.PROCESSES[settings.process].training_errors(model, clean, labels, keys)
        # Any fixed weighting of the errors has the same best answer, so this changes only what is learnt first.
        steps = errors[:, :, 2:, :2] - errors[:, :, :-2, :2]
        return errors.square().mean((1, 2, 3)) + settings.shape_weight * steps.square().mean((1, 2, 3))

    def generator(self, model: nn.Module) -> GridGenerator:
        return GridGenerator(self.card, self.settings, model)
