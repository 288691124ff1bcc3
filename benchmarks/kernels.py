"""Times the graph operations beside their plain definitions: `python benchmarks/kernels.py [--sketches N]`.

On a GPU the kernels are replayed as CUDA graphs, as in training. The definitions are written for CPUs.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from sketchdist.ops.attention import plain_vector_attention, vector_attention
from sketchdist.ops.search import farthest, nearest, plain_farthest, plain_nearest

Call = Callable[[], Any]
GPU = torch.cuda.is_available()


def milliseconds(call: Call, repeats: int = 1) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        if GPU:
            torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1000 / repeats)
    return statistics.median(times)


def captured(call: Call) -> Call:
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


def batch(sketches: int, fewest: int, most: int, axes: int) -> tuple[Tensor, Tensor]:
    offsets = F.pad(torch.randint(fewest, most + 1, (sketches,)).cumsum(0), (1, 0))
    return torch.randn(int(offsets[-1]), axes), offsets


def with_backward(attend: Callable[..., tuple[Tensor, Tensor]], floats: list[Tensor], neighbours: Tensor) -> None:
    leaves = [x.detach().requires_grad_() for x in floats]
    results = attend(*leaves, neighbours)
    torch.autograd.grad(results, leaves, [result.detach() for result in results])


def cases(sketches: int) -> Iterator[tuple[str, Call, Call]]:
    """Each operation's name, its public function and its plain definition."""
    points, coarse, strokes = batch(sketches, 25, 85, 2), batch(sketches, 12, 43, 2), batch(sketches, 1, 9, 32)
    for (x, offsets), k in [(points, 30), (strokes, 2)]:
        name = f"nearest, N={len(x)} D={x.shape[1]} k={k}"
        yield name, partial(nearest, x, offsets, k), partial(plain_nearest, x, offsets, k)
    sample = (*strokes, strokes[1] // 2, len(strokes[0]))
    yield f"farthest, N={len(strokes[0])} D=32", partial(farthest, *sample), partial(plain_farthest, *sample)
    for (x, offsets), channels, k in [(points, 128, 30), (coarse, 256, 30), (strokes, 256, 2)]:
        qkv = torch.randn(len(x), 32 + channels, dtype=torch.bfloat16).split([16, 16, channels], 1)
        floats = [*qkv, torch.randn(len(x), 16), torch.randn(16), torch.randn(8, 16)]
        name, table = f"attention, N={len(x)} C={channels} K={k}", nearest(x, offsets, k)
        inputs = (*floats, table)
        yield name, partial(vector_attention, *inputs), partial(plain_vector_attention, *inputs)
        yield (
            "  with backward",
            partial(with_backward, vector_attention, floats, table),
            partial(with_backward, plain_vector_attention, floats, table),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sketches", type=int, default=1024 if GPU else 64)
    torch.manual_seed(0)
    with torch.device("cuda" if GPU else "cpu"):
        work = list(cases(parser.parse_args().sketches))
    print(f"{torch.cuda.get_device_name() if GPU else 'CPU'}, torch {torch.__version__}")
    print(f"{'':40}{'kernel, ms':>12}{'plain, ms':>12}")
    for name, public, plain in work:
        kernel = f"{milliseconds(captured(public), 20):.3f}" if GPU else "-"
        print(f"{name:40}{kernel:>12}{milliseconds(plain):12.3f}")


if __name__ == "__main__":
    main()
