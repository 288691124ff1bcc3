"""The edges of vector attention (Equation 1), over a table of neighbours."""

import torch
from torch import Tensor
from torch.nn import functional as F


def vector_attention(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """Sums values [N, C] and edge features [N, G, E] over each node's neighbours, with a weight per group of channels.

    `q`, `k` and `position` are [N, E], `v` is [N, C], `bias` [E], `rho` [G, E] and `neighbours` int32 [N, K], where -1
    is no neighbour. For each neighbour j of node i, with channel c in group g = c // (C // G):

        d_ij = relu(position_j - position_i + bias)
        w_ij = softmax_j(rho @ relu(q_i - k_j + d_ij))
        values_ic = sum_j w_ijg v_jc        edges_ig = sum_j w_ijg d_ij

    Both results have the dtype of `v`, and are zero for a node with no neighbour.
    """
    return plain_vector_attention(q, k, v, position, bias, rho, neighbours)


def plain_vector_attention(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """The definition of `vector_attention`, computed in float32 or better."""
    (nodes, count), groups = neighbours.shape, len(rho)
    dtype, exact = v.dtype, torch.promote_types(v.dtype, torch.float32)
    q, k, v, position, bias, rho = (x.to(exact) for x in (q, k, v, position, bias, rho))
    rows, absent = neighbours.clamp(min=0).long(), neighbours[:, None] < 0

    def gather(x: Tensor) -> Tensor:
        return x.index_select(0, rows.flatten()).unflatten(0, (nodes, count))

    with torch.autocast(v.device.type, enabled=False):
        d = (gather(position) + (bias - position)[:, None]).relu()
        logits = ((q[:, None] - gather(k) + d).relu() @ rho.T).transpose(1, 2)
        weights = logits.masked_fill(absent, -1e30).softmax(2) * ~absent  # [N, G, K]
        bags = rows[:, None] * groups + torch.arange(groups, device=v.device)[:, None]
        values = F.embedding_bag(
            bags.flatten(0, 1), v.reshape(nodes * groups, -1), per_sample_weights=weights.flatten(0, 1), mode="sum"
        )
        return values.view(v.shape).to(dtype), (weights @ d).to(dtype)
