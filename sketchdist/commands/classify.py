"""`sketchdist classify`."""

import json
from collections.abc import Sequence

from sketchdist.commands.queries import Queries, answer


def classify(model: str, files: Sequence[str], as_json: bool) -> None:
    """A line for each sketch."""
    queries = Queries(model, files, "classify")
    for names, sketches, ready in queries:
        predictions = queries.model.predictions(sketches, preprocessed=ready)
        for file, id, (label, scores) in zip(names, sketches.ids, predictions, strict=True):
            if as_json:
                print(json.dumps({"file": file, "id": id.decode(), "label": label, "scores": scores}))
            else:
                ranking = ", ".join(f"{name} {p:.1%}" for name, p in scores.items())
                print(answer(file, id.decode(), ranking))
