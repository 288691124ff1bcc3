"""Runs a dataset's build as Ray tasks, over every core that can reach its files."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache
from typing import Any

from sketchdist.errors import UserError
from sketchdist.formats.sources import SourceFile
from sketchdist.monitoring.metrics import ShardingMetrics
from sketchdist.monitoring.progress import Progress
from sketchdist.runtime.session import Carried, Failure, connected
from sketchdist.shards import build
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.inputs import Inputs

SMALL_SECONDS = 10
"""Work that one core finishes about this soon is done in this process: starting Ray's workers would take longer."""
BYTES_PER_SECOND, SECONDS_PER_FILE, SECONDS_PER_DOWNLOAD = 10e6, 0.001, 6


def build_dataset(found: Inputs, out: str) -> Dataset:
    downloads = sum(isinstance(file, SourceFile) and file.is_download for file in found.files)
    files = [*found.files, *found.photos]
    size = sum(file.size for file in files)
    if size / BYTES_PER_SECOND + len(files) * SECONDS_PER_FILE + downloads * SECONDS_PER_DOWNLOAD < SMALL_SECONDS:
        return build.build(found, out, _here)
    some_files = [file.uri for file in files if file.size][:: max(len(files) // 8, 1)]
    with ExitStack() as stack:

        @cache
        def joined() -> ShardingMetrics:
            """Only once there is work, as another job may have built the dataset meanwhile."""
            stack.enter_context(connected())
            from sketchdist.runtime.exporter import published

            return ShardingMetrics(stack.enter_context(published("shard", out)).registry)

        dataset = build.build(found, out, lambda title, tasks: on_ray(out, some_files, title, tasks, joined().count))
        if joined.cache_info().currsize:
            joined().built(sum(shard.sketches for shard in dataset.manifest.shards), dataset.manifest.tally["skipped"])
        return dataset


def on_ray(
    out: str,
    files: list[str],
    title: str,
    tasks: Sequence[Callable[[], Any]],
    count: Callable[[str, int, int], None] = lambda *_: None,
) -> list[Any]:
    import ray

    from sketchdist.runtime import nodes

    able = nodes.seeing(out, files)
    if not able:  # a head without CPUs, with files that only it has
        return _here(title, tasks)
    remote, carried = nodes.call.options(num_cpus=1, label_selector={nodes.NODE_ID: f"in({','.join(able)})"}), Carried()
    refs = [remote.remote(carried, task) for task in tasks]
    waiting, began = refs, time.monotonic()
    with closing(Progress(title)) as progress:

        def show(done: int) -> None:
            progress.count(done, len(tasks), began)
            count(title, done, len(tasks))

        try:
            while waiting:
                show(len(tasks) - len(waiting))
                ready, waiting = ray.wait(waiting, timeout=5)
                for result in ray.get(ready):
                    if isinstance(result, Failure):
                        raise UserError(result.message)
        finally:
            for ref in waiting:
                ray.cancel(ref, force=True)
        show(len(tasks))
    return ray.get(refs)


def _here(title: str, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    results, began = [], time.monotonic()
    with closing(Progress(title)) as progress:
        for task in tasks:
            results.append(task())
            if time.monotonic() - began > 3:
                progress.count(len(results), len(tasks), began)
    return results
