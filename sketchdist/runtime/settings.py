"""The `cluster` section."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from sketchdist.settings import Auto, Section

MOST_ELASTIC = 1024


class Cluster(Section):
    workers: PositiveInt | tuple[PositiveInt, PositiveInt] | Auto = "auto"
    """A number, or a range such as `2-8`. `auto` is up to one for each GPU. Without GPUs it is one, or for scoring one
    for each core, up to about 16."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    """`auto` takes GPUs if the cluster has them, or its autoscaler can add them."""
    cpus_per_worker: PositiveInt | Auto = "auto"
    """`auto` is what fits, up to 4 beside a GPU and 16 without."""
    gpu_share: Annotated[float, Field(ge=0.05, le=1)] | Auto = "auto"
    """How much of a GPU a lone worker asks for, so that other jobs can share it. `auto` is all of it, except in a
    sweep."""
    restarts: NonNegativeInt = 10
    """How many times in a row lost workers are replaced with no new checkpoint in between."""

    @model_validator(mode="after")
    def _shares_alone(self) -> Self:
        if self.gpu_share not in ("auto", 1) and self.workers != 1:
            raise ValueError("a gpu_share below 1 needs workers=1, as the workers of one job cannot share a GPU")
        return self

    @field_validator("workers", mode="before")
    @classmethod
    def _range(cls, value: object) -> object:
        if not isinstance(value, str | list | tuple):
            return value
        text = value if isinstance(value, str) else "-".join(map(str, value))
        ends = re.fullmatch(r"\(?\s*(\d{1,9})\s*(?:-|\.\.|:|,|to)\s*(\d{1,9})\s*\)?", text.strip())
        if ends and 1 <= int(ends[1]) <= int(ends[2]) <= MOST_ELASTIC:
            return int(ends[1]), int(ends[2])
        if isinstance(value, str) and re.fullmatch(r"auto|[\d.]+(e\d+)?", value.strip()):
            return value
        raise ValueError(f"should be a number, auto, or a range such as 2-8 that lies within 1-{MOST_ELASTIC}")
