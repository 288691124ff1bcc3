"""Job files: YAML, then `key=value` overrides, then one typed check."""

import os
from collections.abc import Sequence
from typing import Any, Generic, Literal, TypeVar, get_args

import yaml
from pydantic import BaseModel, Field, SerializeAsAny, ValidationError

from sketchdist import storage
from sketchdist.errors import UserError, suggestion
from sketchdist.models.sdgraph.settings import GeneratorSettings
from sketchdist.models.settings import ModelSettings
from sketchdist.runtime.settings import Cluster
from sketchdist.scoring.settings import Score
from sketchdist.settings import Names, Section
from sketchdist.shards.settings import Data, Split
from sketchdist.sweeps.settings import SweepJob
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.visketch.stages import LAST_STAGE, Stages
from sketchdist.training.settings import Checkpointing, Train

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 2**20, 20, 100_000
M = TypeVar("M", bound=ModelSettings)
S = TypeVar("S", bound=BaseModel)


class ShardJob(Section):
    task: Literal["shard"]
    output: str = Field(min_length=1)
    data: Data


class FidJob(Section):
    task: Literal["fid"]
    output: str = Field(min_length=1)
    samples: Names = Field(min_length=1)
    """What is judged: generators of different classes, sketch files, a dataset or a folder of images."""
    data: Data
    """Its `source` is the reference, which may be of any of those kinds. Its other keys apply to both sides."""
    split: Split | None = None
    """Of the reference. By default its test split, or else what the generator did not learn from."""
    model: dict[str, Any] = Field(default_factory=dict)
    """Changes to the generator's sampler, such as `sampler_steps` and `guidance`."""
    score: Score = Score()
    cluster: Cluster = Cluster()


class TrainingJob(Section, Generic[M]):
    task: str
    output: str = Field(min_length=1)
    data: Data
    model: SerializeAsAny[M]
    train: Train
    score: Score = Score()
    checkpoint: Checkpointing = Checkpointing()
    cluster: Cluster = Cluster()


class StagedJob(TrainingJob[M], Generic[M]):
    stages: Stages = Stages()


Job = ShardJob | FidJob | SweepJob | TrainingJob[ModelSettings]
OTHER_JOBS: dict[str, Any] = {
    "shard": ShardJob,
    "fid": FidJob,
    "sweep": SweepJob,
    "check": TrainingJob[GeneratorSettings],
}
"""By `task`, those that are not one run of the training loop."""


