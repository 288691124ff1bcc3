"""The layers that ViSketch-GPT's networks share. None keeps statistics of a batch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layers import zeroed
from sketchdist.ops.dot_attention import attend


def as_image(*fields: Tensor) -> Tensor:
    """[batch, side, side] each -> [batch, channels, side, side], channels last, with blank paper as 0."""
    return (1 - torch.stack(fields, 3)).permute(0, 3, 1, 2)


def learned(*shape: int, spread: float = 0.02) -> nn.Parameter:
    return nn.Parameter(spread * torch.randn(shape))


class PixelNorm(nn.LayerNorm):
    """Over the channels of each pixel of [batch, channels, height, width]."""

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(image.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A residual block on images. With `condition_width`, a vector for each image scales and shifts its middle."""

    def __init__(self, width: int, kernel: int = 3, condition_width: int = 0) -> None:
        super().__init__()
        self.norm, self.mix = PixelNorm(width), nn.Conv2d(width, width, kernel, padding=kernel // 2)
        self.steer = zeroed(nn.Linear(condition_width, 2 * width)) if condition_width else None
        self.out = nn.Conv2d(width, width, 1)

    def forward(self, image: Tensor, condition: Tensor | None = None) -> Tensor:
        inner = self.mix(self.norm(image))
        if self.steer is not None:
            scale, shift = self.steer(condition)[..., None, None].chunk(2, 1)
            inner = torch.addcmul(shift, inner, 1 + scale)
        return image + self.out(F.silu(inner))


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.pair, self.out = (nn.Linear(width, n * width, bias=False) for n in (1, 2, 1))

    def keys_and_values(self, tokens: Tensor) -> Tensor:
        """[batch, tokens, width] -> [2, batch, heads, tokens, width / heads]."""
        return self.pair(tokens).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)

    def forward(self, tokens: Tensor, pairs: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        queries = self.query(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2)
        keys, values = pairs.unbind()
        mixed = attend(queries, keys, values, mask, causal)
        return self.out(mixed.transpose(1, 2).flatten(2))


def feed_forward(width: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))


class EncoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.attention, self.mlp = nn.LayerNorm(width), Attention(width, heads), feed_forward(width)

    def forward(
        self, tokens: Tensor, first: int | None = None, mask: Tensor | None = None, gates: Tensor | None = None
    ) -> Tensor:
        """[batch, tokens, width]. Only the `first` tokens are updated and returned, if that is given.

        `mask` is [batch, 1, 1, tokens], true for those that may be seen, and `gates` [batch, 2] scales the branches.
        """

        def gated(branch: Tensor, number: int) -> Tensor:
            return branch if gates is None else branch * gates[:, number, None, None]

        normed = self.norm(tokens)
        seen = self.attention(normed[:, :first], self.attention.keys_and_values(normed), mask)
        tokens = tokens[:, :first] + gated(seen, 0)
        return tokens + gated(self.mlp(tokens), 1)
