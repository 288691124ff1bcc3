"""Inference time. One actor takes the models in turn after the trials have ended, so that nothing runs beside it."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from sketchdist.errors import counted
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.shards.loader import scoring_batches
from sketchdist.tasks import trained
from sketchdist.tasks.table import TASKS

ENCODED, DRAWN = {True: 8192, False: 512}, {True: 512, False: 16}
"""Sketches in one call, by whether on a GPU."""
MOST_CALLS, ENOUGH_SECONDS = 6, 3.0


class Timed(NamedTuple):
    model: str
    changes: dict[str, Any]
    dataset: str


def measure(device: str, item: Timed) -> tuple[float | None, str]:
    """Milliseconds for each sketch in the fastest of a few calls, and what they ran on."""
    model = trained.load(item.model, device, changes=item.changes)
    threads = torch.get_num_threads()
    hardware = model.abilities.name if model.abilities.gpu else counted(threads, "CPU thread")
    call, count = _call(model, Dataset(item.dataset))
    seconds: list[float] = []
    try:
        # The first call warms up, unless it is so long that this cannot matter.
        while len(seconds) < MOST_CALLS and sum(seconds[1:]) < ENOUGH_SECONDS and sum(seconds) < 10 * ENOUGH_SECONDS:
            began = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - began)
    except torch.OutOfMemoryError:
        return None, hardware
    return 1000 * min(seconds) / count, hardware


def _call(model: Any, dataset: Dataset) -> tuple[Callable[[], Any], int]:
    """Each call ends with its results on the host. An encoder's sketches are already preprocessed."""
    does, gpu = TASKS[model.card.task].does, model.abilities.gpu
    if does == "generate":
        return partial(model.sample, DRAWN[gpu], compile=False), DRAWN[gpu]
    sketches, _ = next(scoring_batches(Blocks(dataset, "train"), ENCODED[gpu], ENCODED[gpu]))
    encode = model.predictions if does == "classify" else model.embed_batch
    return partial(encode, sketches, preprocessed=True), len(sketches)
