"""A table as Markdown, CSV, LaTeX and HTML. In each, names stay text."""

import csv
import io
import re
from typing import Any

from sketchdist.monitoring import markdown, page
from sketchdist.sweeps import chart
from sketchdist.sweeps.columns import COSTS, Column
from sketchdist.sweeps.table import MARK, Line, Table

LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # which after a row's end would be read as its option, as would a star
    "*": "{*}",
    "±": r"$\pm$",
    MARK: r"\textsuperscript{\dag}",
}


def grid(table: Table) -> list[list[str]]:
    """The head and the rows, as people read them."""
    columns = [["Row", *(line.row.name for line in table.lines)]]
    for name, column in table.columns.items():
        columns.append([column.title, *(_own(line, name, column) for line in table.lines)])
        if any(name in line.figures for line in table.lines):
            columns.append(["Paper", *(_published(line, name, column) for line in table.lines)])
    if any(line.status != "finished" for line in table.lines):
        columns.append(["Status", *(line.status for line in table.lines)])
    return [list(row) for row in zip(*columns, strict=True)]


def as_markdown(table: Table) -> str:
    rows = markdown.table([list(map(markdown.plain, row)) for row in grid(table)])
    notes = [f"- {markdown.plain(note)}" for note in table.notes]
    return "\n".join([f"# {markdown.plain(table.title)}", "", *rows, "", *notes, ""])


def as_latex(table: Table) -> str:
    cells = grid(table)
    head, *rows = [" & ".join(map(_latex, row)) + r" \\" for row in cells]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([table.title.rstrip('.') + '.', *table.notes]))}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}",
            *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}",
            "\\end{table}\n",
        ]
    )


def records(table: Table) -> list[dict[str, Any]]:
    """For programs: unrounded, with shares from 0 to 1."""
    result = []
    for line in table.lines:
        record: dict[str, Any] = {"row": line.row.name, "status": line.status, "seeds": len(line.scored)}
        record |= line.row.varied
        for name in table.columns:
            record[name], record[f"{name}_std"] = line.cells.get(name, (None, None))
            if any(name in other.figures for other in table.lines):
                record[f"{name}_paper"] = line.figures.get(name)
        if any(other.paper for other in table.lines):
            record |= {"paper": line.paper, "same_data": line.same_data if line.paper else None}
        result.append(record | {"error": line.error, "runs": line.seeds[0].folder.rpartition("/")[0]})
    return result


def as_csv(table: Table) -> str:
    rows, text = records(table), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(rows[0]), *(map(_inert, row.values()) for row in rows)])
    return text.getvalue()


def as_html(table: Table, job: str) -> str:
    head, *rows = grid(table)
    charts = [name for name in table.columns if name not in COSTS or name == "ms"]
    trials = [(line.row.name, seed) for line in table.lines for seed in line.seeds]
    listed = [[name, seed.outcome.state, seed.folder] for name, seed in trials]
    failures = [
        page.folded(f"{name}: {seed.folder.rpartition('/')[2]} failed", page.text("pre", seed.outcome.error))
        for name, seed in trials
        if seed.outcome.state == "failed"
    ]
    return page.document(
        table.title,
        [
            page.table(head, rows),
            *(page.text("p", note) for note in table.notes),
            *failures,
            *(f'<div class="wide">{chart.svg(table, name)}</div>' for name in charts),
            page.folded("Trials", page.table(["Row", "State", "Run"], listed)),
            page.folded("Sweep", page.text("pre", job)),
        ],
    )


def _own(line: Line, name: str, column: Column) -> str:
    if not (cell := line.cells.get(name)):
        return ""
    spread = cell.spread is not None and (cell.spread or name not in COSTS)
    return column.show(cell.mean) + (f" ± {column.show(cell.spread or 0)}" if spread else "")


def _published(line: Line, name: str, column: Column) -> str:
    return column.show(line.figures[name]) + MARK * (not line.same_data) if name in line.figures else ""


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(str.maketrans(LATEX))


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return f"'{text}" if text.startswith(tuple("=+-@")) and not re.fullmatch(r"-[\d.]+(e-?\d+)?", text) else text
