"""The vision encoder, which reads a leaf's context, and the autoregressive decoder of its tokens (section 3.2)."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.layers import zeroed
from sketchdist.models.visketch.layers import Attention, Block, EncoderLayer, PixelNorm, as_image, feed_forward, learned
from sketchdist.models.visketch.quadtree import Quadtree, mosaic
from sketchdist.models.visketch.settings import PATCH, LeafSettings

MARGIN = 2
"""How many patches around a leaf `Surroundings` reads."""


class VisionEncoder(nn.Module):
    """A token for each of a context's 9 D + 1 tiles, after a CLS token. It is never given the class."""

    def __init__(self, settings: LeafSettings, tree: Quadtree) -> None:
        super().__init__()
        width, stem = int(settings.width), int(settings.stem_width)
        layers: list[nn.Module] = []
        for scale in (1, 2, 4):
            layers.append(
                nn.Conv2d(1, stem, 6, 4, 1) if scale == 1 else nn.Conv2d(scale * stem // 2, scale * stem, 2, 2)
            )
            layers += [Block(scale * stem) for _ in range(int(settings.stem_blocks))] or [nn.SiLU()]
        flat = 4 * stem * (settings.leaf // 16) ** 2
        self.stem = nn.Sequential(*layers, PixelNorm(4 * stem), nn.Flatten(), nn.Linear(flat, width))
        # About as large as a tile's embedding, or attention would take long to notice where a tile is.
        self.places, self.slots = (learned(rows, width, spread=0.3) for rows in (tree.count + 2, 9 * tree.depth + 2))
        self.layers = nn.ModuleList(
            EncoderLayer(width, int(settings.heads)) for _ in range(int(settings.encoder_layers))
        )
        self.norm = nn.LayerNorm(width)

    def embed(self, tiles: Tensor) -> Tensor:
        """[batch, tiles, leaf, leaf] -> [batch, tiles, width]."""
        return self.stem(as_image(tiles.flatten(0, 1))).unflatten(0, tiles.shape[:2])

    def forward(self, embedded: Tensor, numbers: Tensor, only_cls: bool = False, gates: Tensor | None = None) -> Tensor:
        """Embedded contexts [leaves, 9 D + 1, width] and their tiles' numbers -> [leaves, 9 D + 2 or 1, width].

        `gates` is [leaves, layers, 2], for stochastic depth.
        """
        tokens = F.pad(embedded + F.embedding(numbers, self.places), (0, 0, 1, 0)) + self.slots
        for number, layer in enumerate(self.layers):
            first = 1 if only_cls and number == len(self.layers) - 1 else None
            tokens = layer(tokens, first, gates=None if gates is None else gates[:, number])
        return self.norm(tokens)


class Surroundings(nn.Module):
    """For each of a leaf's tokens, features of the pixels at and around its patch, also beyond the leaf's edge.

    One token for a whole tile cannot say to a pixel where a line arrives from next door. This can, so lines join.
    """

    def __init__(self, settings: LeafSettings) -> None:
        super().__init__()
        width = int(settings.width)
        self.crop = slice(settings.leaf - MARGIN * PATCH, 2 * settings.leaf + MARGIN * PATCH)
        self.patches = nn.Sequential(nn.Conv2d(2, width // 2, PATCH, PATCH), Block(width // 2))
        self.out = nn.Sequential(PixelNorm(width // 2), nn.Conv2d(width // 2, width, 3), Block(width, 1))

    def forward(self, now: Tensor, unrefined: Tensor) -> Tensor:
        """A leaf's 3 x 3 tiles as they are and as they were, [leaves, 9, leaf, leaf] twice -> [leaves, K, width]."""
        features = self.patches(as_image(*(mosaic(nine, 3)[:, self.crop, self.crop] for nine in (now, unrefined))))
        return self.out(features[..., 1:-1, 1:-1]).flatten(2).transpose(1, 2)


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(width), Attention(width, heads)
        self.cross_norm, self.cross, self.mlp = nn.LayerNorm(width), Attention(width, heads), feed_forward(width)

    def forward(self, tokens: Tensor, context: Tensor, cache: Tensor | None = None) -> Tensor:
        """With a `cache` of keys and values, there is one token, and the cache's last place is filled with its own."""
        normed = self.norm(tokens)
        pairs = self.attention.keys_and_values(normed)
        if cache is not None:
            cache[:, :, :, -1:] = pairs
        tokens = tokens + self.attention(normed, pairs if cache is None else cache, causal=cache is None)
        tokens = tokens + self.cross(self.cross_norm(tokens), context)
        return tokens + self.mlp(tokens)


class Decoder(nn.Module):
    """Predicts a leaf's tokens row by row.

    A token is read and scored partly through its code, so that what is learnt of one holds for those like it. Each
    place is given the codes of its four earlier neighbours, which attention would first have to learn to find.
    """

    earlier: Tensor
    layers: Any

    def __init__(self, settings: LeafSettings) -> None:
        super().__init__()
        width, across, codes = int(settings.width), settings.leaf // PATCH, int(settings.codes)
        self.places, self.previous = learned(across**2, width), learned(codes + 1, width)
        self.neighbours = nn.Linear(4 * settings.code_width, width, bias=False) if settings.local else None
        self.layers = nn.ModuleList(
            DecoderLayer(width, int(settings.heads)) for _ in range(int(settings.decoder_layers))
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, codes)
        self.alike = zeroed(nn.Linear(settings.code_width, width, bias=False))
        # Left, above left, above and above right. Place K stands for any that is outside the leaf.
        grid = F.pad(torch.arange(across**2).view(across, across), (1, 1, 1, 0), value=across**2)
        earlier = torch.stack([grid[1:, :-2], grid[:-1, :-2], grid[:-1, 1:-1], grid[:-1, 2:]], 2).flatten(0, 1)
        self.register_buffer("earlier", earlier, persistent=False)

    def forward(self, tokens: Tensor, hints: Tensor, context: Tensor, codes: Tensor) -> Tensor:
        """The logits [leaves, K, Q] of each of `tokens` [leaves, K], given those before it.

        `hints` [leaves, K or 1, width] are added at each place, and `context` is what the encoder gave.
        """
        earlier = F.pad(tokens, (0, 1), value=len(codes))[:, self.earlier]
        state = self._read(earlier, F.pad(codes, (0, 0, 0, 1))) + hints + self.places
        for layer in self.layers:
            state = layer(state, layer.cross.keys_and_values(context))
        return F.linear(self.norm(state), self._scorer(codes), self.head.bias).float()

    def generate(
        self, hints: Tensor, context: Tensor, codes: Tensor, choose: Callable[[Tensor, int], Tensor]
    ) -> Tensor:
        """[leaves, K]: the tokens that `choose` picks, given each place's logits [leaves, Q] and its number.

        Keys and values are worked out once and kept. No shape or branch depends on a value, and nothing waits for the
        device, so all K steps can be one CUDA graph. It computes in the precision of the decoder's weights.
        """
        hints, context, codes = (tensor.to(self.places.dtype) for tensor in (hints, context, codes))
        leaves, count, scorer = len(hints), len(self.places), self._scorer(codes)
        tokens = torch.full((leaves, count + 1), len(codes), device=hints.device)
        hints, codes = hints + self.places, F.pad(codes, (0, 0, 0, 1))
        contexts = [layer.cross.keys_and_values(context).contiguous() for layer in self.layers]
        caches = [pairs.new_empty(*pairs.shape[:3], count, pairs.shape[4]) for pairs in contexts]
        for place in range(count):
            state = self._read(tokens[:, self.earlier[place : place + 1]], codes) + hints[:, place : place + 1]
            for layer, pairs, cache in zip(self.layers, contexts, caches, strict=True):
                state = layer(state, pairs, cache[:, :, :, : place + 1])
            tokens[:, place] = choose(F.linear(self.norm(state[:, 0]), scorer, self.head.bias).float(), place)
        return tokens[:, :count]

    def _read(self, earlier: Tensor, codes: Tensor) -> Tensor:
        """[leaves, places, 4] -> [leaves, places, width]."""
        state = F.embedding(earlier[..., 0], self.previous)
        return state if self.neighbours is None else state + self.neighbours(F.embedding(earlier, codes).flatten(2))

    def _scorer(self, codes: Tensor) -> Tensor:
        return self.head.weight + self.alike(codes)
