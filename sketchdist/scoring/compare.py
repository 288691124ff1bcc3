"""Compares samples with real sketches or images, overall and for each class."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import torch

from sketchdist.errors import UserError
from sketchdist.metrics import distances
from sketchdist.scoring import cautions, copies
from sketchdist.scoring.measure import RENDERER, Map, Measured, Tools, measure
from sketchdist.scoring.networks import Protocol
from sketchdist.scoring.sides import Collection, Generators, Images, Side, Stored, in_turn, like
from sketchdist.sketch.names import class_key
from sketchdist.tasks.card import Card

BATCH = {True: 512, False: 32}
"""By whether on a GPU."""


class Comparison:
    """Settles what is compared when it is made, which is quick. `run` does the work."""

    def __init__(self, protocol: Protocol, samples: Collection, real: Collection, usual: int) -> None:
        """`usual` is the most of each that are scored if the count is `auto`."""
        self.protocol, self.samples, self.real, self.notes = protocol, samples, real, list(real.notes)
        asked = None if protocol.settings.count == "auto" else protocol.settings.count
        own, theirs = samples.available(), real.available()
        if shared := own.keys() & theirs.keys():
            if others := len(own) + len(theirs) - 2 * len(shared):
                self.notes.append(f"{others:,} classes are left out, as only one side has them.")
            own, theirs = (Counter({name: n for name, n in side.items() if name in shared}) for side in (own, theirs))
        self.real_classes = in_turn(theirs, asked or usual)
        if isinstance(samples, Generators):
            count = asked or len(self.real_classes)
            self.sample_classes = like(self.real_classes, count) if shared else in_turn(own, count)
        else:
            self.sample_classes = in_turn(own, asked or usual)
        for title, classes in ((real.title, self.real_classes), (samples.title, self.sample_classes)):
            if len(classes) < 2:
                raise UserError(
                    f"A score needs at least 2 sketches or images a side, and there are fewer among the "
                    f"{title}. Give more. Those that a generator learnt from count only with split=train."
                )

    @property
    def traced(self) -> bool:
        """A judge reads strokes. Where one side has only pictures, both are traced, so that they are seen alike."""
        return bool(self.protocol.judge) and self._has_images

    @property
    def _has_images(self) -> bool:
        return any(isinstance(side, Images) for side in (self.samples, self.real))

    @property
    def size(self) -> int:
        """About how many sketches there are to measure."""
        return 2 * len(self.sample_classes) + len(self.real_classes)

    def run(self, map: Map, gpu: bool) -> dict[str, Any]:
        sides, notes = self._sides(BATCH[gpu]), list(self.notes)
        done = iter(map("Scoring", measure, [batch for side in sides for batch in side.batches]))
        measured = [_joined([next(done) for _ in side.batches]) for side in sides]
        if self.protocol.features and len(sides) < 3:
            notes.append("There is no floor, as that needs as many further real sketches. Give them, or a lower count.")
        if self.protocol.features:
            notes += cautions.of_distances(min(len(self.sample_classes), len(self.real_classes)))
        self._judge(sides, measured, notes)
        facts = self._find_copies(map, sides, measured, notes)
        rows = [_rows_by_class(side) for side in sides]
        classes = [name for name in sorted(rows[1]) if name and all(len(own[name]) > 1 for own in rows[:2])]
        groups = [measured] + [
            [_taken(m, own[name]) for m, own in zip(measured, rows, strict=True)] for name in classes
        ]
        alone = len(classes) == 1 and all(len(own) == 1 for own in rows)  # then that class is the whole
        overall, *each = map("Comparing", summarise, groups[:1] if alone else groups)
        per_class = {
            self.real.names[name]: scores for name, scores in zip(classes, each or [overall] * alone, strict=True)
        }
        return self._named() | overall | facts | {"per_class": per_class, "notes": notes}

    def _sides(self, size: int) -> list[Side]:
        """The samples, the reference, and if there are enough, other real sketches in the samples' place."""
        own, real = self.sample_classes, self.real_classes
        others = own if set(own) <= set(real) else like(real, len(own))
        floor = self.real.side(others, size, after=real) if self.protocol.features else None
        return [side for side in (self.samples.side(own, size), self.real.side(real, size), floor) if side]

    def _judge(self, sides: list[Side], measured: list[Measured], notes: list[str]) -> None:
        """Adds `rank`: where the judge put each one's class, from 0, or 3 past its best three. -1 if it has none."""
        if not self.protocol.judge:
            return
        known = {class_key(name): label for label, name in enumerate(Card.load(self.protocol.judge.source).classes)}
        for side, one in zip(sides, measured, strict=True):
            labels = np.array([known.get(name, -1) for name in side.classes])
            right = one["ranking"] == labels[:, None]
            one["rank"] = np.select([labels < 0, right.any(1)], [-1, right.argmax(1)], 3)
        if unknown := set(sides[0].classes) - known.keys():
            notes.append(f"Top-1 and top-3 leave out {len(unknown):,} classes that the judge does not know.")

    def _find_copies(self, map: Map, sides: list[Side], measured: list[Measured], notes: list[str]) -> dict[str, int]:
        """Adds `gap`, from each sketch to the nearest training sketch."""
        real, most = self.real, self.protocol.settings.search
        if not (most and "thumbnails" in measured[0] and isinstance(real, Stored)):
            return {}
        if "train" in real.chosen or not real.counts(["train"]):
            notes.append(
                "Near-copies are not counted, as that needs a reference with both training and other sketches."
            )
            return {}
        queries = np.concatenate([one["thumbnails"] for one in measured[:2]])
        gaps, searched = copies.gaps(map, queries, sides[0].classes + sides[1].classes, real, most)
        measured[0]["gap"], measured[1]["gap"] = np.split(gaps, [len(sides[0].classes)])
        return {"searched": searched}

    def _named(self) -> dict[str, Any]:
        features, judge = self.protocol.features, self.protocol.judge
        named = {"samples": self.samples.title, "reference": self.real.title}
        if features:
            renderer = "the judge's own" if features.kind == "judge" else RENDERER
            renderer += "; images binarised at their own size" * self._has_images
            renderer += "; the judge's strokes traced from binarised pictures" * self.traced
            named |= {"name": features.distance, "features": str(features), "renderer": renderer}
        return named | ({"judge": str(judge)} if judge and judge != features else {})


