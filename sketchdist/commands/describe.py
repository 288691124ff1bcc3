"""Summaries of datasets and scores, as data and as text."""

from typing import Any

from sketchdist.errors import counted
from sketchdist.formats.photos import is_photo
from sketchdist.shards.dataset import Dataset

MOST_LISTED, MOST_STRAY_PHOTOS = 12, 5
EFFECTS = {
    "backgrounds": ", left out as not ink",
    "hidden SVG elements": ", left out as not ink",
    "eraser strokes": ", applied to the ink under them",
    "filled shapes": ", each read as its middle line or its outline",
}
COUNTS = ("sketches", "queries", "gallery")


def dataset(of: Dataset) -> dict[str, Any]:
    manifest = of.manifest
    return {
        "kind": "dataset",
        "path": of.uri,
        "synthetic": manifest.synthetic,
        "sketches": sum(map(manifest.size, manifest.counts)),
        "strokes": sum(shard.strokes for shard in manifest.shards),
        "points": sum(shard.points for shard in manifest.shards),
        "splits": {split: manifest.size(split) for split in manifest.counts},
        "classes": dict(zip(manifest.classes, map(sum, zip(*manifest.counts.values(), strict=True)), strict=True)),
        **({"photos": manifest.photos.counts, "paired_photos": manifest.photos.drawn} if manifest.photos else {}),
        "shards": len(manifest.shards),
        "bytes": sum(shard.size for shard in manifest.shards) + sum(file.size for file in manifest.photo_files),
        "recipe": manifest.recipe,
        **manifest.tally,
    }


def brief(of: Dataset) -> str:
    sizes = ", ".join(f"{of.manifest.size(split):,} {split}" for split in of.manifest.counts)
    kind = "synthetic doodles" if of.manifest.synthetic else "sketches"
    line = f"{sizes} {kind} of {counted(len(of.classes), 'class')}"
    if of.manifest.photos:
        line += f", with {' / '.join(f'{count:,}' for count in of.manifest.photos.counts.values())} photos"
    return "\n".join([line, *losses(of.manifest.tally)])


def ignored(names: list[str]) -> str:
    many_photos = sum(map(is_photo, names)) >= MOST_STRAY_PHOTOS
    hint = ". A retrieval job takes the photos, as does sharding with pairs=true." * many_photos
    return f"Ignored, as not sketch files: {some(names)}{hint}"


def losses(summary: dict[str, Any]) -> list[str]:
    """A line for each reason that sketches were skipped, changed or left out."""
    places = {
        reason: f" ({', '.join(examples)})" for reason, examples in summary.get("examples", {}).items() if examples
    }
    return [
        f"{kind}: {count:,} {reason}{EFFECTS.get(reason, '')}{places.get(reason, '')}"
        for kind in ("skipped", "noted")
        for reason, count in summary.get(kind, {}).items()
    ]


def scores(values: dict[str, Any]) -> str:
    shown = ", ".join(
        f"{name} {value:.4f}"
        for name, value in values.items()
        if isinstance(value, float)
        and not (name.endswith(COUNTS) or name.startswith("real_"))
        and not (name.endswith("top5") and 0 < len(values.get("per_class", ())) <= 5 and value == 1)
        and not (name.startswith("valid_") and name.removeprefix("valid_") in values)
    )
    where = ""
    if "split" in values:
        where = " on " + counted(values.get("queries") or values["sketches"], f"{values['split']} sketch")
    where += f" against {values['gallery']:,} photos" if "gallery" in values else ""
    return f"Scores{where}: {shown}" if shown else ""


def text(summary: dict[str, Any]) -> str:
    """A line for each entry."""
    lines = []
    for key, value in summary.items():
        if (
            key in ("skipped", "noted", "examples", "recipe", "settings", "finished", "per_class", "notes")
            or value in ([], {}, None)
            or value is False
        ):
            continue
        if key == "classes":
            value = f"{len(value):,}: " + some(
                [f"{name or '(none)'}{'' if n is None else f' ({n:,})'}" for name, n in value.items()]
            )
        elif isinstance(value, dict):
            value = ", ".join(f"{name} {_number(n)}" for name, n in value.items() if not isinstance(n, dict))
        lines.append(f"{key}: {some(list(map(str, value))) if isinstance(value, list) else _number(value)}")
    if rows := [(row["top1"], name) for name, row in summary.get("per_class", {}).items()]:
        lines.append(f"top1 by class, worst first: {some([f'{name} {top1:.2f}' for top1, name in sorted(rows)])}")
    return "\n".join([*lines, *losses(summary), *summary.get("notes", [])])


def _number(value: Any) -> str:
    return f"{value:,}" if type(value) is int else f"{value:.5g}" if isinstance(value, float) else str(value)


def some(items: list[str]) -> str:
    return ", ".join(items[:MOST_LISTED]) + (
        f" and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    )
