"""Says when there are too few sketches for a score, or a model, to be trusted."""

from collections.abc import Sequence
from typing import Any

from sketchdist.errors import counted

FEW_SCORED = 400
"""Below this, a share that is right may be off by 5 points."""
FEW_COMPARED, FEW_LEARNT = 500, 200


def with_notes(scores: dict[str, Any], classes: Sequence[str] = ()) -> dict[str, Any]:
    """A classifier's or a retrieval model's scores, with any `notes`. `classes` are those that should be among them."""
    name, count = ("acc1", scores.get("queries")) if "acc1" in scores else ("top1", scores.get("sketches"))
    if name not in scores or not count:
        return scores
    notes = []
    if count < FEW_SCORED:
        low, high = interval(scores[name], count)
        notes.append(
            f"With only {counted(count, 'sketch')} scored, {name} could be anywhere from {low:.0%} to {high:.0%}. "
            "Evaluate on more, or train with a greater data.test_share."
        )
    if unscored := [one for one in classes if "per_class" in scores and one not in scores["per_class"]]:
        notes.append(f"{len(unscored):,} of {len(classes):,} classes had no sketch to score, such as {unscored[0]!r}.")
    return scores | {"notes": notes} if notes else scores


def interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    from scipy.stats import binomtest

    return tuple(binomtest(round(share * count), count).proportion_ci(method="wilson"))


def of_distances(count: int) -> list[str]:
    text = (
        f"{count:,} a side is too few to rely on: distances come out high, and vary so much that samples can beat the "
        f"floor by chance. Compare {FEW_COMPARED} or more, and only at equal counts."
    )
    return [text] * (count < FEW_COMPARED)


def of_drawing(count: int) -> list[str]:
    text = (
        f"From only {counted(count, 'sketch')}, a generator will mostly learn to copy. Give it some hundreds or more."
    )
    return [text] * (count < FEW_LEARNT)
