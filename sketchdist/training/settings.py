"""The `train` and `checkpoint` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from sketchdist.settings import Auto, Section

MAX_BATCH = 2**20


class Train(Section):
    steps: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    """A budget of training time. With `steps` too, the run ends at whichever comes first."""
    batch_size: Annotated[int, Field(gt=0, le=MAX_BATCH)] | Auto = "auto"
    """Sketches in one step, over all workers."""
    lr: PositiveFloat | Auto = "auto"
    warmup_steps: NonNegativeInt = 100
    decay: float = Field(0.3, ge=0, lt=1)
    """The last share of the run, over which the learning rate falls to zero."""
    weight_decay: NonNegativeFloat = 0.01
    clip: NonNegativeFloat = 1.0
    """The largest gradient norm. 0 turns clipping off."""
    ema: float = Field(0.9995, ge=0, lt=1)
    seed: int = Field(0, ge=0, lt=2**63)

    log_every: PositiveInt = 20
    evaluations: NonNegativeInt = 5
    """How many times in the run the model is scored on validation sketches and shows samples, besides at the end."""
    micro_batch: PositiveInt | Auto = "auto"
    """The most sketches that a worker handles at once. It accumulates gradients over the rest of its share."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    zero_stage: int = Field(0, ge=0, le=2)
    compile: bool | Auto = "auto"
    cuda_graph: bool = True

    @model_validator(mode="after")
    def _has_an_end(self) -> Self:
        if self.steps is None and self.minutes is None:
            raise ValueError("needs `steps` or `minutes`")
        return self


FREE = {
    "steps",
    "minutes",
    "log_every",
    "evaluations",
    "micro_batch",
    "precision",
    "zero_stage",
    "compile",
    "cuda_graph",
}
"""Keys of `train` that may change when a run resumes. The others are part of what the run is."""


class Checkpointing(Section):
    every_steps: PositiveInt | None = None
    every_minutes: PositiveFloat | None = 1.0
    keep: PositiveInt = 2
    """How many of the newest are kept. So is the last one before the decay, from which a longer run picks up."""
