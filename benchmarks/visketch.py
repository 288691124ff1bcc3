"""Trains ViSketch-GPT's default jobs and measures them. Finished runs in OUT are measured without being trained again.

    python benchmarks/visketch.py OUT [--draw SOURCE --judge MODEL] [--name SOURCE] [--only PART...] [key=value...]

With --draw: the generator, for 8 minutes; the judge's scores of stage 1 alone, of waves and of leaf by leaf; the
same for real sketches' fields, and for pixels in place of strokes, which needs a ResNet as the judge; seams; a grid of
the three in OUT/grid.png; and speed. With --name: the classifier, for 5 minutes, with and without pretraining. Each
key=value goes to the jobs. Choose settings with --split valid, and score test once.
"""

import argparse
import itertools
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from speed import GPU, seconds, show
from torch import Tensor
from torch.nn import functional as F

import sketchdist
from sketchdist.commands import datasets
from sketchdist.commands.fid import fid
from sketchdist.metrics.distances import frechet
from sketchdist.models.diffusion import PROCESSES, Sampler
from sketchdist.models.raster import REACH
from sketchdist.models.visketch.coarse import to_field
from sketchdist.models.visketch.field import enlarged, shrunk
from sketchdist.models.visketch.settings import PATCH
from sketchdist.monitoring.progress import clock
from sketchdist.scoring.sides import Stored
from sketchdist.shards.settings import Data
from sketchdist.sketch.keys import SAMPLING, keys
from sketchdist.sketch.names import class_key
from sketchdist.tasks.base import make_task
from sketchdist.tasks.trained import load

JOBS = Path(__file__).parents[1] / "jobs"
WAYS = {"stage 1 alone": {"refine": False}, "waves": {"order": "waves"}, "leaf by leaf": {"order": "leaves"}}
PARTS = ("train", "scores", "ceiling", "pixels", "pictures", "speed")
BATCH = 512 if GPU else 50


def train(job: str, output: Path, source: str, minutes: float, overrides: list[str]) -> None:
    length = [] if any(word.startswith("train.steps=") for word in overrides) else [f"train.minutes={minutes}"]
    began = time.perf_counter()
    result = sketchdist.run(JOBS / job, [f"output={output}", f"data.source={source}", *length, *overrides])
    show(
        f"{output.name}, trained for",
        result["seconds"] / 60,
        f"minutes, in a call of {clock(time.perf_counter() - began)}",
    )
    for name, value in result["scores"].items():
        if name.startswith(("tokenizer_", "top")):
            show(f"{output.name}, {name}", value, "")


def scores(run: str, arguments: argparse.Namespace) -> None:
    common = [f"features={arguments.judge}", f"split={arguments.split}", f"count={arguments.count}", "search=0"]
    for way, changes in WAYS.items():
        found = fid(run, [arguments.draw], [*common, *(f"{key}={value}" for key, value in changes.items())], "fid")
        show(f"{way}, judge top-1", 100 * found["top1"], f"% (real sketches: {100 * found['real_top1']:.1f})")
        show(f"{way}, judge distance", found["fid"], f"(real sketches: {found['floor'] or np.nan:.1f})")


def real_fields(model: Any, arguments: argparse.Namespace) -> Tensor:
    """Of real sketches of each class in turn, as samples are."""
    dataset = datasets.obtain(datasets.find(Data(source=[arguments.draw], **model.card.recipe)))
    classes = [class_key(model.classes[label]) for label in model.labels(arguments.count, None)]
    task, side = make_task(model.card), Stored("", dataset, [arguments.split], ["train"]).side(classes, BATCH)
    passes = (
        task.passes(real, keys(np.arange(len(real))), BATCH, fixed=False, training=False) for real in side.batches
    )
    return torch.cat([task.fields(*one[1:]) for one in itertools.chain.from_iterable(passes)]).to(model.device)


