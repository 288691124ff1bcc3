"""Counts of what was left out or repaired, by reason."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from sketchdist.errors import UserError

EXAMPLES = 3


@dataclass
class Tally:
    """`skipped` counts bad sketches. `noted` counts repairs, and what was left out on purpose."""

    skipped: Counter[str] = field(default_factory=Counter)
    noted: Counter[str] = field(default_factory=Counter)
    examples: dict[str, list[str]] = field(default_factory=dict)  # reason -> its first places, as "file:line"

    def skip(self, reason: str, where: str, count: int = 1) -> None:
        self._add(self.skipped, reason, where, count)

    def note(self, reason: str, where: str, count: int = 1) -> None:
        self._add(self.noted, reason, where, count)

    def merge(self, other: Tally) -> None:
        self.skipped.update(other.skipped)
        self.noted.update(other.noted)
        for reason, places in other.examples.items():
            self._remember(reason, places)

    def to_json(self) -> dict[str, Any]:
        return {
            "skipped": dict(sorted(self.skipped.items())),
            "noted": dict(sorted(self.noted.items())),
            "examples": {reason: list(places) for reason, places in sorted(self.examples.items())},
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Tally:
        examples = {reason: list(places) for reason, places in data["examples"].items()}
        return cls(Counter(data["skipped"]), Counter(data["noted"]), examples)

    def check(self, kept: int, max_share: float) -> None:
        """Stops the job if more than `max_share` of all sketches were skipped."""
        bad = self.skipped.total()
        if not bad or bad / (kept + bad) <= max_share:
            return
        reasons = "".join(
            f"  {reason}: {count:,} ({', '.join(self.examples.get(reason, []))})\n"
            for reason, count in self.skipped.most_common()
        )
        advice = "Fix the files, or raise max_skipped to go on without them." if kept else "Nothing is left to use."
        raise UserError(
            f"{bad:,} of {kept + bad:,} sketches could not be read, more than max_skipped={max_share:g} allows:\n"
            f"{reasons}{advice}"
        )

    def _add(self, counts: Counter[str], reason: str, where: str, count: int) -> None:
        if count:
            counts[reason] += int(count)
            self._remember(reason, [where])

    def _remember(self, reason: str, places: list[str]) -> None:
        self.examples[reason] = list(dict.fromkeys([*self.examples.get(reason, []), *places]))[:EXAMPLES]
