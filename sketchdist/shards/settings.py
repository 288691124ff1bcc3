"""The `data` section: a recipe for a dataset."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, field_validator, model_validator

from sketchdist.formats.settings import ReadSettings
from sketchdist.settings import Names
from sketchdist.sketch.settings import Preprocess

Split = Literal["train", "valid", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

PLACES = {"source", "lists", "quickdraw_url", "cache_gb", "shards", "max_skipped"}
"""Settings that say where the input is or how to go about it. They do not change what is built from given files."""
OF_PAIRS = {"pairs", "unseen"}


class Data(ReadSettings):
    source: Names = Field(min_length=1)
    """Files, folders, globs, datasets, `quickdraw:cat,pig` or `builtin:doodles`. A dataset keeps its own preprocessing
    and splits."""
    classes: Names = Field(default_factory=list)
    """Keeps only these, or else all. Case and underscores do not matter."""
    per_class: dict[Split, NonNegativeInt] = Field(default_factory=dict)
    """The most sketches of a class in each of `train`, `valid` and `test`, in the order read. A number limits
    `train`."""
    unseen: Names = Field(default_factory=list)
    """With `pairs`, the classes that are the test split. All others are trained and validated on."""
    valid_share: float = Field(0.05, ge=0, lt=1)
    """The size of the hashed validation split."""
    test_share: float = Field(0.05, ge=0, le=1)
    """The size of the hashed test split."""
    unrecognized: Literal["keep", "drop"] = "keep"
    """What becomes of drawings with `"recognized": false`. They are counted either way."""
    max_skipped: float = Field(0.1, ge=0, le=1)
    """The job stops if more than this share of the sketches read are unusable."""
    seed: NonNegativeInt = 0
    """Of the order within the shards. It does not affect splits."""
    preprocess: Preprocess = Preprocess()
    cache_gb: NonNegativeFloat = 20
    """How much of each node's disk may hold blocks fetched from S3. 0 turns that cache off."""
    shards: str | None = Field(None, min_length=1)
    """A folder that every node can read, in which a training job shards raw sources. Jobs may share it."""

    @field_validator("per_class", mode="before")
    @classmethod
    def _number_limits_train(cls, value: object) -> object:
        return {"train": value} if isinstance(value, int | str) else value or {}

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        if self.valid_share + self.test_share > 1:
            raise ValueError("valid_share and test_share add up to more than 1")
        return self

    def recipe(self) -> dict[str, Any]:
        """The settings that, with the files' content, decide every byte of the dataset."""
        return self.model_dump(mode="json", exclude=PLACES if self.pairs else PLACES | OF_PAIRS)
