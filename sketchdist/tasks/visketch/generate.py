"""Learning to draw: stage 1's diffusion, and stage 2's refinement of what it gives."""

from typing import Any

import torch
from torch import Tensor, nn

from sketchdist.models import diffusion
from sketchdist.models.visketch.coarse import to_field, to_sample
from sketchdist.models.visketch.field import enlarged, shrunk
from sketchdist.models.visketch.refiner import random_leaves, teacher_contexts
from sketchdist.models.visketch.settings import CoarseSettings, RefinerSettings
from sketchdist.ops import noise
from sketchdist.shards.dataset import Dataset
from sketchdist.tasks.card import Card
from sketchdist.tasks.visketch.base import FieldTask
from sketchdist.tasks.visketch.generator import CoarseGenerator, RefiningGenerator

LEAVES = 4
"""How many of each sketch's leaves the refiner learns from in a step."""
LEAF, ORDER = diffusion.FIRST_FREE_STREAM, diffusion.FIRST_FREE_STREAM + 1


class Coarse(FieldTask):
    settings: CoarseSettings

    def losses(self, model: Any, *batch: Tensor) -> Tensor:
        settings, (labels, keys) = self.settings, batch[3:]
        clean = to_sample(shrunk(self.fields(*batch), settings.leaf))
        labels = diffusion.some_hidden(labels, keys, settings.label_dropout, len(self.card.classes))
        errors = diffusion.PROCESSES[settings.process].training_errors(model.coarse, clean, labels, keys)
        return errors.square().mean((1, 2))

    def generator(self, model: nn.Module) -> CoarseGenerator:
        return CoarseGenerator(self.card, self.settings, model)


class Refine(FieldTask):
    VALID_LIMIT = 256
    settings: RefinerSettings

    def __init__(self, card: Card) -> None:
        super().__init__(card)
        self.process = diffusion.PROCESSES[self.settings.process]
        times = self.process.sampling_times(1000)
        signal, sigma = self.process.levels(times)
        self.times = times[sigma / signal <= self.settings.degrade]

    def open(self, dataset: Dataset, device: torch.device) -> None:
        self.times = self.times.to(device)

    def losses(self, model: Any, *batch: Tensor) -> Tensor:
        """Algorithm 1, for a few leaves of each sketch."""
        settings, (labels, keys) = self.settings, batch[3:]
        truth = self.fields(*batch, jitter=model.training)
        start = enlarged(self.degraded(model, shrunk(truth, settings.leaf), labels, keys), settings.resolution)
        levels = model.tree.levels(start, settings.split)
        cells = random_leaves(model.tree, levels, keys, LEAF, LEAVES).flatten()
        in_waves = (noise.uniform(keys, ORDER, (LEAVES,)) < settings.wave_share).long().flatten()
        labels = diffusion.some_hidden(labels, keys, settings.label_dropout, len(self.card.classes))
        truth, start, levels, labels = (each.repeat_interleave(LEAVES, 0) for each in (truth, start, levels, labels))
        seen, targets = teacher_contexts(model.tree, truth, start, levels, cells, in_waves)
        return model(seen, labels, targets).view(-1, LEAVES).mean(1)

    def degraded(self, model: Any, fields: Tensor, labels: Tensor, keys: Tensor) -> Tensor:
        """True low-resolution fields with stage 1's own kind of faults: its estimate of them from a noisy copy."""
        time = self.times[(noise.uniform(keys, diffusion.TIME) * len(self.times)).long().clamp(max=len(self.times) - 1)]
        signal, sigma = self.process.levels(time[:, None, None])
        noisy = signal * to_sample(fields) + sigma * noise.normal(keys, diffusion.EPSILON, tuple(fields.shape[1:]))
        return to_field(self.process.denoise(model.coarse, noisy, time, labels))

    def generator(self, model: nn.Module) -> RefiningGenerator:
        return RefiningGenerator(self.card, self.settings, model)
