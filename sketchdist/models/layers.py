"""Layers that several families of models use."""

from torch import Tensor, nn

from sketchdist.ops.dot_attention import attend


def zeroed(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class SelfAttention(nn.Module):
    """Multi-head scaled dot-product attention of each node over its neighbours, or else over all of its sketch."""

    def __init__(self, width: int, heads: int, *, bias: bool) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.out = nn.Linear(width, 3 * width, bias=bias), nn.Linear(width, width, bias=bias)

    def forward(self, nodes: Tensor, graph: Tensor | None = None) -> Tensor:
        """`nodes` is [sketches, nodes, width], and `graph` bool [sketches, nodes, nodes]."""
        q, k, v = self.qkv(nodes).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = attend(q, k, v, None if graph is None else graph[:, None])
        return self.out(mixed.transpose(1, 2).flatten(2))
