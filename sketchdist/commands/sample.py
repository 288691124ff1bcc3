"""`sketchdist sample`: generated sketches as files."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import orjson

from sketchdist import config, storage
from sketchdist.commands import datasets
from sketchdist.errors import UserError, counted
from sketchdist.monitoring.progress import Progress, say
from sketchdist.sketch import render
from sketchdist.sketch.names import file_stem
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.drawing import Generator
from sketchdist.tasks.trained import load

MOST_COMPLETED = 1000


def sample(
    model: str,
    count: int,
    out: str,
    label: str | None,
    seed: int,
    format: str,
    steps: int | None,
    guidance: float | None,
    complete: str | None,
    animate: bool,
    overrides: Sequence[str],
) -> None:
    if animate and format not in ("svg", "gif"):
        raise UserError(f"A {format} file cannot be animated. Use --format svg or gif.")
    changes = config.with_overrides({}, [override.removeprefix("model.") for override in overrides])
    generator, out = load(model, task="generate", changes=changes), storage.absolute(out)
    if complete is None:
        sketches, name = generator.draw(generator.labels(count, label), seed, steps, guidance), label or "samples"
    else:
        given, name = _unfinished(complete), f"{complete.rpartition('/')[2].partition('.')[0]}-completed"
        sketches, count = _completions(generator, given, count, label, seed, steps, guidance), count * len(given)
    synthetic, lines = generator.card.synthetic, bytearray()
    formats = {
        "svg": lambda sketch: sketch.to_svg(exact=complete is not None, animated=animate),
        "png": lambda sketch: render.png(generator.picture(sketch)),
        "gif": Sketch.to_gif,
    }

    def write(sketch: Sketch) -> None:
        stem = f"{file_stem(name)}-" * (complete is not None) + f"{file_stem(sketch.label)}-{sketch.id}"
        storage.write(storage.join(out, f"{stem}.{format}"), formats[format](sketch), durable=False)

    with closing(Progress("Drawing")) as progress, ThreadPoolExecutor(16 if storage.is_remote(out) else 1) as pool:
        done = 0
        while batch := list(itertools.islice(sketches, 256)):
            if format == "ndjson":
                lines += b"".join(_line(sketch, synthetic) for sketch in batch)
            else:
                list(pool.map(write, batch))
            done += len(batch)
            if count > 256:
                progress.show(done / count, f"{done:,} of {count:,}")
    if format == "ndjson":
        out = storage.join(out, f"{file_stem(name)}-{seed}.ndjson")
        storage.write(out, bytes(lines))
    origin = ", from a model of synthetic doodles," * synthetic
    say(f"Wrote {counted(count, 'sketch')}{origin} to {'the folder ' * (format != 'ndjson')}{out}")


def _unfinished(source: str) -> list[Sketch]:
    given = list(itertools.islice(datasets.sketches([source]), MOST_COMPLETED + 1))
    if not 0 < len(given) <= MOST_COMPLETED:
        raise UserError(
            f"--complete takes 1 to {MOST_COMPLETED:,} sketches, and {source} has {'more' if given else 0}."
        )
    return given


def _completions(
    generator: Generator,
    given: list[Sketch],
    count: int,
    label: str | None,
    seed: int,
    steps: int | None,
    guidance: float | None,
) -> Iterator[Sketch]:
    for number, sketch in enumerate(given):
        for whole in generator.complete(sketch, count, label, seed, steps=steps, guidance=guidance):
            yield replace(whole, id=f"{whole.id}-{number}") if len(given) > 1 else whole


def _line(sketch: Sketch, synthetic: bool) -> bytes:
    drawing = [np.ascontiguousarray(stroke.T, np.float64) for stroke in sketch.strokes]
    record = {"word": sketch.label, "key_id": sketch.id, "drawing": drawing} | (
        {"synthetic": True} if synthetic else {}
    )
    return orjson.dumps(record, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