def summarise(tools: Tools, group: list[Measured]) -> dict[str, Any]:
    """The scores of samples against a reference, and of any third set against it as the floor."""
    samples, real = group[:2]
    scores: dict[str, Any] = {}
    if "features" in samples:
        own, reference, *others = (torch.from_numpy(one["features"]).to(tools.device) for one in group)
        if not own.isfinite().all():
            raise UserError(f"{tools.protocol.features} gave features that are not finite.")
        floor = distances.frechet(others[0], reference) if others and len(others[0]) == len(own) else None
        scores = {"fid": distances.frechet(own, reference), "floor": floor, "kid": distances.kid(own, reference)}
        scores["precision"], scores["recall"] = distances.precision_and_recall(own, reference)
    for prefix, one in (("", samples), ("real_", real)):
        scores[f"{prefix}count"] = len(next(iter(one.values())))
        if "rank" in one and (known := one["rank"] >= 0).any():
            scores |= {f"{prefix}top{k}": float((one["rank"][known] < k).mean()) for k in (1, 3)}
        scores |= {prefix + name: float(one[name].mean()) for name in ("strokes", "ink") if name in one}
    if "gap" in samples:
        scores["near_copies"] = copies.near_copies(samples["gap"], real["gap"])
    return scores


def _joined(parts: list[Measured]) -> Measured:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _taken(measured: Measured, rows: list[int]) -> Measured:
    return {name: array[rows] for name, array in measured.items()}


def _rows_by_class(side: Side) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(side.classes):
        rows[name].append(row)
    return rows
