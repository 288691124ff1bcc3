"""Writes the run folder from rank 0, in a background thread, in the order asked."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import orjson
import safetensors.torch
from PIL import Image
from torch import Tensor, nn

from sketchdist import storage
from sketchdist.monitoring import report
from sketchdist.sketch import render
from sketchdist.stored import to_json
from sketchdist.tasks.card import Card
from sketchdist.training.checkpoints import Checkpoint, Checkpoints
from sketchdist.training.plan import Plan

MOST_WAITING = 8


class Recorder:
    """`rows` are the lines of metrics.jsonl. A failed write raises at the next call, or in `finish`."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.picture = plan, b""
        self.start, uri = plan.resume.position.step if plan.resume else 0, self._path("metrics.jsonl")
        earlier = map(orjson.loads, storage.read(uri).splitlines()) if storage.exists(uri) else []
        self.rows: list[dict[str, Any]] = [row for row in earlier if row["step"] <= self.start]
        self._lines = list(map(orjson.dumps, self.rows))
        self._thread, self._next_write = ThreadPoolExecutor(1), 0.0
        self._waiting: deque[Future[None]] = deque()

    def begin(self) -> None:
        """Clears what the steps to come will replace. The model stays until there is a newer one."""
        storage.remove(self._path("result.json"))
        Checkpoints(self.plan.output).remove_after(self.start)
        for entry in storage.walk(self._path("samples")):
            number = entry.uri.removeprefix(self._path("samples", "step-")).removesuffix(".png")
            if number.isdecimal() and int(number) > self.start:
                storage.remove(entry.uri)
        storage.write(self._path("job.yaml"), self.plan.job)

    def log(self, row: dict[str, Any]) -> None:
        self.rows.append(row)
        self._lines.append(orjson.dumps(row))
        if time.monotonic() >= self._next_write:
            self._write_metrics()

    def checkpoint(self, checkpoint: Checkpoint, state: dict[str, Tensor]) -> None:
        self._drain(0)  # so that one copy of the state is in memory at a time
        self._write_metrics()  # first: a resumed run keeps the lines up to its checkpoint
        store, keep = Checkpoints(self.plan.output), self.plan.checkpointing.keep
        self._submit(lambda: store.save(checkpoint, safetensors.torch.save(state), keep))

    def model(self, folder: str, card: Card, model: nn.Module) -> None:
        weights = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in model.state_dict().items()}
        self._submit(lambda: card.save_with(safetensors.torch.save(weights), self._path(folder)))

    def samples(self, step: int, picture: Image.Image) -> None:
        self.picture = data = render.png(picture)
        for name in (f"step-{step:08d}.png", "latest.png"):
            self._submit(storage.write, self._path("samples", name), data)

    def report(self, summary: str, scores: dict[str, Any]) -> None:
        parts = (self.plan.output.rpartition("/")[2], summary, list(self.rows), scores, self.picture, self.plan.job)
        self._submit(lambda: storage.write(self._path("report.html"), report.page(*parts)))

    def finish(self, result: dict[str, Any]) -> None:
        """result.json comes last, and marks the run as finished."""
        self._write_metrics()
        self.wait()
        storage.write(self._path("result.json"), to_json(result))

    def wait(self) -> None:
        self._drain(0)

    def _write_metrics(self) -> None:
        # S3 cannot append, so the file is replaced whole, and less often as it grows.
        self._next_write = time.monotonic() + max(2.0, len(self._lines) / 2000)
        lines = list(self._lines)
        self._submit(lambda: storage.write(self._path("metrics.jsonl"), b"".join(line + b"\n" for line in lines)))

    def _submit(self, write: Callable[..., None], *arguments: Any) -> None:
        self._drain(MOST_WAITING)
        before = self._waiting[-1] if self._waiting else None

        def after_the_last() -> None:
            if before:
                before.result()  # nothing is written on top of a write that failed
            write(*arguments)

        self._waiting.append(self._thread.submit(after_the_last))

    def _drain(self, most: int) -> None:
        while self._waiting and (len(self._waiting) > most or self._waiting[0].done()):
            self._waiting.popleft().result()

    def _path(self, *names: str) -> str:
        return storage.join(self.plan.output, *names)
