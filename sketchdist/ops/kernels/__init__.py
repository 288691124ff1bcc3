"""Triton kernels. Each module imports Triton, so it is imported only when a GPU first needs it."""

from importlib.util import find_spec

import torch
from torch import Tensor

_INSTALLED = find_spec("triton") is not None


def serve(tensor: Tensor) -> bool:
    """Whether the kernels take this tensor. If not, the plain definitions do."""
    return _INSTALLED and tensor.is_cuda and tensor.dtype != torch.float64
