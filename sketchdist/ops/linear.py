"""Linear layers that use all of a CPU's vector width.

Torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN is twice as fast there.
"""

from typing import Any

import torch
from torch import Tensor, nn

WIDE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
LEAST_PRODUCTS = 2**22
"""Fewer multiplications than this do not repay a call of oneDNN, which also writes code for each new shape."""


class WideLinear(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        if not _is_plain(features) or features.numel() * self.out_features < LEAST_PRODUCTS:
            return super().forward(features)
        rows = features.reshape(-1, self.in_features).contiguous()
        return _Linear.apply(rows, self.weight, self.bias).view(*features.shape[:-1], -1)


def widen(network: nn.Module) -> None:
    """Makes each of its plain linear layers a `WideLinear`, with the same weights."""
    for module in network.modules():
        if WIDE and type(module) is nn.Linear:
            module.__class__ = WideLinear


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return _linear(rows, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (rows, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        return (
            _linear(upstream, weight.T) if needed[0] else None,
            _linear(upstream.T, rows.T) if needed[1] else None,
            upstream.sum(0) if needed[2] else None,
        )


def _linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _is_plain(features: Tensor) -> bool:
    if torch.compiler.is_compiling():
        return False
    return features.is_cpu and features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
