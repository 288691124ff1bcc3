"""Scaled dot-product attention."""

import torch
from torch import Tensor
from torch.nn import functional as F

MOST_WRITTEN_OUT = {torch.bfloat16: 256, torch.float32: 96}
"""Keys. Up to here, torch's fused backward pass on a CPU is slower than the definition: in bf16, up to ten times."""


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None, causal: bool = False) -> Tensor:
    """softmax(Q K^T / sqrt(width)) V, of [batch, heads, nodes, width]."""
    short = keys.shape[2] <= MOST_WRITTEN_OUT.get(keys.dtype, 0)
    if not (keys.is_cpu and keys.requires_grad and short and mask is None):
        return F.scaled_dot_product_attention(queries, keys, values, mask, is_causal=causal)
    scores = (queries * queries.shape[3] ** -0.5) @ keys.mT
    if causal:
        scores = scores + scores.new_full(scores.shape[2:], -torch.inf).triu(1)
    return scores.softmax(3) @ values
