"""Which stages a ViSketch-GPT job has, what each hands on, and the job's `stages` section. It does not import torch."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sketchdist.errors import UserError
from sketchdist.models.visketch.settings import OWN_PERCEPTION
from sketchdist.settings import Auto, Section

FIELD_KEYS = ("resolution", "leaf", "pen", "truncation")


class Stage(NamedTuple):
    task: str
    share: float
    """Of the job's length, relative to its other stages."""
    needs: tuple[str, ...] = ()
    weights: str = ""
    """How the names of the weights that it hands on begin."""
    keys: tuple[str, ...] = ()
    """The settings that those weights are tied to."""


STAGES = {
    "coarse": Stage(
        "visketch_coarse", 4, (), "coarse.", (*FIELD_KEYS, "coarse_width", "coarse_blocks", "process", "label_dropout")
    ),
    "tokenizer": Stage(
        "visketch_tokenizer",
        2,
        ("coarse",),
        "tokenizer.",
        (*FIELD_KEYS, "tokenizer_width", "tokenizer_blocks", "codes", "code_width"),
    ),
    "refiner": Stage("visketch", 4, ("tokenizer", "coarse")),
    "pretrain": Stage(
        "visketch_pretrain",
        4,
        ("tokenizer",),
        "encoder.",
        (*FIELD_KEYS, "width", "heads", "encoder_layers", "stem_width", "stem_blocks"),
    ),
    "classifier": Stage("visketch_classify", 14, ("pretrain",)),
}
LAST_STAGE = {stage.task: name for name, stage in STAGES.items()}
"""By a job's task."""


class StageSettings(Section):
    share: NonNegativeFloat | Auto = "auto"
    """Of the job's length, relative to its other stages. `stages.pretrain.share=0` trains the classifier from scratch,
    with no other stage."""
    reuse: str | None = Field(None, min_length=1)
    """A run that has finished this stage, or a model that holds its weights."""
    batch_size: PositiveInt | None = None
    """In place of `train`'s."""
    lr: PositiveFloat | None = None
    """In place of `train`'s."""

    def pace(self) -> dict[str, Any]:
        """The keys of `train` that this stage sets for itself."""
        return self.model_dump(include={"batch_size", "lr"}, exclude_none=True)


class Stages(Section):
    coarse: StageSettings = StageSettings()
    tokenizer: StageSettings = StageSettings()
    refiner: StageSettings = StageSettings()
    pretrain: StageSettings = StageSettings()
    classifier: StageSettings = StageSettings()

    def of(self, name: str) -> StageSettings:
        return getattr(self, name)

    def share(self, name: str) -> float:
        given = self.of(name).share
        return STAGES[name].share if given == "auto" else given

    def needs(self, name: str, model: Any) -> tuple[str, ...]:
        """The stages whose weights this one starts from."""
        if name == "classifier" and (model.init or not self.share("pretrain")):
            return ()
        if name == "tokenizer" and (model.perceptual != OWN_PERCEPTION or not model.perceptual_weight):
            return ()
        return STAGES[name].needs

    def in_order(self, task: str, model: Any) -> list[str]:
        """The stages of a job, each after those that it needs."""
        last = LAST_STAGE[task]
        names = _before(last, lambda name: () if name != last and self.of(name).reuse else self.needs(name, model))
        for name in STAGES:
            given = self.of(name)
            if given.reuse and name not in names[:-1]:
                others = ", ".join(names[:-1]) or "none"
                raise UserError(f"stages.{name}.reuse is set, but the stages that this job can reuse are: {others}.")
            if given != StageSettings() and name not in _before(last, lambda name: STAGES[name].needs):
                raise UserError(f"stages.{name} is set, but a {task} job has no such stage.")
            if name in names and not (given.reuse or self.share(name)):
                raise UserError(f"stages.{name}.share must be above 0. Only pretraining can be left out.")
        return names


def _before(name: str, needs: Callable[[str], tuple[str, ...]]) -> list[str]:
    return list(dict.fromkeys([*(first for need in needs(name) for first in _before(need, needs)), name]))
