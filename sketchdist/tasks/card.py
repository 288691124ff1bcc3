"""A stored model: `model.json`, and the safetensors file that it names."""

import re
from typing import Any, ClassVar

from pydantic import Field

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.sketch.settings import Preprocess
from sketchdist.stored import Record, read_checked, sha256


class Card(Record):
    """All that is needed to build a network and feed it."""

    FILE: ClassVar[str] = "model.json"
    FORMAT: ClassVar[str] = "sketchdist.model"

    task: str
    settings: dict[str, Any]
    classes: list[str]
    synthetic: bool
    """Whether it learnt from the built-in doodles."""
    recipe: dict[str, Any]
    fingerprint: str
    """Of the dataset that it learnt from, which `recipe` made."""
    train_shapes: str = ""
    """A sample of hashes of its training sketches, by which a test set that holds them is noticed."""
    seen_classes: list[str] = []  # noqa: RUF012
    """For retrieval: the classes that it, or a model that it started from, has learnt from."""
    prepared: str = Field("", exclude=True)
    """During training: the folder of what the driver has made ready for the task."""
    mean_strokes: float
    mean_points: float
    step: int = 0
    scores: dict[str, float] = {}  # noqa: RUF012
    """On validation sketches, at `step`."""
    parameters: int = 0
    sha256: str = ""

    @property
    def preprocess(self) -> Preprocess:
        return Preprocess.model_validate(self.recipe["preprocess"])

    @property
    def splitting(self) -> dict[str, Any]:
        """The keys of its recipe that keep any sketch that it learnt from out of `valid` and `test`."""
        keys = ["valid_share", "test_share", *["unseen"] * (self.task == "retrieve")]
        return {key: value for key, value in self.recipe.items() if key in keys}

    @property
    def weights_name(self) -> str:
        """New weights get a new name, so a model that is being replaced is whole at every moment."""
        return f"weights-{self.sha256[:12]}.safetensors"

    def weights(self, folder: str) -> bytes:
        return read_checked(storage.join(folder, self.weights_name), self.sha256)

    def save_with(self, weights: bytes, folder: str) -> None:
        card = self.model_copy(update={"sha256": sha256(weights)})
        storage.write(storage.join(folder, card.weights_name), weights)
        card.save(folder)
        for entry in storage.walk(folder):
            name = entry.uri.removeprefix(f"{folder}/")
            if re.fullmatch(r"weights-[0-9a-f]{12}\.safetensors", name) and name != card.weights_name:
                storage.remove(entry.uri)


def find_model(model: str) -> str:
    """The folder of the model at `model`, which is that folder or its run's."""
    uri = storage.absolute(model)
    for folder in (uri, storage.join(uri, "model")):
        if Card.is_in(folder):
            return folder
    if storage.exists(uri):
        raise UserError(f"{model} is a file, and a model is a run folder or its model/. The model comes first.")
    if storage.exists(storage.join(uri, "sweep.json")):
        raise UserError(f"{model} is a sweep. Give the run of one of its trials, which its table.csv lists.")
    if storage.exists(storage.join(uri, "job.yaml")):
        raise UserError(f"The run in {model} has no model yet. Run its job again to finish it.")
    raise UserError(f"There is no model at {model}. Give a run folder or its model/.")
