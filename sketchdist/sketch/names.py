"""Class names: when two spellings are one class, and how a name goes into a file name."""

import re
import unicodedata
from collections.abc import Sequence

from sketchdist.errors import UserError, comma_hint, suggestion

UNLABELLED = ""


def class_key(name: str) -> str:
    """Equal for spellings that differ only in case, underscores, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", name).replace("_", " ").casefold().split())


def find_class(name: str, classes: Sequence[str]) -> int:
    """The position of the class that `name` spells."""
    keys = [class_key(known) for known in classes]
    if class_key(name) not in keys:
        raise UserError(f"There is no class {name!r}.{comma_hint(name) or suggestion(name, classes)}")
    return keys.index(class_key(name))


def file_stem(name: str) -> str:
    """A harmless piece of a file name that recalls `name`. Different names may share one."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:48] or "sketch"
