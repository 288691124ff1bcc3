"""A pool of Ray actors that each load a network once, and then take batches as they become free."""

import os
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

import ray

from sketchdist import startup
from sketchdist.errors import UserError
from sketchdist.monitoring.metrics import PoolMetrics
from sketchdist.monitoring.progress import Progress, warn
from sketchdist.runtime import nodes, room
from sketchdist.runtime.exporter import published
from sketchdist.runtime.placement import Placement, place
from sketchdist.runtime.session import Carried, Failure
from sketchdist.runtime.settings import Cluster

T = TypeVar("T")
Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_LOSSES = 3
"""Of one batch. A batch that keeps ending its actor, by running out of memory say, would do so for ever."""
MOST_CPU_ACTORS = 16
"""On a larger cluster each gets more cores, since each holds its own copy of torch and of the networks."""


@ray.remote(scheduling_strategy="DEFAULT")  # and not in the placement group of a trial that starts it
class _Actor:
    def __init__(self, build: Callable[[str], Any], placement: Placement, carried: Carried) -> None:
        self.build, self.placement, self.carried = build, placement, carried
        self.tools: Any = None

    def work(self, function: Callable[[Any, Any], Any], item: Any) -> Any:
        return self.carried(lambda: function(self._tools(), item))

    def _tools(self) -> Any:
        if self.tools is None:
            import torch

            startup.keep_freed_memory()
            torch.set_num_threads(self.placement.cpus)
            self.tools = self.build("cuda" if self.placement.gpu else "cpu")
        return self.tools


class Pool(Generic[T]):
    """Each actor calls `build` with the name of its device, and keeps the tools that it returns."""

    def __init__(self, build: Callable[[str], T], placement: Placement, metrics: PoolMetrics) -> None:
        self.metrics = metrics
        gpus = placement.resources.get("GPU", 0)
        options = _Actor.options(num_cpus=placement.cpus, num_gpus=gpus)  # type: ignore[attr-defined]
        self._start = partial(options.remote, build, placement, Carried())
        self.busy: dict[Any, tuple[Any, int | None]] = {}
        """By the answer that is awaited: the actor, and the number of its item, or None while it starts."""
        self.idle: list[Any] = []
        for _ in range(placement.workers):
            self._add()

    def map(self, title: str, function: Callable[[T, Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function(tools, item)` for each item, in order. A lost actor is replaced, and only its item done again."""
        results: dict[int, Result] = {}
        waiting, began = deque(range(len(items))), time.monotonic()
        losses: Counter[int | None] = Counter()
        with closing(Progress(title)) as progress:
            while len(results) < len(items):
                while self.idle and waiting:
                    actor, number = self.idle.pop(), waiting.popleft()
                    self.busy[actor.work.remote(function, items[number])] = actor, number
                for ready in ray.wait(list(self.busy), timeout=5)[0]:
                    actor, done = self.busy.pop(ready)
                    try:
                        result = ray.get(ready)
                    except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                        losses[done] += 1
                        self._replace(losses[done])
                        waiting.extendleft([] if done is None else [done])
                        continue
                    if isinstance(result, Failure):
                        raise UserError(result.message)
                    self.idle.append(actor)
                    results |= {} if done is None else {done: result}
                progress.count(len(results), len(items), began)
                self.metrics.count(title, len(results), len(items))
        return [results[number] for number in range(len(items))]

    def close(self) -> None:
        for actor in [*self.idle, *(actor for actor, _ in self.busy.values())]:
            ray.kill(actor)

    def _add(self) -> None:
        """It gets no item until it has started, which after the loss of a node may be never."""
        actor = self._start()
        self.busy[actor.__ray_ready__.remote()] = actor, None

    def _replace(self, losses: int) -> None:
        if losses == MOST_LOSSES:
            raise UserError(f"One batch ended {MOST_LOSSES} actors. Is memory short?") from None
        warn("An actor was lost. Another takes its place, and its batch is done again.")
        self.metrics.lost.inc()
        self._add()


def spread(cluster: Cluster, batches: int) -> Placement:
    """Where actors go. On CPUs, `auto` is many small ones, which use the cores better than one with many threads."""
    present, possible = nodes.present(), nodes.possible()
    where = place(cluster, present, possible)
    if cluster.workers != "auto":
        return where
    each = 1 + sum(node.cpus for node in present) // MOST_CPU_ACTORS
    each = min(each, where.cpus) if cluster.cpus_per_worker == "auto" else where.cpus
    fit = where.workers if where.gpu else sum(node.cpus // each for node in present)
    return place(cluster.model_copy(update={"workers": max(min(fit, batches), 1)}), present, possible)


@contextmanager
def pool(build: Callable[[str], T], placement: Placement) -> Iterator[Pool[T]]:
    """Work begins when there is room for one actor, and all end with the block. Ray must be connected."""
    room.wait_for(replace(placement, workers=1, elastic=None))
    with (
        published("pool", f"{socket.gethostname()}:{os.getpid()}") as job,
        closing(Pool(build, placement, PoolMetrics(job.registry, placement.workers))) as started,
    ):
        yield started
