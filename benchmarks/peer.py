"""Times the SDGraph authors' faster, stroke-sampling models, from a checkout of their repository.

They get random grids that are already on the device, so none of their data loading counts against them.
"""

import contextlib
import functools
import importlib
import io
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
from torch.nn import functional as F

PLOTTING = ("sklearn", "sklearn.metrics", "sklearn.preprocessing", "matplotlib", "matplotlib.pyplot", "cv2")
PLOTTING += ("matplotlib.collections", "data_utils.vis", "data_utils.sketch_file_read")
TRAINING = {"SDGraph generator": "generator", "SDGraph classifier": "classifier"}
ROWS, COLUMNS, DIFFUSION_STEPS = 16, 32, 1000


@functools.cache
def rates(checkout: str, network: str, device: torch.device) -> dict[str, float]:
    """The best of their sketches per second as published, by what is done."""
    found = generator(checkout, device) if network == "generator" else classifier(checkout, device, tuned=False)
    return {name.partition(",")[0]: rate for name, rate in sorted(found, key=lambda row: row[1])}


def preprocessing(checkout: str, sketches: list[Any]) -> float:
    """Sketches per second on one core, of points that are already in memory. Those that it gives up on count too."""
    (module,) = _import(checkout, "data_utils.preprocess")
    rows = [
        np.concatenate([np.column_stack([stroke, np.arange(len(stroke)) == len(stroke) - 1]) for stroke in one.strokes])
        for one in sketches
    ]
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        done = [module.preprocess_stk(one, pen_up=1, pen_down=0) for one in rows]
    if all(grid is None for grid in done):
        raise SystemExit("The authors' preprocessing failed on every sketch.")
    return len(rows) / (time.perf_counter() - began)


def generator(checkout: str, device: torch.device) -> Iterator[tuple[str, float]]:
    """Sketches per second, at their batch size and at a larger one if that is faster."""
    networks, diffusions = _import(checkout, "encoders.sdgraph_stk_samp", "GaussianDiffusion")
    with contextlib.redirect_stdout(io.StringIO()):
        model = diffusions.GaussianDiffusion(networks.SDGraphUNet(3, 3), (ROWS, COLUMNS, 3)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    sizes = (40, 512) if device.type == "cuda" else (40,)
    batches = [torch.randn(size, ROWS, COLUMNS, 3, device=device) for size in sizes]
    for grids in batches:
        yield f"train, batch {len(grids)}", _rate(_trainer(optimizer, lambda g=grids: model(g)), len(grids), device)
    model.eval()
    for grids in batches:  # one of their 1,000 steps is timed
        with torch.no_grad():
            rate = _rate(lambda g=grids: model.inference_x_t_minus1(g, 500), len(grids), device)
        yield f"generate, batch {len(grids)}", rate / DIFFUSION_STEPS


def classifier(checkout: str, device: torch.device, tuned: bool) -> Iterator[tuple[str, float]]:
    """As published, or with bf16 and compilation."""
    (networks,) = _import(checkout, "encoders.sdgraph_stk_samp")
    with contextlib.redirect_stdout(io.StringIO()):
        network = networks.SDGraphCls(345).to(device)
    model = torch.compile(network) if tuned else network
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, fused=tuned)
    size = 400 if device.type == "cuda" else 40
    grids, labels = torch.randn(size, ROWS, COLUMNS, 2, device=device), torch.randint(345, (size,), device=device)

    def forward() -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=tuned):
            return model(grids)

    kind = f"batch {size}" + ", bf16 and compiled" * tuned
    yield f"train, {kind}", _rate(_trainer(optimizer, lambda: F.nll_loss(forward(), labels)), size, device)
    network.eval()
    with torch.no_grad():
        yield f"classify, {kind}", _rate(forward, size, device)


def _import(checkout: str, *names: str) -> list[Any]:
    """Their modules import plotting and data libraries that the networks do not use."""
    sys.path.insert(0, checkout)
    unused = {name: MagicMock() for name in PLOTTING if name not in sys.modules}
    sys.modules.update(unused)
    try:
        return [importlib.import_module(name) for name in names]
    finally:
        for name in unused:
            del sys.modules[name]


def _trainer(optimizer: torch.optim.Optimizer, loss: Callable[[], torch.Tensor]) -> Callable[[], None]:
    def step() -> None:
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()

    return step


def _rate(work: Callable[[], Any], sketches: int, device: torch.device) -> float:
    """By the median call, over at least two seconds and three calls, after two to warm up."""
    times: list[float] = []
    while len(times) < 5 or sum(times[2:]) < 2:
        began = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return sketches / sorted(times[2:])[len(times[2:]) // 2]
