"""The `train` and `checkpoint` sections."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from sketchdist.settings import Auto, Section

MAX_BATCH = 2**20


class Train(Section):
    steps: PositiveInt | None = None
    """The run's length. On the command line, this or `minutes` replaces both of the file's."""
    minutes: PositiveFloat | None = None
    """A budget of training time, without start-up and compiling. With `steps` too, the run ends at whichever comes
    first."""
    batch_size: Annotated[int, Field(gt=0, le=MAX_BATCH)] | Auto = "auto"
    """Sketches in one step, over all workers. `auto` is the model's usual batch, and at most a quarter of a small
    dataset."""
    lr: PositiveFloat | Auto = "auto"
    """AdamW's peak rate. `auto` goes by the model and its size."""
    warmup_steps: NonNegativeInt = 100
    """The rate rises over these, and then stays constant until the decay."""
    decay: float = Field(0.3, ge=0, lt=1)
    """The last share of the run, over which the learning rate falls to zero."""
    weight_decay: NonNegativeFloat = 0.01
    """AdamW's. Biases are not decayed."""
    clip: NonNegativeFloat = 1.0
    """The largest gradient norm. 0 turns clipping off."""
    ema: float = Field(0.9995, ge=0, lt=1)
    """Of the moving average of the weights, which is what is validated and stored. It is shorter early in a run."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Of the weights, the order of the data, augmentation and noise."""

    log_every: PositiveInt = 20
    """Steps for each line of `metrics.jsonl`."""
    evaluations: NonNegativeInt = 5
    """Validations, with samples, before the last one. They are at least 100 steps apart."""
    micro_batch: PositiveInt | Auto = "auto"
    """The most sketches that a worker handles at once. It accumulates gradients over the rest of its share."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` is bf16 on GPUs that have it, and for models of 2M parameters or more on CPUs that have it."""
    zero_stage: int = Field(0, ge=0, le=2)
    """DeepSpeed's ZeRO stage."""
    compile: bool | Auto = "auto"
    """`auto` compiles where `g++` is found and enough is left: 3,000 steps or 1.5 minutes on a GPU, 10,000 steps or 10
    minutes on a CPU. The result is cached."""
    cuda_graph: bool = True
    """Replays forward and backward as one CUDA graph. This, compiling and the kernels need `g++` and compute capability
    8.0. Older GPUs run plain PyTorch in fp32."""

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
    """Steps between checkpoints. There is always one before the decay, and one at the end."""
    every_minutes: PositiveFloat | None = 1.0
    """Minutes of training between checkpoints."""
    keep: PositiveInt = 2
    """How many of the newest are kept. So is the last one before the decay, from which a longer run picks up."""
