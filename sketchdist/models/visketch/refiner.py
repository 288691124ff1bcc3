"""Stage 2, generative refinement: Algorithms 1 and 2, for many leaves at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from sketchdist.models.visketch.coarse import Denoiser
from sketchdist.models.visketch.layers import learned
from sketchdist.models.visketch.quadtree import Quadtree
from sketchdist.models.visketch.settings import LeafSettings, RefinerSettings
from sketchdist.models.visketch.tokenizer import Tokenizer
from sketchdist.models.visketch.transformer import Decoder, Surroundings, VisionEncoder
from sketchdist.ops import noise
from sketchdist.ops.linear import widen

FIRST_STREAM = 2**16  # of the noise that picks tokens, one for each cell; stage 1's sampler stays below it
ANY_LENGTH = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""All but cuDNN's attention, which would be planned anew for each length of the cache."""


class Contexts(NamedTuple):
    """All that the refiner is shown of some leaves, besides their class."""

    tiles: Tensor
    """[leaves, 9 D + 1, leaf, leaf]: N(l), in the picture as refined so far."""
    numbers: Tensor
    """[leaves, 9 D + 1]: which tiles those are."""
    around: Tensor
    """[leaves, 9, leaf, leaf]: the part of `tiles` that is at the leaf's own level."""
    unrefined: Tensor
    """The same nine tiles before any refinement, which shows which neighbours are done and how their lines moved."""


def contexts(tree: Quadtree, now: Tensor, start: Tensor, sketch: Tensor, level: Tensor, cell: Tensor) -> Contexts:
    """`now` and `start` are pictures' tiles, and the other three [leaves] say which picture and leaf is meant."""
    numbers, around, sketch = tree.contexts[level, cell], tree.around(level, cell), sketch[:, None]
    return Contexts(now[sketch, numbers], numbers, now[sketch, around], start[sketch, around])


def teacher_contexts(
    tree: Quadtree, truth: Tensor, start: Tensor, levels: Tensor, cell: Tensor, in_waves: Tensor
) -> tuple[Contexts, Tensor]:
    """Steps 6 and 7 of Algorithm 1, for one leaf of each picture: its context, and its true tile.

    The leaves whose turn comes earlier are taken from `truth`, and all others from `start`, the enlarged S'.
    """
    each, turns = torch.arange(len(cell), device=cell.device), tree.cell_turns(levels, in_waves)
    now, level = tree.where(turns < turns[each, cell, None], truth, start), levels[each, cell]
    target = tree.tiles(truth)[each, tree.nodes[level, cell]]
    return contexts(tree, tree.tiles(now), tree.tiles(start), each, level, cell), target


def random_leaves(tree: Quadtree, levels: Tensor, keys: Tensor, stream: int, count: int) -> Tensor:
    """[sketches, count]: cells that name leaves, each equally likely. They repeat only in a tree of too few."""
    leaves = tree.leaves(levels)
    shuffled = (noise.uniform(keys, stream, (leaves.shape[1],)) * leaves).argsort(dim=1, descending=True, stable=True)
    return shuffled.gather(1, torch.arange(count, device=keys.device) % leaves.sum(1, keepdim=True))


class LeafModel(nn.Module):
    """The encoder and decoder that predict a leaf's tokens, around a tokenizer that has been trained already."""

    def __init__(self, settings: LeafSettings) -> None:
        super().__init__()
        self.tree, self.tokenizer = Quadtree(settings.depth, settings.leaf), Tokenizer(settings).requires_grad_(False)
        self.encoder, self.decoder = VisionEncoder(settings, self.tree), Decoder(settings)
        widen(self)

    def read(self, tiles: Tensor, numbers: Tensor) -> Tensor:
        return self.encoder(self.encoder.embed(tiles), numbers)

    def token_losses(self, targets: Tensor, hints: Tensor, context: Tensor) -> Tensor:
        """[leaves]: the mean cross-entropy of the tokens of each target tile."""
        tokens = self.tokenizer.tokens(targets)
        logits = self.decoder(tokens, hints, context, self.tokenizer.codes)
        return F.cross_entropy(logits.flatten(0, 1), tokens.flatten(), reduction="none").view_as(tokens).mean(1)


