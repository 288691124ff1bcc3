"""What every section of a job file shares. Each component declares its own section."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationInfo, field_validator

Auto = Literal["auto"]


class Section(BaseModel):
    """Typed, immutable settings that refuse unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _whole_numbers(cls, value: object, info: ValidationInfo) -> object:
        """Lets a count be written as 1e5."""
        counts = re.search(r"\bint\b", str(cls.model_fields[str(info.field_name)].annotation))
        return (
            float(value)
            if counts and isinstance(value, str) and re.fullmatch(r"\d+(\.\d+)?[eE]\+?\d+", value)
            else value
        )


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


Names = Annotated[list[Annotated[str, StringConstraints(min_length=1)]], BeforeValidator(_listed)]
"""One string or a list of them."""
