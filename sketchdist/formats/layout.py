"""What a file's place says about its class and split."""

import re
from collections.abc import Iterable

from sketchdist.formats import kinds

_SPLITS = {"train": "train", "valid": "valid", "val": "valid", "validation": "valid", "test": "test"}
_DOWNLOAD_AFFIX = re.compile(r"^(full_(simplified|raw|binary)|sketchrnn)_|\.full$")  # as browsers save Quick, Draw!


def is_hidden(name: str) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in name.split("/"))


def split_of(folders: Iterable[str]) -> str | None:
    """The split that the last such folder, or key, is named after."""
    return next((_SPLITS[name.lower()] for name in reversed(list(folders)) if name.lower() in _SPLITS), None)


def label_of(uri: str, kind: str) -> str:
    """The class of a file's sketches, unless they name their own."""
    stem = kinds.plain_name(uri).stem
    if kind in kinds.CLASS_IS_FOLDER:
        folders = [folder for folder in uri.split("/")[:-1] if not split_of([folder])]
        return re.sub(r"(?<=V\d)_sketch$", "", folders[-1]) if folders else ""
    if kind == "qmul":
        return kinds.plain_name(uri).name.rpartition("_")[0]
    if kind == "tar" or split_of([re.sub(r"_(simplified|raw)$", "", stem)]):
        return ""
    return _DOWNLOAD_AFFIX.sub("", stem)