class ViSketchGPT(LeafModel):
    """The whole generator. Only the refiner's weights are still to be learnt."""

    def __init__(self, settings: RefinerSettings, classes: int) -> None:
        super().__init__(settings)
        self.coarse = Denoiser(settings, classes).requires_grad_(False)
        self.surroundings = Surroundings(settings) if settings.local else None
        self.labels = learned(classes + 1, int(settings.width))

    def nearby(self, seen: Contexts) -> Tensor:
        """What the decoder is given at each place, besides the class."""
        if self.surroundings is None:
            return self.labels.new_zeros(len(seen.tiles), 1, 1)
        return self.surroundings(seen.around, seen.unrefined)

    def forward(self, seen: Contexts, labels: Tensor, targets: Tensor) -> Tensor:
        """Steps 8 to 11 of Algorithm 1: each leaf's loss."""
        hints = self.nearby(seen) + F.embedding(labels, self.labels)[:, None]
        return self.token_losses(targets, hints, self.read(seen.tiles, seen.numbers))


class LeafSampler:
    """Steps 5 to 13 of Algorithm 2. `decoder` is the model's, perhaps with its weights in a lower precision."""

    def __init__(self, model: ViSketchGPT, decoder: Decoder, temperature: float, guidance: float) -> None:
        self.model, self.decoder, self.temperature, self.guidance = model, decoder, temperature, guidance

    def __call__(self, labels: Tensor, lots: Tensor, *parts: Tensor) -> Tensor:
        """Refined tiles [leaves, leaf, leaf], given uniform `lots` [leaves, K] and the parts of `Contexts`."""
        model, seen, guided = self.model, Contexts(*parts), self.guidance != 1
        nearby, context = model.nearby(seen), model.read(seen.tiles, seen.numbers)
        hints = nearby + model.labels[labels, None]
        if guided:
            hints, context = torch.cat([nearby + model.labels[-1], hints]), torch.cat([context, context])

        def choose(logits: Tensor, place: int) -> Tensor:
            if guided:
                free, led = logits.chunk(2)
                logits = free.lerp(led, self.guidance)
            totals = (logits / self.temperature).softmax(1).cumsum(1)
            tokens = (totals[:, :-1] < lots[:, place, None] * totals[:, -1:]).sum(1)
            return tokens.repeat(2) if guided else tokens

        with torch.autocast(labels.device.type, enabled=False), sdpa_kernel(ANY_LENGTH):
            tokens = self.decoder.generate(hints, context, model.tokenizer.codes, choose)
        return model.tokenizer.tiles(tokens[: len(labels)])


def refine(
    model: ViSketchGPT, sample: Callable[..., Tensor], start: Tensor, levels: Tensor, labels: Tensor, keys: Tensor,
    in_waves: bool, most: int,
) -> Tensor:  # fmt: skip
    """Algorithm 2: the pictures `start` [sketches, side, side], with every leaf of their trees refined.

    All the leaves whose turn it is go through `sample`, a `LeafSampler`, `most` at a time. The host waits for the
    device only before the first, to learn how many leaves each turn has.
    """
    tree, tokens = model.tree, model.tokenizer.across**2
    sketches, cells = tree.leaves(levels).nonzero(as_tuple=True)
    turns = tree.turns[int(in_waves), cells]
    order, counts = turns.argsort(stable=True), turns.unique(return_counts=True)[1].tolist()
    unrefined, picture = tree.tiles(start), start
    refined, cell_turns = unrefined.clone(), tree.cell_turns(levels, torch.full_like(labels, int(in_waves)))
    for wave in order.split(counts):
        now = tree.tiles(picture)
        for chosen in wave.split(most):
            sketch, cell = sketches[chosen], cells[chosen]
            level = levels[sketch, cell]
            lots = noise.uniform(keys[sketch], FIRST_STREAM + cell, (tokens,))
            seen = contexts(tree, now, unrefined, sketch, level, cell)
            refined[sketch, tree.nodes[level, cell]] = sample(labels[sketch], lots, *seen)
        picture = tree.where(cell_turns == turns[wave[:1]], tree.picture(refined, levels), picture)
    return picture