def inputs(model: Any, count: int) -> list[Tensor]:
    """The keys and labels of the first samples of seed 0."""
    arrays = keys(0, SAMPLING, np.arange(count)), model.labels(count, None)
    return [torch.from_numpy(array).to(model.device) for array in arrays]


def stage_one(model: Any, count: int) -> Tensor:
    settings = model.settings
    sampler = Sampler(PROCESSES[settings.process], model.model.coarse, settings.guidance, len(model.classes))
    batches = zip(*(tensor.split(BATCH) for tensor in inputs(model, count)), strict=True)
    shape, steps = (settings.leaf,) * 2, settings.sampler_steps
    return to_field(torch.cat([sampler.run(sampler.step, *batch, shape, steps) for batch in batches]))


def margins(model: Any, fields: Tensor) -> Tensor:
    batches = zip(*(tensor.split(BATCH) for tensor in (fields, *inputs(model, len(fields)))), strict=True)
    return torch.cat([model.margins(*batch, capture=False) for batch in batches])


def top1(judge: Any, features: Tensor, model: Any) -> float:
    known = [class_key(name) for name in judge.classes]
    right = [known.index(class_key(model.classes[label])) for label in model.labels(len(features), None)]
    return 100 * float(np.mean(judge.model.head(features).argmax(1).cpu().numpy() == right))


def ceiling(run: str, arguments: argparse.Namespace) -> None:
    """What a perfect stage 1 would score, with no refiner, with this one and with a perfect one."""
    alone, waves, judge = load(run, changes=WAYS["stage 1 alone"]), load(run), load(arguments.judge)
    settings, fields = alone.settings, real_fields(alone, arguments)
    shown = {
        "low resolution": margins(alone, shrunk(fields, settings.leaf)),
        "low resolution, refined": margins(waves, shrunk(fields, settings.leaf)),
        "full resolution": fields * settings.truncation * settings.resolution,
    }
    for name, pictures in shown.items():
        features = judge.embed(alone.traced(picture, "", "") for picture in pictures.cpu().numpy())
        found = top1(judge, torch.from_numpy(features).to(judge.device), alone)
        show(f"real sketches at {name}, judge top-1", found, "%")


def framed(ink: Tensor, side: int) -> Tensor:
    """[pictures, 1, side, side], centred on their ink and scaled as preprocessing would their strokes."""
    place = (2 * torch.arange(ink.shape[-1], device=ink.device) + 1) / ink.shape[-1] - 1
    profiles = torch.stack([ink.sum(1), ink.sum(2)], 1)
    centres = F.normalize(profiles, p=1, dim=2) @ place
    reached = torch.stack([ink.amax(1), ink.amax(2)], 1) >= ink.amax((1, 2), keepdim=True) / 2
    scales = REACH * ((place - centres[..., None]).abs() * reached).amax((1, 2), keepdim=True)
    matrices = torch.cat([scales * torch.eye(2, device=ink.device), centres[..., None]], 2)
    grid = F.affine_grid(matrices, [len(ink), 1, 2 * side, 2 * side], align_corners=False)
    return F.avg_pool2d(F.grid_sample(ink[:, None], grid, align_corners=False), 2)


def pixels(run: str, arguments: argparse.Namespace) -> None:
    """The paper's protocol: the judge, a ResNet, is shown the clipped fields themselves, and nothing is traced."""
    alone, waves, judge = load(run, changes=WAYS["stage 1 alone"]), load(run), load(arguments.judge)
    settings, fields = alone.settings, stage_one(alone, arguments.count)
    unit = settings.truncation * settings.resolution

    def features(pictures: Tensor) -> Tensor:
        inks = (0.5 - pictures).clamp(0, 1).split(BATCH)
        return torch.cat([judge.model.body(framed(ink, judge.settings.resolution)) for ink in inks])

    real = features(unit * real_fields(alone, arguments))
    show("pixels of real sketches, judge top-1", top1(judge, real, alone), "%")
    shown = {
        "stage 1, resized and clipped at 0": unit * enlarged(fields, settings.resolution),
        "stage 1 alone": margins(alone, fields),
        "waves": margins(waves, fields),
    }
    for name, pictures in shown.items():
        found = features(pictures)
        show(f"pixels of {name}, judge top-1", top1(judge, found, alone), f"% (distance {frechet(found, real):.1f})")


