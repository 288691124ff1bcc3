"""The error that users see, and help with its wording."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A problem that the user can fix. The command line prints the message alone and exits with status 2."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the known word nearest to `word` or else lists a few."""
    by_lower = {name.lower(): name for name in known}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f" Did you mean {by_lower[nearest[0]]!r}?"
    names = sorted(by_lower.values())
    return f" Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else '.'}" if names else ""


def counted(count: int, noun: str) -> str:
    """As in "1 sketch" and "1,000 test sketches"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('ch', 'ss')) else 's'}"


def comma_hint(word: str) -> str:
    """A sentence, with a leading space, for a word that was probably meant as a list."""
    return f" A list is written in brackets: [{word}]." if "," in word else ""
