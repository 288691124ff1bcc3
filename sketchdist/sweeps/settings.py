"""The keys of a sweep file."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from sketchdist.errors import suggestion
from sketchdist.settings import Auto, Names, Section
from sketchdist.sweeps.columns import COLUMNS, SCORES, VALID

MOST_TRIALS = 2000
SECTIONS = ("data", "model", "train", "score", "stages", "checkpoint", "cluster")
"""Those of a job, which a sweep hands to every trial."""


def _columns(names: list[str]) -> list[str]:
    for name in names:
        if name not in COLUMNS:
            raise ValueError(f"there is no column {name!r}.{suggestion(name, COLUMNS)}")
    return names


def _score(name: str) -> str:
    name = name.removeprefix(VALID)
    if name not in ("auto", *SCORES):
        raise ValueError(f"there is no score {name!r}.{suggestion(name, SCORES)}")
    return name


Keys = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]
"""Keys of a job, nested or dotted. They are checked as part of each row's job."""
Columns = Annotated[Names, AfterValidator(_columns)]
Seeds = Annotated[list[NonNegativeInt], Field(min_length=1)]


class Search(Section):
    ranges: Keys = Field(min_length=1)
    """For each key: a list to choose from, or `log`, `uniform` or `integer` with its two ends."""
    draws: int = Field(16, ge=1, le=MOST_TRIALS)
    """Raising it keeps the earlier ones."""
    seed: NonNegativeInt = 0
    """Of the draws."""
    rungs: int = Field(3, ge=1, le=8)
    """ASHA's lengths, the last of which is the job's. 1 trains every draw in full."""
    factor: int = Field(3, ge=2, le=10)
    """Each rung is this many times as long as the last, and about one trial in `factor` goes on."""


class Sizes(Section):
    """Of a paper's data. `classes` counts those that are trained on."""

    classes: PositiveInt | None = None
    train: PositiveInt | None = None
    test: PositiveInt | None = None


class Paper(Section):
    """A published table."""

    data: Sizes = Sizes()
    columns: Columns = Field(min_length=1)
    rows: dict[str, Annotated[list[float | None], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]]

    @model_validator(mode="after")
    def _rows_fit(self) -> Self:
        for name, figures in self.rows.items():
            if len(figures) != len(self.columns):
                raise ValueError(f"{name!r} has {len(figures)} figures for {len(self.columns)} columns")
        return self


class SweepJob(Section):
    task: Literal["sweep"]
    output: str = Field(min_length=1)
    title: str = ""
    """Of the table. By default the folder's name."""
    base: str = Field(min_length=1)
    """The training job that the rows change: beside the sweep file, or else from the current folder. A row may have its
    own, which must read the same source unless the row sets one."""
    rows: Annotated[dict[str, Keys], BeforeValidator(lambda value: value or {})] = Field(default_factory=dict)
    """The keys of each row, under its name."""
    only: Names = Field(default_factory=list)
    """Names of the rows to run, with `*` for anything. In a list, quote one that begins with `*`."""
    grid: Keys = Field(default_factory=dict)
    """A list of values for each key. Rows, grid and search multiply, up to 2,000 trials."""
    search: Search | None = None
    seeds: Annotated[int, Field(ge=1, le=MOST_TRIALS)] | Seeds = 1
    """How many, counting up from `train.seed`, or which."""
    select: Annotated[str, AfterValidator(_score)] = "auto"
    """The validation score by which a grid or a search names its best row. `auto` is `top1`, `mrr`, `map200`, or for a
    generator `fid` if it is scored and otherwise `loss`."""
    judge: Keys = Field(default_factory=dict)
    """Like a row: a classifier that is trained first, on the same data, to score generators whose `score` section names
    no network."""
    columns: Columns = Field(default_factory=list)
    """By default, the task's usual scores. One that no row has is left out."""
    paper: Keys = Field(default_factory=dict)
    """For each published table: the sizes of its `data`, its `columns`, and the figures of its `rows`."""
    parallel: PositiveInt | Auto = "auto"
    """The most trials at once. `auto` is as many as the cluster holds."""
    trials: str | None = Field(None, min_length=1)
    """The folder of the trials' runs, by default `trials` in `output`. Sweeps that share it train the rows that they
    have in common once."""
    extendable: bool = True
    """Without it, a trial's checkpoints are deleted when it ends."""

    data: Keys = Field(default_factory=dict)
    model: Keys = Field(default_factory=dict)
    train: Keys = Field(default_factory=dict)
    score: Keys = Field(default_factory=dict)
    stages: Keys = Field(default_factory=dict)
    checkpoint: Keys = Field(default_factory=dict)
    cluster: Keys = Field(default_factory=dict)

    @property
    def seed_count(self) -> int:
        return self.seeds if isinstance(self.seeds, int) else len(set(self.seeds))

    @property
    def rungs(self) -> int:
        return self.search.rungs if self.search else 1

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.rungs > 1 and self.seed_count > 1:
            raise ValueError("a search that stops trials early takes one seed. Set seeds=1, or search.rungs=1")
        if not all(name.strip() for name in self.rows):
            raise ValueError("every row needs a name")
        return self
