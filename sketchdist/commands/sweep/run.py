"""A sweep on the driver: check every row, build the data, run what is left of the trials, and write the tables."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

from sketchdist import storage
from sketchdist.commands.sweep import folder
from sketchdist.commands.sweep.checks import Checks
from sketchdist.commands.sweep.plan import Plan, plan
from sketchdist.commands.sweep.trial import Trial
from sketchdist.errors import UserError
from sketchdist.monitoring import history
from sketchdist.monitoring.metrics import SweepMetrics
from sketchdist.monitoring.progress import clock, say
from sketchdist.runtime import places
from sketchdist.runtime.lease import leased
from sketchdist.runtime.session import connected
from sketchdist.sweeps import formats
from sketchdist.sweeps.columns import COLUMNS, VALID
from sketchdist.sweeps.record import Outcome, State
from sketchdist.sweeps.settings import SweepJob
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.visketch.stages import STAGES

if TYPE_CHECKING:
    from sketchdist.runtime.tuner import Report

TABLE_SECONDS = 10


def run_sweep(sweep: SweepJob, path: str, overrides: Sequence[str], dry_run: bool) -> dict[str, Any]:
    sweep = sweep.model_copy(update={"output": places.for_output(sweep.output)})
    say(f"Output: {sweep.output}")
    planned = plan(sweep, path, overrides)
    if dry_run:
        _Sweep(planned, lambda: None)
        say("The keys and sources of every row are good. The sketches themselves were not read.")
        return {}
    folder.record_in(sweep.output)  # so that a folder that is not ours is refused before a lease is put in it
    with leased(sweep.output) as lease:
        return _Sweep(planned, lease.fence()).run() | {"output": sweep.output}


class _Sweep:
    def __init__(self, plan: Plan, guard: Callable[[], None]) -> None:
        self.plan, self.output, self.guard = plan, plan.sweep.output, guard
        self.record = folder.record_in(self.output)
        self.checks = Checks(plan, self.record)
        self.trials = [*filter(None, [plan.judge]), *plan.trials]
        for trial in self.trials:
            self.checks.check(trial)
        judge = " and a judge" * bool(plan.judge)
        say(f"Rows: {len(plan.rows):,}, in {len(plan.trials):,} trials{judge}, with {len(self.left()):,} left to run")
        self.batch: list[Trial] = []
        self.began: dict[str, float] = {}
        self.slots, self.next_table = 0, 0.0

    def run(self) -> dict[str, Any]:
        if self.left() or self._to_time():
            with connected():
                self._work()
        else:
            more = "More draws" if self.plan.sweep.search else "More rows or seeds, or a greater length,"
            say(f"This sweep is finished. {more} would add to it.")
        table = folder.table_of(self.plan, self.record)
        folder.write_tables(self.plan, table)
        say("\n" + formats.as_markdown(table))
        say(f"Tables:  {storage.join(self.output, 'table.md')}, .csv and .tex")
        say(f"Report:  {storage.join(self.output, 'report.html')}")
        failed = [trial for trial in self.plan.trials if self.outcome(trial).state == "failed"]
        if len(failed) == len(self.plan.trials):
            raise UserError("Every trial failed, for the reasons above. The same command tries them again.")
        if failed:
            say(f"{len(failed):,} of {len(self.plan.trials):,} trials failed. The same command tries them again.")
        return folder.write_result(self.plan, table)

    def outcome(self, trial: Trial) -> Outcome:
        return self.record.outcomes[trial.name]

    def left(self) -> list[Trial]:
        return [trial for trial in self.trials if not self.outcome(trial).is_done]

    def started(self, number: int) -> None:
        trial = self.batch[number]
        self.outcome(trial).state, self.began[trial.name] = "running", time.monotonic()
        say(f"Started {trial.title}")
        self._save()

    def reported(self, number: int, report: "Report", goes_on: bool) -> None:
        trial = self.batch[number]
        outcome = self.outcome(trial)
        if report.error:
            outcome.state, outcome.error = "failed", report.error
        else:
            outcome.uses, outcome.rungs = report.value, [*outcome.rungs, report.score]
            outcome.state = (
                "running" if goes_on else "stopped" if len(outcome.rungs) < len(trial.shares) else "finished"
            )
        self._save()
        say(self._news(trial))
        if outcome.is_done and not self.plan.sweep.extendable:
            for run in [trial.folder, *(storage.join(trial.folder, "stages", name) for name in STAGES)]:
                storage.remove_folder(storage.join(run, "checkpoints"))

    def _work(self) -> None:
        from sketchdist.commands.sweep import placing
        from sketchdist.runtime import exporter, signals

        with signals.held_back(), exporter.published("sweep", self.output) as job:
            self.metrics = SweepMetrics(job.registry)
            judge = [trial for trial in self.left() if trial is self.plan.judge]
            batches = [(batch, placing.divide(batch, self.checks)) for batch in (judge, self.plan.trials) if batch]
            self.record.save(self.output)  # which claims the folder
            for batch, _ in batches:
                placing.provide(batch, self.checks)
            storage.remove(storage.join(self.output, history.RESULT))
            try:
                for batch, count in batches:
                    self._tune(batch, count)
                    if self.plan.judge and (error := self.outcome(self.plan.judge).error):
                        raise UserError(f"The judge could not be trained, so nothing can be scored: {error}")
            except BaseException:
                self._leave()
                raise
            self._time()

    def _leave(self) -> None:
        """So that the record and the tables of a sweep that was cut short show nothing as running."""
        for outcome in map(self.outcome, self.trials):
            outcome.state = "waiting" if outcome.state == "running" else outcome.state
        self.next_table = 0.0
        with suppress(UserError, OSError):
            self._save()

    def _tune(self, batch: list[Trial], count: int) -> None:
        from sketchdist.runtime import tuner

        self.batch, self.slots, search = batch, count, self.plan.sweep.search
        outcomes = list(map(self.outcome, batch))
        works = [
            tuner.Work(None if o.is_done else t.climb, tuple(o.rungs)) for t, o in zip(batch, outcomes, strict=True)
        ]
        if any(work.climb for work in works):
            say(f"Trials: {count} at a time, each on {' or '.join(dict.fromkeys(str(t.where) for t in batch))}")
            tuner.run(works, count, len(batch[0].shares), search.factor if search else 2, self)

    def _to_time(self) -> dict[str, tuple[Trial, dict[str, Any]]]:
        """A model of each row, if any of them lacks a time. They are timed together, so that the times compare."""
        first: dict[str, Any] = {}
        for trial in self.plan.trials if "ms" in self.plan.sweep.columns else ():
            if self.outcome(trial).is_done and TASKS[self.checks.job(trial).task].does in COLUMNS["ms"].tasks:
                first |= {row.name: (trial, use) for row, use in trial.rows if row.name not in first}
        wanted = {trial.timing_key(use): (trial, use.changes) for trial, use in first.values()}
        return {} if wanted.keys() <= self.record.milliseconds.keys() else wanted

    def _time(self) -> None:
        if not (wanted := self._to_time()):
            return
        from sketchdist.commands.sweep.timing import Timed, measure
        from sketchdist.runtime.pool import pool

        items = [Timed(t.folder, changes, self.checks.datasets[t.fingerprint].uri) for t, changes in wanted.values()]
        where = self.plan.trials[0].where
        assert where
        with pool(str, replace(where, workers=1, elastic=None, gpu_share=1.0)) as actors:
            times, hardware = zip(*actors.map("Timing", measure, items), strict=True)
        self.record.milliseconds, self.record.timed_on = dict(zip(wanted, times, strict=True)), hardware[0]
        self._save()

    def _save(self) -> None:
        self.guard()
        self.record.save(self.output)
        states = Counter(self.outcome(trial).state for trial in self.trials)
        self.metrics.count({state: states[state] for state in get_args(State)}, self.slots)
        if time.monotonic() >= self.next_table:
            with suppress(OSError):  # a spreadsheet may be holding the table open, and it is written again at the end
                folder.write_tables(self.plan, folder.table_of(self.plan, self.record))
            self.next_table = time.monotonic() + TABLE_SECONDS

    def _news(self, trial: Trial) -> str:
        outcome, took = self.outcome(trial), clock(time.monotonic() - self.began.get(trial.name, time.monotonic()))
        ended = sum(self.outcome(other).state not in ("waiting", "running") for other in self.trials)
        if outcome.error:
            detail = outcome.error.strip().rpartition("\n")[2]
        else:
            values = next(iter(outcome.uses.values())).values
            shown = [name for name in values if name == f"{VALID}{trial.select}"] or [n for n in values if VALID in n]
            detail = f"{values['steps']:,.0f} steps" + "".join(f", {name} {values[name]:.4f}" for name in shown[:1])
        verb = "Promoted" if outcome.state == "running" else outcome.state.capitalize()
        return f"{verb} {trial.title} after {took}: {detail}  [{ended:,} of {len(self.trials):,}]"
