"""Triton kernels. Each module imports Triton, so it is imported only when a GPU first needs it."""

import functools
import os
import shutil
from importlib.util import find_spec

import torch
from torch import Tensor


def has_compiler() -> bool:
    return shutil.which(os.environ.get("CXX", "g++")) is not None


@functools.cache
def run_on(device: torch.device) -> bool:
    """Whether Triton works on this GPU. It needs a recent one, and builds its launchers with the system's compiler."""
    return find_spec("triton") is not None and has_compiler() and torch.cuda.get_device_capability(device) >= (8, 0)


def serve(tensor: Tensor) -> bool:
    """Whether the kernels take this tensor. If not, the plain definitions do. Compiling for a GPU implies Triton."""
    return tensor.is_cuda and tensor.dtype != torch.float64 and (torch.compiler.is_compiling() or run_on(tensor.device))
