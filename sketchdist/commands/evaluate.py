"""`sketchdist evaluate`."""

from collections.abc import Sequence
from typing import Any

from sketchdist import config
from sketchdist.commands import datasets
from sketchdist.errors import UserError
from sketchdist.settings import Section
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data, Split
from sketchdist.tasks.trained import load


class _Choice(Section):
    split: Split | None = None


def evaluate(model: str, sources: Sequence[str], overrides: Sequence[str]) -> dict[str, Any]:
    """Scores the test split. A source that has none, and that the model did not learn from, is scored whole."""
    classifier = load(model, task="classify")
    card = classifier.card
    given = config.with_overrides({}, [override.removeprefix("data.") for override in overrides])
    split = config.check(_Choice, {"split": given.pop("split", None)}, "evaluate").split

    def recipe(values: dict[str, Any]) -> Data:
        return config.check(Data, values | {"source": list(sources)}, "evaluate")

    found = datasets.find(recipe(card.recipe | {key: given[key] for key in given if key not in card.recipe}))
    learnt_from = not found.datasets and found.fingerprint() == card.fingerprint
    shares = {key: card.recipe[key] for key in ("valid_share", "test_share")}
    if not (learnt_from or found.datasets or split):
        shares = {"valid_share": 0, "test_share": 1}  # what no folder or key calls train or valid is test
    if given or not learnt_from:
        found = inputs.find(recipe({"preprocess": card.recipe["preprocess"]} | shares | given))
        if not (split or found.datasets):
            stated = [file for file in found.files if getattr(file, "split", None) == "test"]
            found.files = stated or found.files
    dataset, split = datasets.obtain(found), split or "test"
    if not dataset.manifest.size(split):
        raise UserError(f"The data has no {split} sketches. Choose others with split=valid or split=train.")
    scores = classifier.score(dataset, split) | {"split": split, "synthetic": dataset.manifest.synthetic}
    return scores | {"skipped": dataset.manifest.tally["skipped"], "examples": dataset.manifest.tally["examples"]}
