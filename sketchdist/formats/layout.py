"""What a file's place says about its class and split."""

import functools
import re
from collections.abc import Iterable

from sketchdist.formats import kinds

_SPLITS = {"train": "train", "valid": "valid", "val": "valid", "validation": "valid", "test": "test"}
_DOWNLOAD_AFFIX = re.compile(r"^(full_(simplified|raw|binary)|sketchrnn)_|\.full$")  # as browsers save Quick, Draw!


def is_hidden(name: str) -> bool:
    return "/." in f"/{name}" or "/__MACOSX/" in f"/{name}/"


def split_of(folders: Iterable[str]) -> str | None:
    """The split that the last such folder, or key, is named after."""
    split = None
    for name in folders:
        split = _SPLITS.get(name.lower(), split)
    return split


def label_of(uri: str, kind: str) -> str:
    """The class of a file's sketches, unless they name their own."""
    if kind in kinds.CLASS_IS_FOLDER:
        return _folder_label(uri.rpartition("/")[0])
    stem, suffix = kinds.stem_and_suffix(uri)
    if kind == "qmul":
        return (stem + suffix).rpartition("_")[0]
    if kind == "tar" or split_of([re.sub(r"_(simplified|raw)$", "", stem)]):
        return ""
    return _DOWNLOAD_AFFIX.sub("", stem)


@functools.lru_cache(1024)
def _folder_label(folder: str) -> str:
    names = [name for name in folder.split("/") if not split_of([name])]
    return re.sub(r"(?<=V\d)_sketch$", "", names[-1]) if names else ""
