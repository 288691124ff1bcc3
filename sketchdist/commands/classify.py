"""`sketchdist classify`."""

import json
from collections.abc import Sequence

from sketchdist import config
from sketchdist.commands import datasets, describe
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import printable, warn
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data
from sketchdist.tasks.trained import load


def classify(model: str, files: Sequence[str], as_json: bool) -> None:
    """A line for each sketch. Any that cannot be read are counted on standard error."""
    found, classifier, count = (
        datasets.find(config.check(Data, {"source": list(files)}, "classify")),
        load(model, task="classify"),
        0,
    )
    if classifier.card.synthetic:
        warn("This model was trained on synthetic doodles.")
    for file in found.files:
        ready = isinstance(file, inputs.ShardFile) and found.data.preprocess == classifier.card.preprocess
        for chunk in inputs.read(file, found.tally):
            count += len(chunk.sketches)
            for id, (label, scores) in zip(
                chunk.sketches.ids, classifier.predictions(chunk.sketches, preprocessed=ready), strict=True
            ):
                if as_json:
                    print(json.dumps({"file": file.name, "id": id.decode(), "label": label, "scores": scores}))
                else:
                    ranking = ", ".join(f"{name} {p:.1%}" for name, p in scores.items())
                    print(printable(f"{file.name} {id.decode()}: {ranking}").replace("\n", " "))
    for line in describe.losses(found.tally.to_json()):
        warn(line)
    if not count:
        raise UserError("No sketch could be read.")
