"""Classification (section 4.3): the encoder first learns to complete a masked leaf, and then each leaf votes."""

import torch
from torch import Tensor, nn

from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.depth import StochasticDepth
from sketchdist.models.visketch.field import signed_distances
from sketchdist.models.visketch.layers import EncoderLayer, learned
from sketchdist.models.visketch.quadtree import Quadtree
from sketchdist.models.visketch.refiner import LeafModel, random_leaves
from sketchdist.models.visketch.settings import PretrainSettings
from sketchdist.models.visketch.transformer import VisionEncoder
from sketchdist.ops.linear import widen

MASKED_LEAF = 32  # a stream of noise


class LeafCompleter(LeafModel):
    """Sees no class, and nothing of the masked leaf but its place and size.

    The decoder knows the sketch only through the encoder, whose CLS token it is given at every place.
    """

    def __init__(self, settings: PretrainSettings, classes: int) -> None:
        super().__init__(settings)
        self.settings = settings

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        """[sketches]: the loss on the tokens of one leaf of each."""
        tiles, numbers, targets = self.masked(points, layout, keys)
        context = self.read(tiles, numbers)
        return self.token_losses(targets, context[:, :1], context)

    def masked(self, points: Tensor, layout: Packed, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A random leaf's context, its tiles' numbers, and the leaf's true tile.

        The leaf's ink is taken out of the strokes. Blanking its tile would leave it in its neighbours' distances.
        """
        tree, each = self.tree, torch.arange(len(keys), device=keys.device)
        whole = signed_distances(points, layout, self.settings)
        levels = tree.levels(whole, self.settings.split)
        cell = random_leaves(tree, levels, keys, MASKED_LEAF, 1)[:, 0]
        level = levels[each, cell]
        rest, numbers = (
            signed_distances(points, layout, self.settings, tree.boxes(level, cell)),
            tree.contexts[level, cell],
        )
        return tree.tiles(rest)[each[:, None], numbers], numbers, tree.tiles(whole)[each, tree.nodes[level, cell]]


class LeafVote(nn.Module):
    """Figure 10: each leaf's context gives a CLS token, and self-attention over those gives the sketch's.

    The sketch's CLS token starts from the root tile's, so that the vote can ask what the whole picture leaves open.
    """

    def __init__(self, settings: PretrainSettings, classes: int) -> None:
        super().__init__()
        self.settings, width = settings, int(settings.width)
        self.tree = Quadtree(settings.depth, settings.leaf)
        self.encoder = VisionEncoder(settings, self.tree)
        self.cls, self.vote = learned(1, 1, width), EncoderLayer(width, int(settings.heads))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, classes)
        widen(self)

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        """[sketches, width]. Every cell has a place in the vote, and those that name no leaf are masked."""
        tree, fields = self.tree, signed_distances(points, layout, self.settings)
        levels = tree.levels(fields, self.settings.split)
        sketches, cells = levels.shape
        numbers = tree.contexts[levels, torch.arange(cells, device=keys.device)]
        embedded = self.encoder.embed(tree.tiles(fields))  # once for each tile, however many contexts it is in
        root = embedded[:, :1]
        embedded = embedded.gather(1, numbers.view(sketches, -1, 1).expand(-1, -1, embedded.shape[2]))
        numbers, gates = numbers.flatten(0, 1), None
        if self.training and self.settings.drop_path:
            depth = StochasticDepth(keys, float(self.settings.drop_path), len(self.encoder.layers))
            gates = torch.stack(depth.layers, 1).repeat_interleave(cells, 0)
        votes = self.encoder(embedded.view(*numbers.shape, -1), numbers, True, gates).view(sketches, cells, -1)
        voters = torch.cat([torch.ones_like(levels[:, :1], dtype=torch.bool), tree.leaves(levels)], 1)
        tokens = torch.cat([self.cls + root, votes], 1)
        return self.norm(self.vote(tokens, 1, voters[:, None, None]))[:, 0]
