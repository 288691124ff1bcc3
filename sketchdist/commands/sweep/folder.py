"""A sweep's folder: its record, and the tables, which are written again as trials end."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from sketchdist import config, storage
from sketchdist.commands.sweep.plan import Plan
from sketchdist.errors import UserError
from sketchdist.monitoring import history
from sketchdist.scoring import cautions
from sketchdist.stored import to_json
from sketchdist.sweeps import chart, formats
from sketchdist.sweeps.record import Sweep
from sketchdist.sweeps.table import Line, Seed, Table, summarise


def record_in(output: str) -> Sweep:
    if Sweep.is_in(output):
        return Sweep.load(output)
    if not storage.is_vacant(output):
        raise UserError(f"{output} is not empty and is not a sweep. Choose another output.")
    return Sweep()


def table_of(plan: Plan, record: Sweep) -> Table:
    seeds: dict[str, list[Seed]] = defaultdict(list)
    data, times = {}, {}
    for trial in plan.trials:
        outcome = record.outcomes[trial.name]
        for row, use in trial.rows:
            seeds[row.name].append(Seed(trial.folder, outcome, outcome.uses.get(use.key)))
            data[row.name] = record.data.get(trial.fingerprint)
            if "ms" in plan.sweep.columns and trial.timing_key(use) in record.milliseconds:
                times[row.name] = record.milliseconds[trial.timing_key(use)]
    lines, sweep = [Line(row, seeds[row.name], data[row.name], times.get(row.name)) for row in plan.rows], plan.sweep
    title = sweep.title or sweep.output.rpartition("/")[2]
    table = summarise(title, lines, sweep.columns, plan.papers, plan.select, bool(sweep.search))
    timed = [f"Inference was timed in batches, not compiled, on {record.timed_on}."] if times else []
    return replace(table, notes=[_budget(plan), *timed, *table.notes, *_caution(table)])


def write_tables(plan: Plan, table: Table) -> None:
    job = config.dump(plan.sweep)
    files = {
        "job.yaml": job,
        "table.md": formats.as_markdown(table),
        "table.csv": formats.as_csv(table),
        "table.tex": formats.as_latex(table),
        "chart.svg": chart.svg(table, next(iter(table.columns))),
        "report.html": formats.as_html(table, job),
    }
    for name, text in files.items():
        storage.write(storage.join(plan.sweep.output, name), text)


def write_result(plan: Plan, table: Table) -> dict[str, Any]:
    """result.json comes last, and marks the sweep as having been run to its end."""
    scores = {line.row.name: {name: cell.mean for name, cell in line.cells.items()} for line in table.lines}
    line = table.best
    best = line and {"row": line.row.name, "keys": line.row.keys, "runs": [seed.folder for seed in line.seeds]}
    result = {"task": "sweep", "scores": scores, "rows": formats.records(table), "best": best}
    storage.write(storage.join(plan.sweep.output, history.RESULT), to_json(result))
    return result


def _caution(table: Table) -> list[str]:
    count = min((line.data.test or line.data.valid for line in table.lines if line.data), default=0)
    if not (0 < count < cautions.FEW_SCORED and table.columns.keys() & {"top1", "acc1"}):
        return []
    return [
        f"Only {count:,} sketches were scored, so one is worth {100 / count:.2g} points, and chance moves a score by "
        f"up to {100 / count**0.5:.0f}. The spread over seeds leaves that out."
    ]


def _budget(plan: Plan) -> str:
    if len(lengths := {trial.length for trial in plan.trials}) > 1:
        return "The rows were trained for different lengths."
    return f"Each trial was trained for {'up to ' * (plan.sweep.rungs > 1)}{lengths.pop()}."
