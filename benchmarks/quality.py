"""Judges a generator with a trained classifier that knows its classes.

    python benchmarks/quality.py GENERATOR JUDGE --data SOURCE [--split valid] [--steps N...] [--guidance G...]

The distance is the Fréchet distance of the judge's features, between as many samples as real sketches of each class.
It is not FID, and compares only under one judge and one count. Choose settings on `valid`, and score `test` once.
"""

import argparse
import itertools
from collections import defaultdict
from typing import Any

import numpy as np

import sketchdist
from sketchdist.commands import datasets
from sketchdist.shards.settings import Data
from sketchdist.sketch.names import class_key
from sketchdist.sketch.types import Sketch


def frechet(a: np.ndarray, b: np.ndarray) -> float:
    first, second = np.cov(a.T), np.cov(b.T)
    values, vectors = np.linalg.eigh(first)
    root = vectors * np.sqrt(values.clip(0)) @ vectors.T
    overlap = np.sqrt(np.linalg.eigvalsh(root @ second @ root).clip(0)).sum()
    return float(np.square(a.mean(0) - b.mean(0)).sum() + first.trace() + second.trace() - 2 * overlap)


def real_sketches(generator: Any, source: str, split: str, most: int) -> dict[str, list[Sketch]]:
    """By class, from the same splits that the generator's training made."""
    dataset = datasets.obtain(datasets.find(Data(source=[source], **generator.card.recipe)))
    found = defaultdict(list)
    for shard in dataset.manifest.shards:
        for sketch in itertools.chain.from_iterable(dataset.read_shard(shard) if shard.split == split else []):
            found[sketch.label].append(sketch)
    return {label: sketches[:most] for label, sketches in sorted(found.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("generator")
    parser.add_argument("judge")
    parser.add_argument("--data", required=True)
    parser.add_argument("--split", default="valid", choices=["valid", "test"])
    parser.add_argument("--per-class", type=int, default=200)
    parser.add_argument("--steps", type=int, nargs="+", default=[None])
    parser.add_argument("--guidance", type=float, nargs="+", default=[None])
    arguments = parser.parse_args()
    generator, judge = sketchdist.load(arguments.generator), sketchdist.load(arguments.judge)
    real = real_sketches(generator, arguments.data, arguments.split, arguments.per_class)
    reference = judge.embed(itertools.chain(*real.values()))

    def report(name: str, sketches: list[Sketch]) -> None:
        named = [
            class_key(p.label) == class_key(s.label) for p, s in zip(judge.classify(sketches), sketches, strict=True)
        ]
        distance, strokes = frechet(reference, judge.embed(sketches)), np.mean([len(s.strokes) for s in sketches])
        scores = f"distance {distance:.2f}, top-1 {np.mean(named):.1%}, {strokes:.1f} strokes"
        print(f"{name}: {scores}, {len(sketches):,} sketches", flush=True)

    others = real_sketches(generator, arguments.data, "train", arguments.per_class)
    report("real training sketches", [sketch for label in real for sketch in others[label][: len(real[label])]])
    labels = np.concatenate([generator.labels(len(sketches), label) for label, sketches in real.items()])
    for steps, guidance in itertools.product(arguments.steps, arguments.guidance):
        report(
            f"steps {steps or 'default'}, guidance {guidance or 'default'}",
            list(generator.draw(labels, 0, steps, guidance)),
        )


if __name__ == "__main__":
    main()
