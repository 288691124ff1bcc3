"""Stage 1, pure generation: a class-conditional U-Net that denoises the low-resolution field S'."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from sketchdist.models.layers import zeroed
from sketchdist.models.visketch.layers import Block, EncoderLayer, PixelNorm, learned
from sketchdist.models.visketch.settings import CoarseSettings

MIDDLE, GAIN = 0.6, 1.6  # which put a low-resolution field within -1 to 1, with a mean near 0
FREQUENCIES = 16


def to_sample(fields: Tensor) -> Tensor:
    """What diffusion sees of a field."""
    return (MIDDLE - fields) * GAIN


def to_field(samples: Tensor) -> Tensor:
    return (MIDDLE - samples / GAIN).clamp(max=1)


class Denoiser(nn.Module):
    """Three levels, at a half, a quarter and an eighth of the field's side, with attention at the last."""

    def __init__(self, settings: CoarseSettings, classes: int) -> None:
        super().__init__()
        base, count = int(settings.coarse_width), int(settings.coarse_blocks)
        widths, condition = [base, 2 * base, 3 * base], 4 * base
        self.any_class = classes

        def levels(widths: list[int]) -> nn.ModuleList:
            return nn.ModuleList(nn.ModuleList(Block(w, 3, condition) for _ in range(count)) for w in widths)

        self.label, self.time = nn.Embedding(classes + 1, condition), nn.Linear(2 * FREQUENCIES, condition)
        self.condition = nn.Sequential(nn.SiLU(), nn.Linear(condition, condition), nn.SiLU())
        self.places = nn.ParameterList(learned(w, *[settings.leaf >> n] * 2) for n, w in enumerate(widths, 1))
        self.downs = nn.ModuleList([nn.Conv2d(1, base, 6, 2, 2), *(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))])
        self.down_blocks, self.up_blocks = levels(widths), levels(widths[1::-1])
        self.middle = nn.ModuleList(EncoderLayer(widths[-1], base // 16) for _ in range(count))
        self.ups = nn.ModuleList(nn.ConvTranspose2d(widths[n + 1], widths[n], 2, 2) for n in (1, 0))
        self.out = nn.Sequential(PixelNorm(base), zeroed(nn.Conv2d(base, 4, 3, padding=1)), nn.PixelShuffle(2))

    def forward(self, noisy: Tensor, time: Tensor, labels: Tensor) -> Tensor:
        """[batch, leaf, leaf], [batch] twice -> float32 [batch, leaf, leaf]. Label `any_class` names no class."""
        condition = self._condition(time, labels)
        *skips, image = self._descend(noisy, condition, len(self.downs))
        tokens = image.flatten(2).transpose(1, 2)
        for layer in self.middle:
            tokens = layer(tokens)
        image = tokens.transpose(1, 2).unflatten(2, image.shape[2:])
        for up, blocks in zip(self.ups, self.up_blocks, strict=True):
            image = up(image) + skips.pop()
            for block in blocks.children():
                image = block(image, condition)
        return self.out(image)[:, 0].float()

    def features(self, fields: Tensor) -> list[Tensor]:
        """What the first two levels make of clean fields of no class, for the tokenizer's perceptual term."""
        labels = torch.full((len(fields),), self.any_class, device=fields.device)
        return self._descend(
            to_sample(fields), self._condition(torch.full_like(labels, 0.05, dtype=torch.float32), labels), 2
        )

    def _condition(self, time: Tensor, labels: Tensor) -> Tensor:
        angles = time[:, None] * torch.linspace(0, math.log(100), FREQUENCIES, device=time.device).exp()
        return self.condition(self.time(torch.cat([angles.sin(), angles.cos()], 1)) + self.label(labels))

    def _descend(self, samples: Tensor, condition: Tensor, levels: int) -> list[Tensor]:
        image, found = samples[..., None].permute(0, 3, 1, 2), []
        for level in range(levels):
            image = (self.downs[level](image) + self.places[level]).contiguous(memory_format=torch.channels_last)
            for block in self.down_blocks[level].children():
                image = block(image, condition)
            found.append(image)
        return found


class CoarseModel(nn.Module):
    """Stage 1 as a model of its own, with its weights named as in the whole."""

    def __init__(self, settings: CoarseSettings, classes: int) -> None:
        super().__init__()
        self.coarse = Denoiser(settings, classes)
