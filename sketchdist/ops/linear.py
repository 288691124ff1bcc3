"""Linear layers that use all of a CPU's vector width in inference.

Torch gives float32 products to MKL, which leaves AVX-512 unused on AMD's processors. oneDNN is twice as fast there.
"""

import torch
from torch import Tensor, nn

WIDE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
LEAST_PRODUCTS = 2**22
"""Fewer multiplications than this do not repay a call of oneDNN, which also writes code for each new shape."""


class WideLinear(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        if _is_plain_inference(features) and features.numel() * self.out_features >= LEAST_PRODUCTS:
            return torch.ops.mkldnn._linear_pointwise(features, self.weight, self.bias, "none", [], "")
        return super().forward(features)


def widen(network: nn.Module) -> None:
    """Makes each of its plain linear layers a `WideLinear`, with the same weights."""
    for module in network.modules():
        if WIDE and type(module) is nn.Linear:
            module.__class__ = WideLinear


def _is_plain_inference(features: Tensor) -> bool:
    if torch.compiler.is_compiling() or torch.is_grad_enabled():
        return False
    return features.is_cpu and features.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
