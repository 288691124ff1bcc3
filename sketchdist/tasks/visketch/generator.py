"""Drawing with a trained ViSketch-GPT: fields from stage 1, refined by stage 2, and traced into strokes."""

import copy
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from sketchdist.models.diffusion import Network
from sketchdist.models.visketch.coarse import to_field
from sketchdist.models.visketch.field import enlarged
from sketchdist.models.visketch.refiner import LeafSampler, refine
from sketchdist.models.visketch.settings import CoarseSettings, RefinerSettings
from sketchdist.sketch.skeleton import trace
from sketchdist.sketch.trace import on_canvas
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.drawing import Generator

CPU_BATCH, GPU_BATCH = 64, 512
CPU_LEAVES, GPU_LEAVES = 256, 2048
COARSE_PEN = 1.1
"""In pixels of the low-resolution field, which no line is sharper than. Clipped any finer, lines would have gaps."""
SLACK = 0.004
"""Tracing follows lines this much beyond their edge, as a share of the picture's side, and so bridges small gaps."""


@dataclass(frozen=True, eq=False, repr=False)
class Traced(Sketch):
    bitmap: bytes = b""
    """The grey pixels that the strokes were traced from, compressed."""


class CoarseGenerator(Generator):
    """Stage 1 alone."""

    settings: CoarseSettings
    model: Any

    def margins(self, fields: Tensor, keys: Tensor, labels: Tensor, *, capture: bool) -> Tensor:
        """From stage 1's fields to [sketches, resolution, resolution]: each pixel's distance outside the ink."""
        side, leaf = self.settings.resolution, self.settings.leaf
        smooth = F.interpolate(fields[:, None], (side, side), mode="bicubic")[:, 0]
        return side * (smooth * self.settings.truncation + (self.settings.pen - COARSE_PEN / leaf) / 2)

    def traced(self, margin: np.ndarray, label: str, id: str) -> Sketch:
        side = self.settings.resolution
        strokes = trace(margin, SLACK * side, round(1.5 * self.settings.pen * side))
        grey = (255 * (margin + 0.5).clip(0, 1)).astype(np.uint8)
        return Traced(on_canvas(strokes), label, id, zlib.compress(grey.tobytes(), 1))

    def picture(self, sketch: Sketch) -> Image.Image:
        """The clipped field itself, at the model's resolution."""
        if not isinstance(sketch, Traced):
            return super().picture(sketch)
        return Image.frombytes("L", (self.settings.resolution,) * 2, zlib.decompress(sketch.bitmap))

    @property
    def _batch_size(self) -> int:
        return (GPU_BATCH if self.abilities.gpu else CPU_BATCH) * 128 // self.settings.resolution

    @property
    def _network(self) -> Network:
        return self.model.coarse

    @property
    def _shape(self) -> tuple[int, int]:
        return self.settings.leaf, self.settings.leaf

    def _after_diffusion(self, samples: Tensor, keys: Tensor, labels: Tensor, *, capture: bool) -> Tensor:
        return self.margins(to_field(samples), keys, labels, capture=capture)

    def _sketches(self, drawn: np.ndarray, names: list[tuple[str, str]]) -> Iterator[Sketch]:
        return (self.traced(margin, *name) for margin, name in zip(drawn, names, strict=True))


class RefiningGenerator(CoarseGenerator):
    settings: RefinerSettings

    @torch.no_grad()
    def margins(self, fields: Tensor, keys: Tensor, labels: Tensor, *, capture: bool) -> Tensor:
        settings = self.settings
        if not settings.refine:
            return super().margins(fields, keys, labels, capture=capture)
        start, most = enlarged(fields, settings.resolution), GPU_LEAVES if self.abilities.gpu else CPU_LEAVES
        levels = self.model.tree.levels(start, settings.split)
        sample = self.tuned("leaves", self._leaf_sampler, compile=False, capture=capture)
        refined = refine(
            self.model, _in_few_sizes(sample) if capture else sample, start, levels, labels, keys,
            settings.order == "waves", most,
        )  # fmt: skip
        return refined * (settings.truncation * settings.resolution) + 0 * start  # tokens would hide a NaN in stage 1

    @cached_property
    def _leaf_sampler(self) -> LeafSampler:
        """Autocast would convert the decoder's weights anew for each token, so it has a copy that is converted."""
        decoder = copy.deepcopy(self.model.decoder).bfloat16() if self.bf16 else self.model.decoder
        guidance = self.settings.refine_guidance if len(self.classes) > 1 else 1.0
        return LeafSampler(self.model, decoder, self.settings.temperature, guidance)


def _in_few_sizes(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Pads batches to a power of two by repeating their last row, since each size is a CUDA graph of its own."""

    def call(*tensors: Tensor) -> Tensor:
        count = len(tensors[0])
        rows = torch.arange(max(1 << (count - 1).bit_length(), 4), device=tensors[0].device).clamp(max=count - 1)
        return function(*(tensor[rows] for tensor in tensors))[:count]

    return call
