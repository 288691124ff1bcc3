"""Turns a sweep file into trials. Every row's keys are checked here, and nothing but job files is read."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sketchdist import config, storage
from sketchdist.commands.sweep.trial import Recipe, Trial, Use
from sketchdist.errors import UserError, suggestion
from sketchdist.runtime import places
from sketchdist.stored import digest
from sketchdist.sweeps.columns import SCORES
from sketchdist.sweeps.rows import Flat, Row, clash, flat, layered, rows_of
from sketchdist.sweeps.settings import SECTIONS, Paper, SweepJob
from sketchdist.tasks.table import TASKS

UNSCORED = {"score.features": None, "score.judge": None}


@dataclass
class Plan:
    sweep: SweepJob
    rows: list[Row]
    trials: list[Trial]
    judge: Trial | None
    select: str | None
    """The validation score that chooses among the rows, if a choice is to be made."""
    papers: dict[str, Paper]


def plan(sweep: SweepJob, path: str, overrides: Sequence[str] = ()) -> Plan:
    """`sweep` has its overrides in it already. They are given to see that none would erase a row's own key."""
    rows, planner = rows_of(sweep), _Planner(sweep, path)
    given = [key for key in flat(config.with_overrides({}, overrides)) if key.partition(".")[0] in SECTIONS]
    for row in rows:
        if key := clash(given, row.keys):
            raise UserError(
                f"{key} on the command line would undo what the row {row.name!r} is. Change the row in {path}, or "
                "choose other rows with `only`."
            )
        if isinstance(sweep.seeds, list) and "train.seed" in [*given, *row.keys]:
            raise UserError("train.seed is set, and so is a list of seeds. Give `seeds` as a count.")
        planner.add(row)
    return planner.finish(rows)


