"""Train models on free-hand sketches with one job file, on a laptop or a cluster."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sketchdist.errors import UserError

if TYPE_CHECKING:
    from sketchdist.sketch.types import Sketch

__version__ = "0.3.0"
__all__ = ["Sketch", "UserError", "load", "read", "run"]


def read(*sources: str | os.PathLike[str]) -> Iterator[Sketch]:
    """The sketches in files, folders, globs or datasets. Any that are skipped are counted in one warning at the end."""
    from sketchdist.commands.datasets import sketches

    return sketches([os.fspath(source) for source in sources])


def load(model: str | os.PathLike[str], device: str | None = None) -> Any:
    """The model in a run folder or its model/. It has `sample`, or `classify` or `retrieve` with `embed`."""
    from sketchdist.tasks.trained import load

    return load(os.fspath(model), device)


def run(job: str | os.PathLike[str], overrides: Mapping[str, Any] | Sequence[str] = ()) -> dict[str, Any]:
    """Runs a job as `sketchdist run` does, and returns its result. Overrides are `key=value` strings or a mapping."""
    from sketchdist.commands.run import run

    if isinstance(overrides, Mapping):
        overrides = [
            f"{key}={json.dumps(value, default=_plain, ensure_ascii=False)}" for key, value in overrides.items()
        ]
    return run(os.fspath(job), [overrides] if isinstance(overrides, str) else overrides)


def _plain(value: Any) -> Any:
    """A NumPy value or a path as JSON can hold it."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def __getattr__(name: str) -> Any:
    if name == "Sketch":  # which needs NumPy, and so is left out of `sketchdist --help`
        from sketchdist.sketch.types import Sketch

        return Sketch
    raise AttributeError(f"module 'sketchdist' has no attribute {name!r}")
