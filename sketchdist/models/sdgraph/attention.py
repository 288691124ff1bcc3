"""How a graph's nodes hear from each other (section III-D)."""

import torch
from torch import Tensor, nn

from sketchdist.models.layers import SelfAttention
from sketchdist.ops.attention import vector_attention


class VectorAttention(nn.Module):
    """Equation 1: f'_i = sum_j rho(Q(f_i) - K(f_j) + delta_ij) * (V(f_j) + delta_ij), with delta_ij = MLP(x_j - x_i).

    Edges are kept narrow. The first linear layers of rho and delta act on nodes, not edges; channels share a weight
    within each of `GROUPS` groups; and the last layer of delta acts after the sum, with which it commutes.
    """

    EDGE, GROUPS = 16, 8

    def __init__(self, width: int, coordinate_width: int) -> None:
        super().__init__()
        self.qkv = nn.Linear(width, 2 * self.EDGE + width)
        self.position = nn.Linear(coordinate_width, self.EDGE, bias=False)
        nn.init.normal_(self.position.weight, std=3 / coordinate_width)
        self.position_bias = nn.Parameter(torch.randn(self.EDGE) * 0.1)
        self.rho = nn.Linear(self.EDGE, self.GROUPS, bias=False)
        self.delta = nn.Parameter(torch.randn(self.GROUPS, self.EDGE, width // self.GROUPS) * self.EDGE**-0.5)
        self.out = nn.Linear(width, width)

    def forward(self, nodes: Tensor, coordinates: Tensor, neighbours: Tensor) -> Tensor:
        """`nodes` is [..., width], N in all; `coordinates` is [N, coordinate_width] and `neighbours` [N, k]."""
        q, k, v = self.qkv(nodes.flatten(0, -2)).split([self.EDGE, self.EDGE, nodes.shape[-1]], -1)
        with torch.autocast(nodes.device.type, enabled=False):  # bf16 would lose the small differences of neighbours
            position = self.position(coordinates.float())
        values, edges = vector_attention(q, k, v, position, self.position_bias, self.rho.weight, neighbours)
        deltas = torch.einsum("nge,gec->ngc", edges, self.delta).flatten(1)
        return self.out(values + deltas).view(nodes.shape)


class DotAttention(SelfAttention):
    """Over all of a sketch's nodes, which needs no neighbour search."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width // (64 if width >= 256 and width % 64 == 0 else 32), bias=True)
