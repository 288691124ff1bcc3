"""`sketchdist evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from sketchdist import config
from sketchdist.commands import datasets
from sketchdist.commands.fid import fid
from sketchdist.errors import UserError
from sketchdist.monitoring.progress import warn
from sketchdist.scoring.cautions import with_notes
from sketchdist.settings import Section
from sketchdist.shards import shapes
from sketchdist.shards.dataset import Blocks, Dataset
from sketchdist.shards.settings import Data, Split
from sketchdist.sketch.names import class_key
from sketchdist.tasks.card import Card
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.trained import checked_card, load

MOST_TRAINED_ON = 0.1
"""Of the sketches scored. Honest test sets hold a few copies of training sketches, such as dots and straight lines."""
BLOCKS_CHECKED = 1000


class _Choice(Section):
    split: Split | None = None


def evaluate(model: str, sources: Sequence[str], overrides: Sequence[str]) -> dict[str, Any]:
    """Scores the source's test split, or all of a source that names no splits and that the model did not learn from."""
    does = TASKS[checked_card(model)[1].task].does
    if does == "generate":
        return fid(model, sources, overrides, "evaluate")
    trained = load(model, task="retrieve" if does == "retrieve" else "classify")
    given = config.with_overrides({}, [override.removeprefix("data.") for override in overrides])
    asked = config.check(_Choice, {"split": given.pop("split", None)}, "evaluate").split
    split = asked or "test"

    def recipe(defaults: dict[str, Any]) -> Data:
        values = {"pairs": does == "retrieve"} | defaults | given | {"source": list(sources)}
        return config.check(Data, values, "evaluate")

    dataset = _dataset(trained.card, recipe, whole=not asked)
    if not dataset.manifest.size(split):
        raise UserError(f"The data has no {split} sketches. Choose others with split=valid or split=train.")
    trained_on = _trained_on(trained.card, dataset, split)
    if trained_on > MOST_TRAINED_ON and not asked:
        raise UserError(
            f"The model was trained on about {trained_on:.0%} of these sketches. To score them, add split=test."
        )
    facts = {"split": split, "trained_on": trained_on, "synthetic": dataset.manifest.synthetic}
    return (
        with_notes(trained.score(dataset, split))
        | facts
        | {key: dataset.manifest.tally[key] for key in ("skipped", "examples")}
    )


def _dataset(card: Card, recipe: Callable[[dict[str, Any]], Data], whole: bool) -> Dataset:
    """With `whole`, other files than the model learnt from are all its test split, unless some are named as that."""
    found, own = datasets.find(recipe({})), {"preprocess": card.recipe["preprocess"]}
    if found.datasets:
        return datasets.obtain(found)
    learnt = set(map(class_key, card.recipe.get("classes", [])))
    of_others = learnt and set(map(class_key, found.data.classes)) - learnt
    if not of_others and datasets.is_own(card, found):
        return datasets.obtain(found.under(recipe(card.recipe)))
    if whole:
        tested = found.under(recipe(own | {"valid_share": 0, "test_share": 1}))
        dataset = datasets.obtain(replace(tested, files=found.named_test or found.files))
        if found.named_test or _trained_on(card, dataset, "test") <= MOST_TRAINED_ON:
            return dataset
        warn("The model was trained on some of these sketches, so only those that it held out as test are scored.")
    return datasets.obtain(found.under(recipe(own | card.splitting)))


def _trained_on(card: Card, dataset: Dataset, split: str) -> float:
    blocks = Blocks(dataset, split)
    return shapes.overlap(card.train_shapes, map(blocks.read, range(min(len(blocks.sizes), BLOCKS_CHECKED))))