class _Loader(yaml.BaseLoader):
    """Leaves every value as text for its setting's type to interpret, so `no` can be a class and `1e-4` a number."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("", "~", "null", "Null", "NULL") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key.value, str) and key.value in seen:
                raise yaml.constructor.ConstructorError(
                    None, None, f"the key {key.value!r} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read(path: str) -> bytes:
    entry = storage.stat(storage.absolute(path))
    if entry is None:
        raise UserError(f"There is no job file at {storage.absolute(path)}.{_why_missing(path)}")
    if entry.size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 2**20} MiB, which is too large for a job file.")
    return storage.read(entry.uri)


def parse(text: bytes, name: str, overrides: Sequence[str] = ()) -> Job:
    values = _yaml(text, name)
    if not isinstance(values, dict):
        raise UserError(f"{name} is not a job file: it should be YAML with keys such as `task`, `output` and `data`.")
    values = _nested(values, name)
    given = {key.strip() for key, _, text in (word.partition("=") for word in overrides) if text.strip() != "null"}
    if given & {"train.steps", "train.minutes"} and isinstance(values.get("train"), dict):
        values["train"] = {k: v for k, v in values["train"].items() if k not in ("steps", "minutes")}  # a new length
    values = with_overrides(values, overrides)
    task = values.get("task")
    if isinstance(task, str) and task in OTHER_JOBS:
        return check(OTHER_JOBS[task], values, name)
    if not isinstance(task, str) or task not in TASKS:
        problem = f"there is no task {task!r}" if task else "`task` is missing"
        raise UserError(f"{name}: {problem}.{suggestion(str(task), [*TASKS, *OTHER_JOBS])}")
    kind: Any = (StagedJob if task in LAST_STAGE else TrainingJob).__class_getitem__(TASKS[task].settings)
    return check(kind, {"model": {}} | values, name)


def with_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in overrides:
        key, equals, text = (part.strip() for part in override.partition("="))
        if not equals or not all(key.split(".")):
            raise UserError(f"{override!r} is not of the form key=value, as in train.steps=1000.")
        # Only lists, mappings, quotes and null are YAML, so that a path with `#`, `*` or `: ` in it is itself.
        value = _yaml(text, key) if text[:1] in "[{\"'" or text in ("null", "~") else text
        values = _merged(values, key.split("."), value)
    return values


def check(kind: type[S], values: dict[str, Any], name: str) -> S:
    headings = [key for key, value in values.items() if value is None and _section(kind, [key])]
    empty = [key for key in headings if kind.model_fields[key].default is not None]  # a heading alone has no keys
    try:
        return kind.model_validate(values | dict.fromkeys(empty, {}))  # noqa: RUF024
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for item in error.errors(include_input=False):  # a value may hold a secret
            key, problem = _explain(kind, item)
            if problem not in problems.setdefault(key, []):
                problems[key].append(problem)
        lines = [f"{key}{': ' * bool(key)}{', or '.join(reasons)}" for key, reasons in problems.items()]
        raise UserError(f"{name}: " + ("\n  " * (len(lines) > 1)).join(["", *lines])) from None


def dump(job: Job) -> str:
    return yaml.safe_dump(job.model_dump(mode="json"), sort_keys=False, default_flow_style=None, width=120)


def _why_missing(path: str) -> str:
    folder = os.path.normpath(path).partition("/")[0]
    if folder in ("jobs", "shards") and not os.path.isdir(folder):
        return " `sketchdist init` writes the packaged ones into the current folder."
    return " The job file comes before any key=value." * ("=" in folder)


def _yaml(text: bytes | str, name: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise UserError(f"{name} is nested more than {MAX_DEPTH} deep.")
        value = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        place = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{name}{place} is not valid YAML: {error.problem}.") from None
    except yaml.YAMLError:
        raise UserError(f"{name} is not text in UTF-8 or UTF-16.") from None
    waiting = [(value, 0)]
    for count, (item, depth) in enumerate(waiting):
        if count > MAX_VALUES or depth > MAX_DEPTH:
            raise UserError(
                f"{name} has more than {MAX_VALUES:,} values or {MAX_DEPTH} levels once its aliases are expanded."
            )
        if isinstance(item, dict | list) and len(waiting) <= 2 * MAX_VALUES:
            waiting += [(inner, depth + 1) for inner in (item.values() if isinstance(item, dict) else item)]
    return value


def _nested(values: dict[Any, Any], name: str) -> dict[str, Any]:
    """Reads `train.steps: 10` as it would be read on the command line."""
    result = {str(key): value for key, value in values.items() if "." not in str(key)}
    for key, value in values.items():
        if "." in str(key):
            if _has(result, key.split(".")):
                raise UserError(f"{name}: {key} is given twice.")
            result = _merged(result, key.split("."), value)
    return result


def _has(values: Any, path: list[str]) -> bool:
    return not path or (isinstance(values, dict) and path[0] in values and _has(values[path[0]], path[1:]))


def _merged(values: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    values = values if isinstance(values, dict) else {}
    return values | {path[0]: _merged(values.get(path[0]), path[1:], value)}


def _section(kind: type[BaseModel], path: Sequence[Any]) -> type[BaseModel] | None:
    for key in path:
        inner = kind.model_fields[key].annotation if key in kind.model_fields else None
        inner = next(iter(get_args(inner)), inner) if not isinstance(inner, type) else inner
        if not (isinstance(inner, type) and issubclass(inner, BaseModel)):
            return None
        kind = inner
    return kind


def _keys(kind: type[BaseModel]) -> list[str]:
    sections = {key: _section(kind, [key]) for key in kind.model_fields}
    return [*sections, *(f"{key}.{inner}" for key, section in sections.items() if section for inner in _keys(section))]


def _explain(kind: type[BaseModel], item: Any) -> tuple[str, str]:
    path = list(item["loc"])
    while path and not _section(kind, path[:-1]):  # what follows a setting's name is pydantic's own
        path.pop()
    key = ".".join(map(str, path))
    if item["type"] == "extra_forbidden":
        elsewhere = [known for known in _keys(kind) if known.endswith(f".{path[-1]}")]
        return key, "there is no such key." + (
            f" Did you mean {elsewhere[0]!r}?" if elsewhere else suggestion(key, _keys(kind))
        )
    if item["type"] == "model_type":
        return key, "should be a section, with its keys indented below it"
    message = "is required" if item["type"] == "missing" else item["msg"]
    return key, message.removeprefix("Value error, ").removeprefix("Input ")
