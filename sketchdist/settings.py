"""What every section of a job file shares. Each component declares its own section."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

Auto = Literal["auto"]


class Section(BaseModel):
    """Typed, immutable settings that refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[Annotated[str, StringConstraints(min_length=1)]], BeforeValidator(_listed)]
"""One string or a list of them."""
