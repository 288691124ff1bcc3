"""A comparison's scores as text, which is also Markdown."""

from typing import Any

from sketchdist.monitoring.markdown import plain, table

COLUMNS = {
    "count": ("count", ",d"),
    "fid": ("", ".2f"),
    "floor": ("floor", ".2f"),
    "kid": ("KID", ".4f"),
    "precision": ("precision", ".2f"),
    "recall": ("recall", ".2f"),
    "top1": ("top-1", ".1%"),
    "top3": ("top-3", ".1%"),
    "strokes": ("strokes", ".1f"),
    "ink": ("ink", ".1f"),
    "near_copies": ("near-copies", ".1%"),
}


def text(scores: dict[str, Any]) -> str:
    named = [key for key in ("samples", "reference", "features", "renderer", "judge") if key in scores]
    columns = [key for key in COLUMNS if scores.get(key) is not None]
    per_class = scores["per_class"] if len(scores["per_class"]) > 1 else {}
    rows = [["class", *(COLUMNS[key][0] or scores["name"] for key in columns)]]
    for name, row in [*per_class.items(), ("all", scores)]:
        rows.append([plain(name), *(_cell(row, key) for key in columns)])
    legend = " A lower distance and KID are better, and the floor is the distance of other real sketches."
    notes = ["The reference's own figures are in brackets." + legend * ("fid" in columns), *scores["notes"]]
    return "\n".join([*(f"- {key}: {plain(scores[key])}" for key in named), "", *table(rows), "", *notes])


def _cell(row: dict[str, Any], key: str) -> str:
    form = COLUMNS[key][1]
    own = "" if row.get(key) is None else format(row[key], form)
    return own + (f" ({row[f'real_{key}']:{form}})" if f"real_{key}" in row else "")
