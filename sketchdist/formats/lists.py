"""Text files that name files: Sketchy's invalid*.txt, QMUL's {sketch,photo}_{train,test}.txt and MGT's lists."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import layout, limits, streams
from sketchdist.formats.file import SourceFile
from sketchdist.formats.tally import Tally
from sketchdist.sketch.names import class_key

_LIST = re.compile(r"invalid.*\.txt|sketch_(train|valid|val|test)\.txt", re.IGNORECASE)
_QMUL_SPLIT = re.compile(r"(?:sketch|photo)_(train|valid|val|test)\.txt", re.IGNORECASE)
_EXTENSION = re.compile(r"\.(svgz?|png|jpe?g|npy|txt)(\.gz)?$", re.IGNORECASE)


def is_list(uri: str) -> bool:
    return bool(_LIST.fullmatch(uri.rpartition("/")[2]))


def is_photo_list(uri: str) -> bool:
    name = uri.rpartition("/")[2].lower()
    return name.startswith("photo") and bool(_QMUL_SPLIT.fullmatch(name))


def apply_found(files: list[SourceFile], lists: Sequence[str], tally: Tally) -> list[SourceFile]:
    """Follows the lists that lie among the files of one source."""
    if not lists:
        return files
    by_stem = defaultdict(list)
    for file in files:
        by_stem[_stem(file.uri)].append(file)
    folders = {posixpath.dirname(file.uri) for file in files}
    invalid: set[str] = set()
    splits: dict[str, str | None] = {}
    for uri in lists:
        folder, name = posixpath.split(uri)
        named = [file.uri for _, entry in _entries(uri) for file in by_stem.get(_stem(entry), ())]
        nearby = [path for path in named if path.startswith(folder + "/")]
        if match := _QMUL_SPLIT.fullmatch(name):
            splits.update(dict.fromkeys(nearby, layout.split_of([match[1]])))
        else:  # Sketchy keeps one list in each class's folder, and lists for all classes in a folder of their own
            invalid.update(nearby if folder in folders else named)
    for file in files:
        if file.uri in invalid:
            tally.note("listed as invalid", file.name)
    return [replace(file, split=splits.get(file.uri, file.split)) for file in files if file.uri not in invalid]


def apply_given(files: list[SourceFile], lists: Mapping[Any, str], tally: Tally) -> list[SourceFile]:
    """Only the files that the lists name, each in its list's split. A line is `class/file.png label`."""
    by_key = defaultdict(list)
    for file in files:
        by_key[_key(file.uri)].append(file)
    splits: dict[str, str] = {}
    for split, path in lists.items():
        uri = storage.absolute(path)
        if not storage.exists(uri):
            raise UserError(f"The {split} list {path} does not exist.")
        for number, line in _entries(uri):
            entry = re.sub(r"[\s,]+\d+$", "", line)
            found = by_key.get(_key(entry), [])
            found = [file for file in found if file.split == split] or found
            if not found:
                raise UserError(f"{path}:{number} lists {entry}, but the sources hold no sketch file of that name.")
            if len(found) > 1:
                raise UserError(f"{path}:{number} lists {entry}, which could be {found[0].uri} or {found[1].uri}.")
            if splits.setdefault(found[0].uri, split) != split:
                raise UserError(f"{path}:{number} lists {entry}, which is in the {splits[found[0].uri]} list too.")
    if not splits:
        raise UserError(f"The lists name no file: {', '.join(lists.values())}.")
    for file in files:
        if file.uri not in splits:
            tally.note("files in no list", file.name)
    return [replace(file, split=splits[file.uri]) for file in files if file.uri in splits]


def _entries(uri: str) -> Iterator[tuple[int, str]]:
    content = storage.read(uri, 0, limits.JSON_BYTES + 1) if storage.exists(uri) else b""
    streams.check_size(len(content), uri, limits.JSON_BYTES)
    for number, line in enumerate(streams.text(content, uri).split("\n"), 1):
        if line.strip():
            yield number, line.strip().replace("\\", "/")


def _stem(path: str) -> str:
    return _EXTENSION.sub("", posixpath.basename(path))


def _key(path: str) -> tuple[str, str]:
    return class_key(posixpath.basename(posixpath.dirname(path))), class_key(_stem(path))
