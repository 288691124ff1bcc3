"""Turns sources into the list of sketch files that they hold."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress, takewhile

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import doodles, kinds, layout, lists, paths, quickdraw
from sketchdist.formats.file import SourceFile
from sketchdist.formats.photos import is_photo
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.tally import Tally

__all__ = ["Listing", "SourceFile", "find", "is_named"]

RENDERS = "pictures among the sketches, left out"
_FORMATS = f"Sketch files end in {', '.join(kinds.BY_SUFFIX)} (gzipped or not) or _Coordinate."
_IN_SKETCH_FOLDER = re.compile(r"(^|[/_ -])sketch(es)?/(?!(.*/)?(photo|image)s?/)", re.IGNORECASE)


@dataclass
class Listing:
    files: list[SourceFile]
    ignored: list[str]  # stray files
    tally: Tally
    synthetic: bool
    photos: list[SourceFile] = field(default_factory=list)  # for pairs: the files that are photos, or may hold some


def is_named(source: str) -> bool:
    """Whether a source is a name, and not a path."""
    return source.startswith(("quickdraw:", "builtin:"))


def find(sources: Sequence[str], settings: ReadSettings) -> Listing:
    """The files of each source in turn, each once. Every source must hold at least one, or for pairs a photo."""
    if not sources:
        raise UserError("No source was given.")
    trees = {source: paths.expand(source) for source in sources if not is_named(source)}
    levels = zip(*(tree.base.split("/") for tree in trees.values()), strict=False)
    common = list(takewhile(lambda names: len(set(names)) == 1, levels))
    tally = Tally()
    files: dict[str, SourceFile] = {}
    ignored: dict[str, str] = {}
    photos: dict[str, SourceFile] = {}
    seen: set[str] = set()
    for source in dict.fromkeys(sources):
        if is_named(source):
            scheme, _, rest = source.partition(":")
            found = doodles.files(rest, settings.pairs) if scheme == "builtin" else quickdraw.files(rest, settings)
        else:
            tree = trees[source]
            # Sources such as data/train and data/test are split as their common folder would be.
            outer = tree.base.split("/")[len(common) :][-2:]
            pictured, their_lists = _photo_files(tree, outer) if settings.pairs else ([], [])
            photos |= {file.uri: file for file in pictured}
            found = _sketch_files(source, tree, outer, required=not pictured)
            beside = [e.uri for e in tree.entries if lists.is_list(e.uri) and not layout.is_hidden(tree.name(e.uri))]
            used = {*beside, *their_lists, *(file.uri for file in found)}
            ignored |= {e.uri: _printable(tree.name(e.uri)) for e in tree.chosen if e.uri not in used}
            found = lists.apply_found([file for file in found if file.uri not in seen], beside, tally)
            seen |= used
        for file in found:
            files.setdefault(file.uri, file)
    chosen = list(files.values())
    if photos and not chosen:
        raise UserError(f"{', '.join(sources)} holds photos, but no sketch files to use. {_FORMATS}")
    if not chosen:
        raise UserError(f"Every sketch in {', '.join(sources)} is listed in an invalid*.txt file.")
    if settings.lists:
        chosen = lists.apply_given(chosen, settings.lists, tally)
        seen |= set(map(storage.absolute, settings.lists.values()))
    pictured = _without_renders(list(photos.values()), tally)
    seen |= photos.keys()
    pictured += [file for file in chosen if settings.pairs and file.kind in ("tar", "doodle_pairs")]
    strays = [name for uri, name in ignored.items() if uri not in seen]
    return Listing(chosen, strays, tally, any(source.startswith("builtin:") for source in sources), pictured)


def _photo_files(tree: paths.Tree, outer: list[str]) -> tuple[list[SourceFile], list[str]]:
    """The photos, and the lists that split them."""
    entries = [entry for entry in tree.chosen if tree.single or not layout.is_hidden(tree.name(entry.uri))]
    files = [_describe(entry, tree.name(entry.uri), outer, "photo") for entry in entries if is_photo(entry.uri)]
    beside = [entry.uri for entry in entries if lists.is_photo_list(entry.uri)]
    return lists.apply_found(files, beside, Tally()), beside


def _without_renders(photos: list[SourceFile], tally: Tally) -> list[SourceFile]:
    """Pictures in a folder of sketches are those sketches as bitmaps, unless there are no others."""
    renders = {file.uri: file for file in photos if _IN_SKETCH_FOLDER.search("/".join([*file.outer, file.name]))}
    if len(renders) == len(photos):
        return photos
    for file in renders.values():
        tally.note(RENDERS, file.name)
    return [file for file in photos if file.uri not in renders]


def _sketch_files(source: str, tree: paths.Tree, outer: list[str], required: bool) -> list[SourceFile]:
    """`outer` names folders above the tree that may give the split."""
    files = [_describe(entry, tree.name(entry.uri), outer) for entry in tree.chosen]
    files = [file for file in files if tree.single or not layout.is_hidden(file.name)]
    shards = _those(kinds.is_own_shard, [file for file in files if file.kind == "tar"])
    kept = [file for file in files if file.kind and file.uri not in shards]
    finished = [top for top in _folders_with("manifest.json", tree) if any(uri.startswith(top) for uri in shards)]
    unfinished = _folders_with("building.json", tree)
    if not tree.single:
        if storage.join(tree.base, "") in unfinished:
            raise UserError(
                f"{source} is a half-built dataset. Run the command that was building it again to finish it."
            )
        datasets = (*finished, *unfinished)
        kept = [file for file in kept if not (file.uri.startswith(datasets) or lists.is_list(file.uri))]
        strays = _those(kinds.is_stray, list(filter(kinds.may_be_stray, kept)))
        kept = [file for file in kept if file.uri not in strays]
    if not kept and shards:
        raise UserError(f"{source} holds shards of a dataset. Give the dataset's own folder, with its manifest.json.")
    if not kept and required:
        raise UserError(f"{source} {'is not a sketch file' if tree.single else 'holds no sketch files'}. {_FORMATS}")
    return kept


def _folders_with(name: str, tree: paths.Tree) -> list[str]:
    return [entry.uri.removesuffix(name) for entry in tree.entries if entry.uri.endswith(f"/{name}")]


def _describe(entry: storage.Entry, name: str, outer: list[str], kind: str = "") -> SourceFile:
    kind = kind or kinds.by_name(name)
    split = layout.split_of([*outer, *name.split("/")[:-1]])
    label = _printable(layout.label_of(entry.uri, kind))
    return SourceFile(
        entry.uri, _printable(name), entry.size, entry.stamp, split, label, False, kind, tuple(map(_printable, outer))
    )


def _those(test: Callable[[SourceFile], bool], files: list[SourceFile]) -> set[str]:
    """The addresses of the files that pass a test, which reads their first bytes."""
    results = storage.each(test, files, at=files[0].uri if files else "")
    return {file.uri for file in compress(files, results)}


def _printable(name: str) -> str:
    """A file name with any bytes that are not UTF-8 as escapes, so that it can be stored in JSON."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")