class _Planner:
    def __init__(self, sweep: SweepJob, path: str) -> None:
        self.sweep, self.path, self.read, self.exists = sweep, path, cache(config.read), cache(storage.exists)
        self.folder = places.for_output(sweep.trials) if sweep.trials else storage.join(sweep.output, "trials")
        self.shared = {section: flat({section: getattr(sweep, section)}) for section in SECTIONS}
        self.trials: dict[str, Trial] = {}
        self.jobs: list[tuple[Any, Use]] = []
        self.judge = storage.join(self.folder, "judge") if sweep.judge else None
        self.sources: dict[tuple[str, ...], str] = {}

    def add(self, row: Row) -> None:
        """Rows that differ only in how a model is used get the same trials."""
        recipe = self._recipe(row, row.keys)
        job, trained, use = recipe.job(), row.keys, Use({}, None)
        if TASKS[job.task].does == "generate":
            use, trained = self._use(row, job)
            recipe = self._recipe(row, trained).plus(UNSCORED)
        if self.sweep.rungs > 1 and isinstance(job, config.StagedJob):
            raise UserError(f"{recipe.name}: a job with stages cannot be stopped early. Set search.rungs=1.")
        if "data.source" not in row.keys:
            self.sources.setdefault(tuple(job.data.source), row.name)
        seeds = self.sweep.seeds
        for seed in range(job.train.seed, job.train.seed + seeds) if isinstance(seeds, int) else dict.fromkeys(seeds):
            name = f"{_folder_name(trained)}/seed-{seed}"
            self.trials.setdefault(name, self._trial(name, recipe, seed)).rows.append((row, use))
        self.jobs.append((job, use))

    def finish(self, rows: list[Row]) -> Plan:
        sweep, select = self.sweep, self._select()
        for section, applies in (("score", _generates), ("stages", _has_stages)):
            if self.shared[section] and not any(applies(job) for job, _ in self.jobs):
                raise UserError(f"{self.path}: no row is of a task that has a {section} section.")
        if len(self.sources) > 1:
            a, b = [f"{name!r} reads {', '.join(source)}" for source, name in self.sources.items()][:2]
            raise UserError(f"{self.path}: the rows' bases differ in their data: {a}, and {b}. Set data.source.")
        for trial in self.trials.values():
            trial.select = select
            if sweep.search:
                trial.shares = tuple(float(sweep.search.factor) ** -rung for rung in reversed(range(sweep.rungs)))
        judged = [job for job, use in self.jobs if self.judge and use.score and use.score.judge == self.judge]
        judge = self._judge(judged[0]) if judged else None
        return Plan(sweep, rows, list(self.trials.values()), judge, select, self._papers())

    def _recipe(self, row: Row, own: Flat, sections: Sequence[str] = SECTIONS) -> Recipe:
        if "output" in own:
            raise UserError(f"{self.path}: the row {row.name!r} sets output, which is the sweep's to choose.")
        base = str(own.get("base", self.sweep.base))
        uri = storage.absolute(base, storage.absolute(self.path).rpartition("/")[0])
        if not self.exists(uri) and not self.exists(uri := places.for_input(base)):
            raise UserError(f"{self.path}: its base, {base}, is neither beside it nor in the current folder.")
        own = {key: value for key, value in own.items() if key != "base"} | {"output": self.folder}

        def recipe(*without: str) -> Recipe:
            keys = layered(*(self.shared[section] for section in sections if section not in without), own)
            return Recipe(self.read(uri), f"{self.path}, row {row.name!r}", keys)

        job = recipe("score", "stages").job()
        return recipe(*["score"] * (not _generates(job)), *["stages"] * (not _has_stages(job)))

    def _use(self, row: Row, job: Any) -> tuple[Use, Flat]:
        """How a row's generator is scored, and which of the row's keys matter in training."""
        copies = any(name.endswith("near_copies") for name in [*self.sweep.columns, self.sweep.select])
        score = job.score if copies else job.score.model_copy(update={"search": 0})
        if not (score.features or score.judge):
            score = score.model_copy(update={"judge": self.judge}) if self.judge else None
        changes = {key: getattr(job.model, key) for key in sorted(job.model.USE_KEYS) if f"model.{key}" in row.keys}
        if changes and not score:
            raise UserError(
                f"{self.path}: the row {row.name!r} sets model.{next(iter(changes))}, which shows only in samples, and "
                "nothing scores those. Set score.features or score.judge, or add a `judge` to the sweep."
            )
        unscored = {key: value for key, value in row.keys.items() if not key.startswith("score.")}
        trained = {key: value for key, value in unscored.items() if key.removeprefix("model.") not in changes}
        try:
            self._recipe(row, trained).job()
        except UserError:  # such as guidance, which must be 1 from the start if label_dropout is 0
            trained = unscored
        return Use(changes, score), trained

    def _judge(self, judged: Any) -> Trial:
        """It learns from the sketches of the generators that it is to score."""
        data = judged.data.model_dump(mode="json", exclude_unset=True, exclude={"preprocess"})
        row = Row("the judge", "", flat(self.sweep.judge), {})
        size = {key: value for key, value in self.shared["model"].items() if key == "model.size"}
        recipe = self._recipe(row, flat({"data": data}) | size | row.keys, ("train", "checkpoint", "cluster"))
        if TASKS[(job := recipe.job()).task].does != "classify":
            raise UserError(f"{self.path}: the judge should be a classifier. Give it a `base` such as train_cls.yaml.")
        trial = self._trial("judge", recipe, job.train.seed)
        trial.rows.append((row, Use({}, None)))
        return trial

    def _trial(self, name: str, recipe: Recipe, seed: int) -> Trial:
        return Trial(name, recipe.plus({"train.seed": seed, "output": storage.join(self.folder, name)}))

    def _select(self) -> str | None:
        sweep = self.sweep
        if sweep.select == "auto":
            usual = {_usual_score(job, use) for job, use in self.jobs}
            if sweep.search and len(usual) > 1:
                raise UserError(f"{self.path}: the rows have different scores, so `select` must name one.")
            return usual.pop() if len(usual) == 1 and (sweep.grid or sweep.search) else None
        for job, use in self.jobs:
            does = TASKS[job.task].does
            had = [name for name, column in SCORES.items() if does in column.tasks]
            had = ["loss"] if does == "generate" and not use.score else had
            if sweep.select not in had:
                raise UserError(f"select: a row's model has no {sweep.select}. Choose from: {', '.join(had)}.")
        return sweep.select

    def _papers(self) -> dict[str, Paper]:
        papers = {}
        for name, values in self.sweep.paper.items():
            where = f"{self.path}, paper {name!r}"
            papers[name] = config.check(Paper, values if isinstance(values, dict) else {}, where)
            for row in papers[name].rows.keys() - self.sweep.rows.keys():
                raise UserError(f"{where}: there is no row {row!r}.{suggestion(row, self.sweep.rows)}")
        return papers


def _generates(job: Any) -> bool:
    return TASKS[job.task].does == "generate"


def _has_stages(job: Any) -> bool:
    return isinstance(job, config.StagedJob)


def _usual_score(job: Any, use: Use) -> str:
    does = TASKS[job.task].does
    if does == "retrieve":
        return "mrr" if job.model.match == "instance" else "map200"
    return "top1" if does == "classify" else "fid" if use.score else "loss"


def _folder_name(keys: Flat) -> str:
    """From what a row changes and not from its name, so that renaming one keeps its runs, and editing it does not."""
    words = "_".join(f"{key.rpartition('.')[2]}-{os.path.basename(str(keys[key]))}" for key in sorted(keys))
    return f"{re.sub(r'[^A-Za-z0-9_.]+', '-', words)[:72].strip('-._')}-{digest(keys)[:8]}" if keys else "base"
