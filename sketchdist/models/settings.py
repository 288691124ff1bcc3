"""What the `model` section of every task shares."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, Field, ValidationError, field_validator

from sketchdist.errors import UserError, suggestion
from sketchdist.settings import Auto, Section
from sketchdist.sketch.settings import Preprocess

Size = Literal["tiny", "small", "base", "large"]
Chance = Annotated[float, Field(ge=0, lt=1)]
MOST_GUIDANCE = 100


class Pace(BaseModel):
    """What `auto` means in the `train` section for a model of some size."""

    lr: float
    cpu_batch: int
    gpu_batch: int


def family(name: str) -> str:
    return "".join(name.partition("/")[:2])


class ModelSettings(Section):
    NETWORKS: ClassVar[dict[str, str]]
    """The `package.module:Class` of each built-in name. One that ends in / stands for all that begin so."""
    USE_KEYS: ClassVar[set[str]] = set()
    """The keys that can be changed once the model is trained."""

    name: str = "sdgraph"
    """A built-in network, or your own as `package.module:Class`."""
    size: Size | Auto = "auto"
    """What every other `auto` is taken from. Its own `auto` is `tiny` on a CPU and `base` on a GPU."""

    @field_validator("name")
    @classmethod
    def _known(cls, name: str) -> str:
        if family(name) not in cls.NETWORKS and ":" not in name:
            raise ValueError(f"there is no network {name!r}.{suggestion(name, cls.NETWORKS)}")
        return name

    @property
    def network(self) -> str:
        """As `package.module:Class`."""
        return self.NETWORKS.get(family(self.name), self.name)

    def settled(self, gpu: bool, stroke_counts: Sequence[int] = (), classes: Sequence[str] = ()) -> dict[str, Any]:
        """The values with every `auto` chosen, so that a stored model does not depend on today's presets."""
        size = self.size if self.size != "auto" else "base" if gpu else "tiny"
        chosen = {"size": size} | self._preset(size, stroke_counts, classes)
        return {key: chosen.get(key, value) if value == "auto" else value for key, value in self}

    def in_use(self, changes: Mapping[str, Any]) -> Self:
        for key in changes.keys() - self.USE_KEYS:
            raise UserError(f"{key} cannot be set on this trained model.{suggestion(key, self.USE_KEYS)}")
        try:
            return self.model_validate(dict(self) | dict(changes))
        except ValidationError as error:
            first = error.errors()[0]
            raise UserError(": ".join([*map(str, first["loc"][:1]), first["msg"]])) from None

    def check_classes(self, classes: list[str]) -> None:
        """Refuses classes from which there is nothing to learn."""

    def check_preprocess(self, preprocess: Preprocess) -> None:
        """Refuses preprocessing that removes what the model is meant to see."""

    def pace(self) -> Pace:
        raise NotImplementedError

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        raise NotImplementedError
