"""The edges of vector attention (Equation 1), over a table of neighbours."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from sketchdist.ops import kernels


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
    (nodes, count), groups = neighbours.shape, len(rho)
    dtype, exact = v.dtype, torch.promote_types(v.dtype, torch.float32)
    q, k, v, position, bias, rho = (x.to(exact) for x in (q, k, v, position, bias, rho))
    absent = neighbours[:, None] < 0
    rows = torch.where(absent[:, 0], torch.arange(nodes, device=v.device)[:, None], neighbours)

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


@torch.library.custom_op("sketchdist::vector_attention", mutates_args=())
def fused_vector_attention(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    """`vector_attention` by the Triton kernels. It keeps only its inputs for the backward pass."""
    from sketchdist.ops.kernels.attention import forward

    return forward(q, k, v, position, bias, rho, neighbours)


@torch.library.custom_op("sketchdist::vector_attention_backward", mutates_args=())
def _gradients(inputs: list[Tensor], d_values: Tensor, d_edges: Tensor) -> list[Tensor]:
    from sketchdist.ops.kernels.attention import backward

    q, k, v, position, bias, rho, neighbours = inputs
    return list(backward(q, k, v, position, bias, rho, neighbours, d_values, d_edges))


@fused_vector_attention.register_fake
def _(
    q: Tensor, k: Tensor, v: Tensor, position: Tensor, bias: Tensor, rho: Tensor, neighbours: Tensor
) -> tuple[Tensor, Tensor]:
    return v.new_empty(v.shape), v.new_empty(v.shape[0], *rho.shape)


@_gradients.register_fake
def _(inputs: list[Tensor], d_values: Tensor, d_edges: Tensor) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in inputs[:-1]]


def _keep_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs)


def _backward(ctx: Any, d_values: Tensor, d_edges: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(list(ctx.saved_tensors), d_values, d_edges), None


fused_vector_attention.register_autograd(_backward, setup_context=_keep_inputs)