def seams(pictures: np.ndarray, leaf: int) -> float:
    """The mean step in grey across the edges of leaves, over that a patch to either side. Without seams it is 1."""
    steps = sum(np.abs(np.diff(side.astype(float))).mean((0, 1)) for side in (pictures, pictures.swapaxes(1, 2)))
    edges = np.arange(leaf - 1, len(steps), leaf)
    return float(2 * steps[edges].sum() / (steps[edges - PATCH] + steps[edges + PATCH]).sum())


def pictures(run: str, out: Path) -> None:
    """The grid has a row for each way, twice over."""
    rows = []
    for way, changes in WAYS.items():
        model = load(run, changes=changes)
        drawn = np.stack([np.asarray(model.picture(sketch)) for sketch in model.sample(100)])
        show(f"{way}, seams", seams(drawn, model.settings.leaf), "")
        rows.append(drawn)
    grid = np.block([list(row[start : start + 10]) for start in (0, 10) for row in rows])
    Image.fromarray(grid).save(out / "grid.png")


def speed(run: str) -> None:
    """On a GPU, one sketch is refined by CUDA graphs, as `sample(1, batch_size=1)` does it."""
    models, count = {way: load(run, changes=changes) for way, changes in WAYS.items()}, 5120 if GPU else 64
    for way, model in models.items():
        show(f"{way}, {count:,} traced", count / seconds(lambda model=model: model.sample(count), 1))

    model, few = models["waves"], 32 if GPU else 10
    settings, tree, fields, batch = model.settings, model.model.tree, stage_one(model, few), inputs(model, few)
    leaves = tree.leaves(tree.levels(enlarged(fields, settings.resolution), settings.split)).sum(1).tolist()

    def latency(way: str, i: int) -> float:
        one = [tensor[i, None] for tensor in (fields, *batch)]
        return seconds(lambda: models[way].margins(*one, capture=GPU).cpu(), 1)

    pairs = [(latency("leaf by leaf", i), latency("waves", i)) for i in range(few)]
    fullest = [pair for pair, count in zip(pairs, leaves, strict=True) if count == max(leaves)]
    slow, fast = map(statistics.median, zip(*fullest, strict=True))
    show(f"refining one sketch of {max(leaves)} leaves, leaf by leaf", 1000 * slow, "ms")
    show("the same in waves", 1000 * fast, f"ms, or {slow / fast:.2f} times as fast")
    show(f"mean gain of waves, at {np.mean(leaves):.1f} leaves", statistics.mean(a / b for a, b in pairs), "times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--draw")
    parser.add_argument("--judge")
    parser.add_argument("--name")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--split", default="test", choices=["valid", "test"])
    parser.add_argument("--count", type=int, default=2000)
    arguments = parser.parse_intermixed_args()
    out, parts, run = arguments.out, arguments.only, str(arguments.out / "generator")
    if arguments.draw:
        if {"scores", "ceiling", "pixels"} & set(parts) and not arguments.judge:
            parser.error("scores, ceiling and pixels need --judge")
        if "train" in parts:
            train("train_visketch.yaml", out / "generator", arguments.draw, 8, arguments.overrides)
        if "scores" in parts:
            scores(run, arguments)
        if "ceiling" in parts:
            ceiling(run, arguments)
        if "pixels" in parts:
            pixels(run, arguments)
        if "pictures" in parts:
            pictures(run, out)
        if "speed" in parts:
            speed(run)
    if arguments.name and "train" in parts:
        for name, more in {"pretrained": [], "from_scratch": ["stages.pretrain.share=0"]}.items():
            train("train_visketch_cls.yaml", out / name, arguments.name, 5, [*arguments.overrides, *more])


if __name__ == "__main__":
    main()
