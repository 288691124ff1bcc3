"""Small sketches, models and commands for tests."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from filelock import FileLock

from sketchdist.models.encoder_settings import HEAVY
from sketchdist.sketch import render
from sketchdist.sketch.keys import keys
from sketchdist.sketch.preprocess import preprocess
from sketchdist.sketch.settings import Preprocess
from sketchdist.sketch.types import Sketch, Sketches
from sketchdist.tasks.base import make_task
from sketchdist.tasks.card import Card
from sketchdist.tasks.table import TASKS

ROOT = Path(__file__).resolve().parents[1]
BIN = Path(sys.executable).parent
CLASSES = ("ring", "zigzag", "cross")
DEVICE = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
SHORT = ["data.source=shapes", "cluster.device=cpu", "cluster.cpus_per_worker=1", "model.size=tiny", "train.steps=40"]
SHORT += ["train.batch_size=11", "train.warmup_steps=5", "train.log_every=1", "train.precision=fp32"]
"""Overrides for a job of a few seconds, on the `project` fixture's sketches."""
DEGENERATE = [[[[5, 5]]], [[[1, 1], [1, 1]]], [[[0, 7], [255, 7]]]]


def drawing(label, rng):
    """A noisy shape of the class, with up to three random scribbles."""
    t = np.linspace(0, 1, 12)
    shapes = {
        "ring": [np.stack([np.cos(6.28 * t), np.sin(6.28 * t)], 1)],
        "zigzag": [np.stack([2 * t - 1, 0.5 * (-1) ** np.arange(12)], 1)],
        "cross": [np.array([[-1.0, 0], [1, 0]]), np.array([[0.0, -1], [0, 1]])],
    }
    extra = [rng.uniform(-1, 1, 2) + rng.normal(0, 0.1, (rng.integers(1, 5), 2)) for _ in range(rng.integers(4))]
    return [100 * (stroke + rng.normal(0, 0.05, stroke.shape)) + 128 for stroke in shapes[label] + extra]


def sketches(count, seed=0, classes=CLASSES):
    rng = np.random.default_rng(seed)
    labels = [classes[i % len(classes)] for i in range(count)]
    return [Sketch(drawing(label, rng), label, f"{seed}-{i}") for i, label in enumerate(labels)]


def awkward():
    """A dot, a doubled dot, a flat line, and 500 strokes."""
    many = list(np.random.default_rng(0).uniform(0, 255, (500, 2, 2)))
    return [Sketch([np.array(s, float) for s in strokes], "ring") for strokes in [*DEGENERATE, many]]


def write_ndjson(path, items):
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = [{"word": s.label, "key_id": s.id, "drawing": [stroke.T.tolist() for stroke in s.strokes]} for s in items]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def task_of(name, recipe=None, /, *, lively=True, classes=CLASSES, **settings):
    """A tiny task. `lively` fills the layers that start at zero, so that every module affects the result."""
    kind, settings = TASKS[name].settings, (HEAVY if name == "classify" else {}) | settings
    card = Card(
        task=name,
        settings=kind(**kind(**settings).settled(False, [0, 1])).model_dump(mode="json"),
        classes=list(classes),
        synthetic=False,
        recipe={"preprocess": Preprocess(**recipe or {}).model_dump()},
        fingerprint="",
        mean_strokes=3,
        mean_points=80,
    )
    torch.manual_seed(0)
    task = make_task(card)
    for parameter in task.model.parameters():
        if lively and not parameter.any():
            torch.nn.init.normal_(parameter, std=0.05)
    return task


def stored(task, folder):
    task.card.save_with(safetensors.torch.save(task.model.state_dict()), str(folder))
    return str(folder)


def passes_of(task, items, size=None, *, fixed=False, training=True, first_key=0):
    batch = preprocess(Sketches.of(items), task.card.preprocess).sketches
    batch = batch.relabel([CLASSES.index(name) for name in batch.classes], CLASSES)
    return task.passes(
        batch, keys(first_key + np.arange(len(batch))), size or len(batch), fixed=fixed, training=training
    )


def write_inception(path):
    """A file like the published one, of random weights whose batch statistics suit sketches."""
    from pytorch_fid import inception

    torch.manual_seed(0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inception, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(torch.nn.Module, "load_state_dict", lambda *_: None)
        network = inception.fid_inception_v3()
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        network(torch.from_numpy(render.bitmaps(Sketches.of(sketches(3)), 299))[:, None].repeat(1, 3, 1, 1) / 127.5 - 1)
    torch.save(network.state_dict(), path)
    return path


def command(*words, cwd=ROOT, code=0, program="sketchdist", **options):
    """Runs an installed program, and checks its exit status. A user's mistake must come without a traceback."""
    # Heads that two test processes started at the same moment would find the same free port.
    with (
        FileLock(Path(tempfile.gettempdir(), f"sketchdist-tests-{os.getuid()}.lock"))
        if "up" in words
        else nullcontext()
    ):
        done = subprocess.run(
            [BIN / program, *map(str, words)], cwd=cwd, capture_output=True, text=True, timeout=400, **options
        )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    return done


def losses(run):
    return {row["step"]: row["loss"] for row in metrics(run)}


def metrics(run):
    return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]
