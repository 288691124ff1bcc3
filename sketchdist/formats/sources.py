"""Turns sources into the list of sketch files that they hold."""

import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import doodles, kinds, layout, lists, paths, quickdraw
from sketchdist.formats.file import SourceFile
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.tally import Tally

__all__ = ["Listing", "SourceFile", "find", "is_named"]

_FORMATS = f"Sketch files end in {', '.join(kinds.BY_SUFFIX)} (gzipped or not) or _Coordinate."


@dataclass
class Listing:
    files: list[SourceFile]
    ignored: list[str]  # stray files
    tally: Tally
    synthetic: bool


def is_named(source: str) -> bool:
    """Whether a source is a name, and not a path."""
    return source.startswith(("quickdraw:", "builtin:"))


def find(sources: Sequence[str], settings: ReadSettings) -> Listing:
    """The files of each source in turn, each once. Every source must hold at least one."""
    if not sources:
        raise UserError("No source was given.")
    trees = {source: paths.expand(source) for source in sources if not is_named(source)}
    levels = zip(*(tree.base.split("/") for tree in trees.values()), strict=False)
    common = list(takewhile(lambda names: len(set(names)) == 1, levels))
    tally = Tally()
    files: dict[str, SourceFile] = {}
    ignored: dict[str, str] = {}
    seen: set[str] = set()
    for source in dict.fromkeys(sources):
        if is_named(source):
            scheme, _, rest = source.partition(":")
            found = doodles.files(rest) if scheme == "builtin" else quickdraw.files(rest, settings)
        else:
            tree = trees[source]
            # Sources such as data/train and data/test are split as their common folder would be.
            found = _sketch_files(source, tree, tree.base.split("/")[len(common) :][-2:])
            beside = [e.uri for e in tree.entries if lists.is_list(e.uri) and not layout.is_hidden(tree.name(e.uri))]
            used = {*beside, *(file.uri for file in found)}
            ignored |= {e.uri: _printable(tree.name(e.uri)) for e in tree.chosen if e.uri not in used}
            found = lists.apply_found([file for file in found if file.uri not in seen], beside, tally)
            seen |= used
        for file in found:
            files.setdefault(file.uri, file)
    chosen = list(files.values())
    if not chosen:
        raise UserError(f"Every sketch in {', '.join(sources)} is listed in an invalid*.txt file.")
    if settings.lists:
        chosen = lists.apply_given(chosen, settings.lists, tally)
        seen |= set(map(storage.absolute, settings.lists.values()))
    strays = [name for uri, name in ignored.items() if uri not in seen]
    return Listing(chosen, strays, tally, any(source.startswith("builtin:") for source in sources))


def _sketch_files(source: str, tree: paths.Tree, outer: list[str]) -> list[SourceFile]:
    """`outer` names folders above the tree that may give the split."""
    files = [_describe(entry, tree.name(entry.uri), outer) for entry in tree.chosen]
    files = [file for file in files if tree.single or not layout.is_hidden(file.name)]
    others = _without(kinds.is_own_shard, files)
    shards = {file.uri for file in files} - {file.uri for file in others}
    finished = [top for top in _folders_with("manifest.json", tree) if any(uri.startswith(top) for uri in shards)]
    unfinished = _folders_with("building.json", tree)
    if tree.single:
        kept = [file for file in others if file.kind]
    elif storage.join(tree.base, "") in unfinished:
        raise UserError(f"{source} is a half-built dataset. Run the command that was building it again to finish it.")
    else:
        datasets = (*finished, *unfinished)
        others = [file for file in others if not (file.uri.startswith(datasets) or lists.is_list(file.uri))]
        kept = _without(kinds.is_stray, others)
    if not kept and shards:
        raise UserError(f"{source} holds shards of a dataset. Give the dataset's own folder, with its manifest.json.")
    if not kept:
        raise UserError(f"{source} {'is not a sketch file' if tree.single else 'holds no sketch files'}. {_FORMATS}")
    return kept


def _folders_with(name: str, tree: paths.Tree) -> list[str]:
    return [entry.uri.removesuffix(name) for entry in tree.entries if entry.uri.endswith(f"/{name}")]


def _describe(entry: storage.Entry, name: str, outer: list[str]) -> SourceFile:
    kind = kinds.by_name(name)
    split = layout.split_of([*outer, *posixpath.dirname(name).split("/")])
    label = _printable(layout.label_of(entry.uri, kind))
    return SourceFile(entry.uri, _printable(name), entry.size, entry.stamp, split, label, False, kind)


def _without(test: Callable[[SourceFile], bool], files: list[SourceFile]) -> list[SourceFile]:
    """The files that fail a test, which may read their first bytes."""
    results = storage.each(test, files, at=files[0].uri if files else "")
    return [file for file, result in zip(files, results, strict=True) if not result]


def _printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 as escapes, so that it can be stored in JSON."""
    return os.fsencode(name).decode(errors="backslashreplace")
