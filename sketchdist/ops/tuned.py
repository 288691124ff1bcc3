"""The fast way to call a function on each kind of hardware: bf16, compiled, and replayed as a CUDA graph."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sketchdist import storage
from sketchdist.ops import kernels


class Abilities(NamedTuple):
    gpu: bool
    name: str
    bf16: bool
    compiler: bool
    gib: float = 0.0

    @property
    def graphs(self) -> bool:
        """Only the Triton kernels can be captured in a CUDA graph, and they need what compiling does."""
        return self.gpu and self.compiler


def abilities(device: torch.device) -> Abilities:
    """What this machine does natively. Emulated bf16 is slower than fp32, and compiling needs a C++ compiler."""
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return Abilities(True, gpu.name, gpu.major >= 8, kernels.run_on(device), gpu.total_memory / 2**30)
    return Abilities(False, "CPU", torch.cpu._is_avx512_bf16_supported(), kernels.has_compiler())


def autocast(device: torch.device, bf16: bool) -> torch.autocast:
    # Cached casts of the weights would be frozen into a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compiles for fixed shapes, keeping the result where the next job finds it."""
    if "torchinductor_" in os.environ.get("TORCHINDUCTOR_CACHE_DIR", "torchinductor_"):  # unset, or torch's default
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(storage.cache_folder("compiled"))
    return torch.compile(function, dynamic=False)


class Replayed:
    """Calls a function of tensors on a device. With `capture`, it is recorded as a CUDA graph once for each shape.

    The function is run a few extra times before it is recorded, and a replay overwrites the last one's results.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device, capture: bool) -> None:
        self.function, self.device, self.capture = function, device, capture
        self.graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor], Any]] = {}

    def __call__(self, *arguments: Tensor) -> Any:
        if not self.capture:
            return self.function(*(argument.to(self.device, non_blocking=True) for argument in arguments))
        shapes = tuple(argument.shape for argument in arguments)
        if shapes not in self.graphs:
            self.graphs[shapes] = self._record([argument.to(self.device, copy=True) for argument in arguments])
        graph, inputs, outputs = self.graphs[shapes]
        for slot, argument in zip(inputs, arguments, strict=True):
            slot.copy_(argument, non_blocking=True)
        graph.replay()
        return outputs

    def _record(self, inputs: list[Tensor]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Any]:
        stream, graph = torch.cuda.Stream(self.device), torch.cuda.CUDAGraph()
        stream.wait_stream(torch.cuda.current_stream(self.device))
        with torch.cuda.stream(stream):
            for _ in range(3):  # compilation, tuning and library set-up must not be recorded
                self.function(*inputs)
        torch.cuda.current_stream(self.device).wait_stream(stream)
        # Other threads use CUDA meanwhile: the loader pins memory, and NCCL's watchdog polls.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            outputs = self.function(*inputs)
        return graph, inputs, outputs
