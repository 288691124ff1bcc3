"""`quickdraw:` sources: which categories they mean, and where those are downloaded from."""

import hashlib
import re
from importlib import resources
from urllib.parse import quote

from sketchdist.errors import UserError
from sketchdist.formats import kinds
from sketchdist.formats.file import SourceFile
from sketchdist.formats.settings import ReadSettings
from sketchdist.sketch.names import find_class

_PLACES = {
    "simplified": ("full/simplified/", ".ndjson"),
    "raw": ("full/raw/", ".ndjson"),
    "binary": ("full/binary/", ".bin"),
    "sketchrnn": ("sketchrnn/", ".npz"),
}


def categories() -> list[str]:
    text = resources.files("sketchdist.formats").joinpath("quickdraw_categories.txt").read_text("utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


def files(choice: str, settings: ReadSettings) -> list[SourceFile]:
    """The files of `quickdraw:<choice>`. Nothing is fetched until they are read."""
    folder, suffix = _PLACES[settings.quickdraw_format]
    urls = {name: f"{settings.quickdraw_url}{folder}{quote(name)}{suffix}" for name in _chosen(choice.strip())}
    return [
        SourceFile(url, name + suffix, 0, url, None, name, True, kinds.BY_SUFFIX[suffix]) for name, url in urls.items()
    ]


def _chosen(choice: str) -> list[str]:
    known = categories()
    if choice.lower() == "all":
        return known
    if choice.lower().partition(":")[0] == "random":
        match = re.fullmatch(r"random:(\d{1,9}):(\d{1,20})", choice.lower())
        if not match or not 1 <= int(match[1]) <= len(known):
            raise UserError(f"Write quickdraw:random:COUNT:SEED, with a count from 1 to {len(known)}.")
        drawn = sorted(known, key=lambda name: hashlib.sha256(f"{int(match[2])}:{name}".encode()).digest())
        return sorted(drawn[: int(match[1])], key=known.index)
    names = [name.strip() for name in choice.split(",") if name.strip()]
    if not names:
        raise UserError("Name the categories, as in quickdraw:cat,pig, quickdraw:all or quickdraw:random:100:0.")
    return [known[find_class(name, known)] for name in names]
