"""The edges of vector attention (Equation 1), over a table of neighbours."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from sketchdist.ops import kernels
from sketchdist.ops.registered import operator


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
    attend = fused_vector_attention if kernels.serve(v) else plain_vector_attention
    return attend(q, k, v, position, bias, rho, neighbours)


def plain_vector_attention(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """The definition of `vector_attention`, computed in float32 or better."""
    nodes, count = neighbours.shape
    dtype, exact = v.dtype, torch.promote_types(v.dtype, torch.float32)
    q, k, v, position, bias, rho = (x.to(exact) for x in (q, k, v, position, bias, rho))
    absent = neighbours[:, None] < 0
    rows = torch.where(absent[:, 0], torch.arange(nodes, device=v.device)[:, None], neighbours)

    def gather(x: Tensor) -> Tensor:
        return x.index_select(0, rows.flatten()).unflatten(0, (nodes, count))

    with torch.autocast(v.device.type, enabled=False):
        d = (gather(position) + (bias - position)[:, None]).relu_()
        logits = ((q[:, None] - gather(k)).add_(d).relu_() @ rho.T).transpose(1, 2)
        weights = logits.masked_fill(absent, -1e30).softmax(2) * ~absent  # [N, G, K]
        weighted_sum = _weighted_sum if v.is_cpu else _bag_sum  # which differ only in how they find gradients
        return weighted_sum(weights, v, rows).to(dtype), (weights @ d).to(dtype)


def _bag_sum(weights: Tensor, v: Tensor, rows: Tensor) -> Tensor:
    """sum_n weights[i, g(c), n] v[rows[i, n], c]: [N, G, K], [N, C], [N, K] -> [N, C]."""
    groups = weights.shape[1]
    bags = rows.int()[:, None] * groups + torch.arange(groups, dtype=torch.int32, device=v.device)[:, None]
    table, weights = v.reshape(-1, v.shape[1] // groups), weights.flatten(0, 1)
    return F.embedding_bag(bags.flatten(0, 1), table, per_sample_weights=weights, mode="sum").view(v.shape)


@torch.library.custom_op("sketchdist::weighted_sum_backward", mutates_args=())
def _weighted_sum_gradients(weights: Tensor, v: Tensor, rows: Tensor, d_values: Tensor) -> tuple[Tensor, Tensor]:
    """Adjacent nodes share most neighbours, so small dense products beat `embedding_bag`'s own backward pass."""
    groups, d_weights, d_v = weights.shape[1], weights.new_empty(weights.shape), v.new_zeros(v.shape)

    def by_group(x: Tensor) -> Tensor:
        return x.unflatten(1, (groups, -1)).transpose(0, 1)

    for tile in (slice(start, start + 64) for start in range(0, len(v), 64)):
        heard, places = rows[tile].unique(return_inverse=True)
        places, d_tile = places.expand(groups, -1, -1), by_group(d_values[tile])
        dense = d_tile @ by_group(v.index_select(0, heard)).mT  # [G, nodes, heard]
        d_weights[tile] = dense.gather(2, places).transpose(0, 1)
        dense.zero_().scatter_add_(2, places, weights[tile].transpose(0, 1))
        d_v.index_add_(0, heard, (dense.mT @ d_tile).transpose(0, 1).flatten(1))
    return d_weights, d_v


@torch.library.custom_op("sketchdist::vector_attention_backward", mutates_args=())
def _fused_gradients(inputs: list[Tensor], d_values: Tensor, d_edges: Tensor) -> list[Tensor]:
    from sketchdist.ops.kernels.attention import backward

    q, k, v, position, bias, rho, neighbours = inputs
    return list(backward(q, k, v, position, bias, rho, neighbours, d_values, d_edges))


@_weighted_sum_gradients.register_fake
def _(weights: Tensor, v: Tensor, rows: Tensor, d_values: Tensor) -> tuple[Tensor, Tensor]:
    return weights.new_empty(weights.shape), v.new_empty(v.shape)


@_fused_gradients.register_fake
def _(inputs: list[Tensor], d_values: Tensor, d_edges: Tensor) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in inputs[:-1]]


def _weighted_sum_backward(ctx: Any, d_values: Tensor) -> tuple[Tensor | None, ...]:
    with torch.autocast(d_values.device.type, enabled=False):
        return *_weighted_sum_gradients(*ctx.saved_tensors, d_values.contiguous()), None


def _fused_backward(ctx: Any, d_values: Tensor, d_edges: Tensor) -> tuple[Tensor | None, ...]:
    return *_fused_gradients(list(ctx.saved_tensors), d_values, d_edges), None


def _empty_sums(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    return v.new_empty(v.shape), v.new_empty(v.shape[0], *rho.shape)


_weighted_sum = operator("weighted_sum", lambda weights, v, rows: v.new_empty(v.shape), _weighted_sum_backward)(
    _bag_sum
)


@operator("vector_attention", _empty_sums, _fused_backward)
def fused_vector_attention(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """`vector_attention` by the Triton kernels. It keeps only its inputs for the backward pass."""
    from sketchdist.ops.kernels.attention import forward

    return forward(q, k, v, position, bias, rho, neighbours)
