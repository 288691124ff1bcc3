"""Which photo a sketch was drawn from, told by their names and folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from sketchdist import storage
from sketchdist.formats import doodles, kinds, layout, limits, streams, tar
from sketchdist.formats.chunks import Chunk
from sketchdist.formats.file import BadFile, SourceFile
from sketchdist.formats.photos import is_jpeg
from sketchdist.formats.record import FoundPhoto
from sketchdist.formats.tally import Tally
from sketchdist.sketch.names import class_key

NO_PHOTO, SEVERAL = "sketches without a photo", "sketches that match several photos, left unpaired"
NO_SKETCH, COPY = "photos without a sketch", "copies of photos, left out"

_NUMBER = re.compile(r"( - |[- ])\(?\d+\)?$")  # in a class key, where underscores are spaces


class Place(NamedTuple):
    """All that a photo's place says about it."""

    name: str
    stem: str
    folders: frozenset[str]
    label: str
    split: str | None


def photos_in(file: SourceFile) -> Iterator[tuple[Place, FoundPhoto]]:
    """Those of a photo file, a tar or the built-in source."""
    if file.kind == "tar":
        with streams.open_file(file) as stream:
            for photo in tar.photos(stream, file.name):
                yield _place(file, f"{file.name}:{photo.path}", photo), photo
    elif file.kind == "doodle_pairs":
        yield from ((_place(file, photo.path, photo), photo) for photo in doodles.photos(file.label))
    else:
        stem = posixpath.splitext(posixpath.basename(file.name))[0]
        photo = FoundPhoto("", stem, partial(read, file.uri, file.size, file.name))
        yield _place(file, "/".join([*file.outer, file.name]), photo), photo


def read(uri: str, size: int, name: str) -> bytes:
    streams.check_size(size, name, limits.PHOTO_BYTES)
    try:
        return storage.read(uri)
    except FileNotFoundError:
        raise BadFile(f"{name} is gone, or is a link to nothing.") from None


class Matcher:
    """A sketch belongs to the photo of its name, with or without a last `_2`, `-2` or ` (2)`.

    A photo in a folder that is named as other sketches' folders are, such as another class or split, is not its own.
    Of the rest, the one with most folder names in common is. A picture with the very path of a sketch file may be its
    export, and so is the last choice unless it is a JPEG.
    """

    def __init__(self, places: Sequence[Place], sketch_files: Sequence[SourceFile]) -> None:
        self.places = places
        self.sketch_folders = frozenset().union(*(_folders(file) | {class_key(file.label)} for file in sketch_files))
        paths = {posixpath.splitext("/".join([*file.outer, file.name]))[0] for file in sketch_files}
        twins = (n for n, place in enumerate(places) if posixpath.splitext(place.name)[0] in paths)
        self.exports = frozenset(number for number in twins if not is_jpeg(places[number].name))
        self.by_stem: dict[str, list[int]] = defaultdict(list)
        for number, place in enumerate(places):
            self.by_stem[place.stem].append(number)

    def match(self, chunk: Chunk, file: SourceFile, tally: Tally) -> np.ndarray:
        """The number of each sketch's photo, or -1."""
        sketches, around = chunk.sketches, _folders(file) | {class_key(file.label), chunk.split or ""}
        result = np.full(len(sketches), -1, np.int32)
        for i, (id, label) in enumerate(zip(np.char.decode(sketches.ids), sketches.labels, strict=True)):
            own = around | _keys([*id.split("/")[:-1], sketches.classes[label]])
            tries = (self._nearest(stem, own, out) for out in (self.exports, frozenset()) for stem in _stems(id, file))
            found = next(filter(None, tries), [])
            if len({(self.places[n].label, self.places[n].split) for n in found}) == 1:
                result[i] = found[0]
            else:
                tally.note(SEVERAL if found else NO_PHOTO, id)
        return result

    def _nearest(self, stem: str, own: frozenset[str], left_out: frozenset[int]) -> list[int]:
        folders = {n: self.places[n].folders for n in self.by_stem.get(stem, ()) if n not in left_out}
        shared = {number: len(names & own) for number, names in folders.items() if names & self.sketch_folders <= own}
        most = max(shared.values(), default=0)
        return [number for number, count in shared.items() if count == most]


def _stems(id: str, file: SourceFile) -> Iterator[str]:
    """What a sketch's photo may be called, the likeliest first."""
    names = [posixpath.basename(id)] * (id != file.name) + [kinds.stem_and_suffix(file.name)[0]]
    if file.kind == "qmul" or re.search(r"V\d_sketch/", file.uri):  # whatever follows the last underscore goes
        yield class_key(names[0].rpartition("_")[0])
    for whole in map(class_key, names):
        yield from (whole, _NUMBER.sub("", whole))


def _place(file: SourceFile, name: str, photo: FoundPhoto) -> Place:
    inner = photo.path.split("/")[:-1]
    label = class_key(layout.label_of(photo.path, "svg") or file.label)
    return Place(
        name, class_key(photo.stem), _folders(file) | _keys(inner), label, layout.split_of(inner) or file.split
    )


def _folders(file: SourceFile) -> frozenset[str]:
    """A tar counts as a folder, since its members' names may repeat in the next."""
    return _keys([*file.outer, *file.name.split("/")[: None if file.kind == "tar" else -1]])


def _keys(folders: Iterable[str]) -> frozenset[str]:
    return frozenset(layout.split_of([name]) or class_key(name) for name in folders if name)
