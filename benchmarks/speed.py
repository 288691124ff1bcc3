"""Trains a default GPU model through Ray, DeepSpeed and the shard loader, then uses it, beside the authors' code.

python benchmarks/speed.py generate --data SOURCE [--peer DIR] [key=value...]
python benchmarks/speed.py classify --data SOURCE [--peer DIR] [key=value...]
"""

import argparse
import json
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peer
import torch

import sketchdist
from sketchdist.commands import datasets
from sketchdist.shards.settings import Data

JOBS = {"generate": "train_gen.yaml", "classify": "train_cls.yaml"}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
GPU = DEVICE.type == "cuda"


def show(name: str, value: float, unit: str = "sketches/s") -> None:
    print(f"RESULT {name}: {value:,.{0 if value >= 100 else 3}f} {unit}", flush=True)


def seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """The median, after one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def train(task: str, overrides: list[str]) -> str:
    output = sketchdist.run(Path(__file__).parents[1] / "jobs" / JOBS[task], overrides)["output"]
    rows = [json.loads(line) for line in Path(output, "metrics.jsonl").read_text().splitlines()]
    show("train, median", statistics.median(row["sketches_per_second"] for row in rows[1:]))
    show("waiting for data, mean", 100 * statistics.mean(row["data_wait"] for row in rows[1:]), "% of the time")
    if GPU:
        show("peak memory in training", rows[0]["gpu_gib"], "GiB")
    return output


def generate(output: str) -> None:
    model, count = sketchdist.load(output), 5120 if GPU else 32
    show("parameters", model.card.parameters / 1e6, "million")
    for compile in (False, True) if GPU else (False,):
        took = seconds(lambda c=compile: model.sample(count, compile=c), 1)
        show(f"generate {count:,}" + ", compiled" * compile, count / took)


def classify(output: str, source: str) -> None:
    model = sketchdist.load(output)
    show("parameters", model.card.parameters / 1e6, "million")
    dataset, split = datasets.obtain(datasets.find(Data(source=[source]))), "train" if GPU else "valid"
    for compile in (False, True) if GPU else (False,):
        took = seconds(lambda c=compile: model.score(dataset, split, compile=c), 3 if GPU else 1)
        show("classify from shards" + ", compiled" * compile, dataset.manifest.size(split) / took)
    model, sketches = sketchdist.load(output, "cpu"), sketchdist.read(dataset.uri)
    show("classify one sketch on the CPU", 1000 * seconds(lambda: model.classify(next(sketches)), 100), "ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=JOBS)
    parser.add_argument("--data", default="builtin:doodles", help="the default is synthetic")
    parser.add_argument("--peer", metavar="DIR", help="a checkout of github.com/xcheng-tsinghua/sdgraph")
    parser.add_argument("overrides", nargs="*", metavar="key=value", default=[])
    arguments = parser.parse_intermixed_args()
    print(
        f"{torch.cuda.get_device_name() if GPU else f'{torch.get_num_threads()} CPU cores'}, torch {torch.__version__}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        overrides = [f"output={scratch}/run", f"data.source={arguments.data}", "model.size=base"]
        if not any(override.startswith(("train.steps", "train.minutes")) for override in arguments.overrides):
            overrides += ["train.steps=1000", "train.compile=true"] if GPU else ["train.steps=30", "train.log_every=5"]
        output = train(arguments.task, overrides + arguments.overrides)
        generate(output) if arguments.task == "generate" else classify(output, arguments.data)
    if arguments.peer and arguments.task == "generate":
        for name, rate in peer.generator(arguments.peer, DEVICE):
            show(f"authors' code, {name}", rate)
    elif arguments.peer:
        for tuned in (False, True) if GPU else (False,):
            for name, rate in peer.classifier(arguments.peer, DEVICE, tuned):
                show(f"authors' code, {name}", rate)


if __name__ == "__main__":
    main()
