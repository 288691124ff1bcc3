"""The `score` section."""

import os
import re
from collections.abc import Callable
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt

from sketchdist.settings import Auto, Section

PUBLISHED = "inception"
MOST_SCORED = 100_000
Name = Annotated[str, Field(min_length=1)]


class Score(Section):
    features: Name | None = None
    """`inception`, a file or hub name of other Inception weights, or a trained classifier. The `fid` command's default
    is `inception`."""
    judge: Name | None = None
    """The classifier that names the sketches, for top-1 and top-3. By default `features`, if that is one."""
    count: Annotated[int, Field(ge=2, le=MOST_SCORED)] | Auto = "auto"
    """The most of each side. `auto` is 10,000, or 1,000 in training, and a generator then draws as many as the
    reference gives."""
    seed: NonNegativeInt = 0
    """Of the samples."""
    search: NonNegativeInt = 250_000
    """The most training sketches in which near-copies are looked for."""

    def anchored(self, locate: Callable[[str], str]) -> Self:
        """With each path passed through `locate`."""
        names = {"features": self.features, "judge": self.judge}
        return self.model_copy(update={key: locate(name) for key, name in names.items() if name and is_path(name)})


def is_path(name: str) -> bool:
    """Whether a network is named by its place. A hub name is owner/model, where no folder here is called `owner`."""
    on_hub = re.fullmatch(
        r"\w[\w.-]*/[\w.-]*inception[\w.-]*(?<!\.pth)(?<!\.pt)(?<!\.safetensors)", name, re.IGNORECASE
    )
    return name != PUBLISHED and not (on_hub and not os.path.exists(name.partition("/")[0]))
