"""`sketchdist inspect`: describes sketch files, a dataset, a model, a run or a sweep."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from sketchdist import config, storage
from sketchdist.commands import describe
from sketchdist.commands.run_folder import Run
from sketchdist.commands.stage_folder import StageFolder
from sketchdist.errors import UserError
from sketchdist.formats import pairing
from sketchdist.formats.file import SourceFile
from sketchdist.formats.read import Chunk
from sketchdist.formats.sources import is_named
from sketchdist.formats.tally import Tally
from sketchdist.monitoring import history
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data
from sketchdist.sketch.names import class_key
from sketchdist.sweeps.record import Sweep
from sketchdist.tasks.card import Card
from sketchdist.training.checkpoints import Checkpoints


def inspect(paths: Sequence[str]) -> dict[str, Any]:
    if len(paths) == 1 and paths[0] and not is_named(paths[0]):
        uri = storage.absolute(paths[0])
        if Run.is_in(uri):
            return _run(uri)
        if Sweep.is_in(uri):
            return _sweep(uri)
        if Card.is_in(uri):
            return _model(uri)
    found = _find(config.check(Data, {"source": list(paths)}, "inspect"))
    if found.ready:
        found.ready.verify()
        return describe.dataset(found.ready) | {"verified": True}
    return _files(found)


def _find(data: Data) -> inputs.Inputs:
    """As pairs, where files can be taken so."""
    if not any(map(is_named, data.source)):
        with suppress(UserError):
            return inputs.find(data.model_copy(update={"pairs": True}))
    return inputs.find(data)


def _files(found: inputs.Inputs) -> dict[str, Any]:
    classes: Counter[str] = Counter()
    splits: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    strokes = points = 0
    pairs = _Pairs(found)
    for file, chunk in found.chunks():
        sketches = chunk.sketches
        pairs.add(chunk, file)
        for name, count in zip(
            sketches.classes, np.bincount(sketches.labels, minlength=len(sketches.classes)).tolist(), strict=True
        ):
            classes[spelling.setdefault(class_key(name), name)] += count
        splits.update({chunk.split: len(sketches)} if chunk.split else {})
        strokes, points = strokes + len(sketches.stroke_offsets) - 1, points + len(sketches.points)
        found.tally.noted.update({"unrecognized": count} if (count := int((~chunk.recognized).sum())) else {})
    photos = pairs.conclude()
    return {
        "kind": "sketch files",
        "synthetic": found.synthetic,
        "files": len(found.files),
        "sketches": classes.total(),
        "strokes": strokes,
        "points": points,
        "splits": dict(splits),
        "classes": dict(sorted((+classes).items())),
        **photos,
        "ignored": found.ignored,
        **found.tally.to_json(),
    }


class _Pairs:
    """Matches photos by name, without reading them. If no sketch has one, they are stray files like any other."""

    def __init__(self, found: inputs.Inputs) -> None:
        self.found, self.tally, self.matches = found, Tally(), Counter[int]()
        self.places = [place for file in found.photos for place, _ in pairing.photos_in(file)]
        self.matcher = pairing.Matcher(self.places, [file for file in found.files if isinstance(file, SourceFile)])

    def add(self, chunk: Chunk, file: inputs.Input) -> None:
        if self.places and isinstance(file, SourceFile):
            self.matches.update(
                number for number in self.matcher.match(chunk, file, self.tally).tolist() if number >= 0
            )

    def conclude(self) -> dict[str, int]:
        if not self.matches:
            self.found.ignored = sorted(
                [*self.found.ignored, *(f.name for f in self.found.photos if f.kind == "photo")]
            )
            return {}
        for number, place in enumerate(self.places):
            self.tally.note(pairing.NO_SKETCH, place.name, number not in self.matches)
        self.found.tally.merge(self.tally)
        return {"photos": len(self.places), "paired_photos": len(self.matches), "pairs": self.matches.total()}


def _model(uri: str) -> dict[str, Any]:
    card = Card.load(uri)
    card.weights(uri)  # which checks them
    facts = card.model_dump(include={"task", "synthetic", "step", "parameters", "scores", "settings", "recipe"})
    network = f"{card.settings['name']} ({card.settings['size']})"
    return {"kind": "model", "path": uri, "network": network, "classes": dict.fromkeys(card.classes)} | facts


def _sweep(uri: str) -> dict[str, Any]:
    states = Counter(outcome.state for outcome in Sweep.load(uri).outcomes.values())
    summary = _state("sweep", uri, history.result(uri))
    return summary | {"trials": dict(states), "table": storage.join(uri, "table.md")}


def _run(uri: str) -> dict[str, Any]:
    model, result = storage.join(uri, "model"), history.result(uri)
    summary = (_model(model) if Card.is_in(model) else {}) | _state("run", uri, result)
    summary["checkpoints"] = [checkpoint.position.step for checkpoint in Checkpoints(uri).committed()]
    if stages := StageFolder(uri, "", None).progress():
        summary["stages"] = stages
    return summary | (result or {})


def _state(kind: str, uri: str, result: dict[str, Any] | None) -> dict[str, Any]:
    return {"kind": kind, "path": uri, "finished": bool(result), "state": "finished" if result else "unfinished"}
