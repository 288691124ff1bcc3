"""Prints docs/settings.md from the types that check job files and the docstrings of their fields: `make docs`."""

import ast
import inspect
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from sketchdist import config
from sketchdist.models.settings import ModelSettings, Size
from sketchdist.runtime.settings import Cluster
from sketchdist.scoring.settings import Score
from sketchdist.settings import Section
from sketchdist.shards.settings import Data
from sketchdist.sketch.settings import Preprocess
from sketchdist.sweeps.columns import COLUMNS, VALID
from sketchdist.sweeps.settings import SECTIONS, Search, SweepJob
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.visketch.stages import STAGES, StageSettings
from sketchdist.training.settings import Checkpointing, Train

HEAD = """# Settings

Every key of a [job](jobs.md), as `make docs` writes it from the types that check job files. On the command line a key
is `section.key=value`. Every job has a `task`, and an `output` folder, which is local or `s3://`. Four values after
`auto` are those of the sizes `tiny`, `small`, `base` and `large`. A list of names may be given as one name.

The tasks are {tasks}.
"""
PLAIN = [
    ("data", Data, "[Datasets](data.md). `sketchdist shard` takes these keys too, with or without `data.`."),
    ("data.preprocess", Preprocess, "Section III-C of the SDGraph paper."),
    ("train", Train, "A job needs `steps` or `minutes`."),
    ("checkpoint", Checkpointing, "[Resuming](jobs.md#resuming-and-extending)."),
    ("cluster", Cluster, "[Clusters](clusters.md)."),
    ("score", Score, "[Scoring generators](scoring.md), in a `fid` job or while they are trained."),
]
MODELS = [  # a task, its page, and the tasks whose keys it also has
    ("generate", "models.md#the-generator", []),
    ("classify", "models.md#the-classifier", []),
    ("retrieve", "retrieval.md", ["classify"]),
    ("visketch", "visketch.md", []),
    ("visketch_classify", "visketch.md", ["classify", "visketch"]),
]
WORDS = {"boolean": "true, false", "string": "text", "array": "a list", "object": "a mapping"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def page() -> Iterator[str]:
    yield HEAD.format(tasks=names([*TASKS, *config.OTHER_JOBS]))
    for name, kind, text in PLAIN:
        yield table(f"`{name}`", text, rows(kind, without=["preprocess"]).values())
    for task, link, others in MODELS:
        kind, seen = TASKS[task].settings, [row for other in others for row in rows(TASKS[other].settings).values()]
        own = rows(kind)
        text = f"[The model]({link}). Built-in networks: {names(kind.NETWORKS)}."
        text += f" Once it is trained, {names(sorted(kind.USE_KEYS))} can be changed." * bool(kind.USE_KEYS)
        text += f" As above, it also has {names(key for key in own if own[key] in seen)}." * bool(others)
        yield table(f"`model` of `{task}`", text, [row for row in own.values() if row not in seen])
    yield table("`stages.<name>`", f"Of ViSketch-GPT: {names(STAGES)}.", rows(StageSettings).values())
    fid = rows(config.FidJob, without=["task", "output", "score", "cluster"])
    yield table("A `fid` job", "It also has `score` and `cluster`.", fid.values())
    columns = names(name for name in COLUMNS if not name.startswith(VALID))
    text = f"[Sweeps](sweeps.md). The sections {names(SECTIONS)} go to every trial. The columns are {columns}, and"
    sweep = rows(SweepJob, without=["task", "output", "search", *SECTIONS])
    yield table("A `sweep` job", f"{text} each score as `valid_*`.", sweep.values())
    yield table("`search`", "[Searches](sweeps.md#searches), in a sweep.", rows(Search).values())


def table(title: str, text: str, lines: Iterable[str]) -> str:
    return "\n".join([f"## {title}", "", text, "", "| Key | Default | Takes | |", "|---|---|---|---|", *lines, ""])


def rows(kind: type[Section], without: Iterable[str] = ()) -> dict[str, str]:
    """A field that has no docstring is a KeyError."""
    schema, texts = kind.model_json_schema()["properties"], descriptions(kind)
    return {
        key: f"| `{key}` | {default(kind, key)} | {takes(schema[key])} | {texts[key]} |"
        for key in sorted(kind.model_fields, key=lambda key: not kind.model_fields[key].is_required())
        if key not in without
    }


def descriptions(kind: type[Section]) -> dict[str, str]:
    """Pydantic can collect these itself, but would then parse the source in every process."""
    bodies = [ast.parse(inspect.getsource(base)).body[0].body for base in kind.__mro__ if issubclass(base, Section)]
    return {
        field.target.id: " ".join(text.value.value.split())
        for body in reversed(bodies)
        for field, text in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def default(kind: type[Section], key: str) -> str:
    field = kind.model_fields[key]
    if field.is_required():
        return "required"
    if field.default_factory or field.default in (None, ""):
        return ""
    if field.default == "auto" and issubclass(kind, ModelSettings) and key not in ("size", "rows", "flip"):
        values = [shown(kind(size=size).settled(gpu=False)[key]) for size in get_args(Size)]
        if "auto" not in values:
            return f"`auto`: {values[0] if len(set(values)) == 1 else ' / '.join(values)}"
    return f"`{shown(field.default)}`"


def takes(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", ".join(filter(None, map(takes, schema["anyOf"])))
    if "enum" in schema:
        return names(schema["enum"])
    if schema.get("const") == "auto" or schema.get("type") == "null":
        return ""
    bounds = [f"{sign} {schema[key]:,.10g}" for key, sign in BOUNDS.items() if abs(schema.get(key, 1e18)) < 1e9]
    kind = schema.get("type", "object")
    return f"{WORDS.get(kind, kind)} {' and '.join(bounds)}".strip()


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def names(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


if __name__ == "__main__":
    print("\n".join(page()), end="")
