"""What a build does besides for pairs: it stores the photos first, and then gives each sketch the number of its own.

Splits go by photo, so that no test sketch shows a photo that was trained on.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic import BaseModel

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats import pairing
from sketchdist.formats.file import BadFile, SourceFile
from sketchdist.formats.read import Chunk
from sketchdist.formats.sources import RENDERS
from sketchdist.formats.tally import Tally
from sketchdist.shards import blocks, photos, split
from sketchdist.shards.manifest import PHOTO_TABLE, File, PhotoSet
from sketchdist.shards.settings import SPLITS, Data
from sketchdist.sketch.names import class_key, find_class
from sketchdist.sketch.types import Sketches
from sketchdist.stored import sha256

SKETCH_FILES = "sketch-files.json"
UNREADABLE, SHARED = "photos that could not be read", "photos with sketches in more than one split"
Link = tuple[int, int, str]
"""That a photo has a sketch in this part and of this class."""


class StoredPhoto(NamedTuple):
    place: pairing.Place
    content: str  # a hash of the user's file
    where: tuple[int, int, int]
    checksum: str


class Stored(BaseModel):
    photos: list[StoredPhoto]
    file: File
    tally: dict[str, Any]


@dataclass(frozen=True)
class StorePhotos:
    number: int
    files: list[SourceFile]
    work: str
    out: str

    def __call__(self) -> Stored:
        """Writes one tar, unless an earlier try did."""
        record, name = _record(self.work, self.number), photos.tar_name(self.number)
        if storage.exists(record) and storage.exists(storage.join(self.out, name)):
            return Stored.model_validate_json(storage.read(record))
        tally, stem = Tally(), name.removesuffix(".tar")
        read = list(self._jpegs(tally))
        data, starts = blocks.tar_of({f"{stem}-{i:06d}.jpg": jpeg for i, (_, _, jpeg) in enumerate(read)})
        stored = [
            StoredPhoto(place, content, (self.number, start, len(jpeg)), sha256(jpeg)[:32])
            for (place, content, jpeg), start in zip(read, starts, strict=True)
        ]
        result = Stored(photos=stored, file=_write(self.out, name, data), tally=tally.to_json())
        storage.write(record, result.model_dump_json())
        return result

    def _jpegs(self, tally: Tally) -> Iterator[tuple[pairing.Place, str, bytes]]:
        for place, found in (photo for file in self.files for photo in pairing.photos_in(file)):
            try:
                data, jpeg = found.read(), io.BytesIO()
                photos.reduced(data, place.name).save(jpeg, "JPEG", quality=95, subsampling=0, comment=b"")
                yield place, sha256(data)[:32], jpeg.getvalue()
            except BadFile as error:
                tally.note(UNREADABLE, str(error).removesuffix("."))


class Pairs:
    """Files of the same content are one photo."""

    def __init__(self, stored: Sequence[Stored], sketch_files: Sequence[SourceFile], data: Data) -> None:
        every = [photo for part in stored for photo in part.photos]
        self.data, self.files, self.tally = data, [part.file for part in stored], Tally()
        for part in stored:
            self.tally.merge(Tally.from_json(part.tally))
        bad = self.tally.noted[UNREADABLE]
        if not every or bad / (bad + len(every)) > data.max_skipped:
            raise UserError(
                f"{bad:,} of {bad + len(every):,} photos could not be read, more than max_skipped allows: "
                f"{'; '.join(self.tally.examples[UNREADABLE])}."
                if bad
                else f"{', '.join(data.source)} holds no photos."
            )
        numbers: dict[str, int] = {}
        self.numbers = np.array([*(numbers.setdefault(photo.content, len(numbers)) for photo in every), -1], np.int32)
        self.photos = [every[first] for first in np.unique(self.numbers[:-1], return_index=True)[1]]
        self.matcher = pairing.Matcher([photo.place for photo in every], sketch_files)
        self.unseen = {class_key(name) for name in data.unseen}

    def link(self, sketches: Sketches, chunk: Chunk, file: SourceFile, tally: Tally) -> tuple[Sketches, np.ndarray]:
        """The chunk's `sketches` with their photos, and the part of each. One with no photo goes by its own shape."""
        numbers = self.numbers[self.matcher.match(chunk, file, tally)]
        labels = [class_key(chunk.sketches.classes[label]) for label in chunk.sketches.labels]
        parts = [
            self._part(self.photos[number], label, chunk.split)
            if number >= 0
            else self._by_lot(lot, label, chunk.split)
            for number, label, lot in zip(numbers, labels, split.shape_hashes(sketches), strict=True)
        ]
        return replace(sketches, photos=numbers), np.array(parts)

    def finish(self, links: Sequence[Link], classes: list[str], valid_given: bool, out: str) -> tuple[PhotoSet, Tally]:
        """Writes the table. A photo has the class and splits of its sketches, or if it has none, those of its place."""
        for name in self.data.unseen:
            find_class(name, classes)
        index = {class_key(name): label for label, name in enumerate(classes)}
        labels, splits = np.full(len(self.photos), -1, np.int32), np.zeros((len(self.photos), len(SPLITS)), bool)
        drawn = sorted({number for number, _, _ in links})
        for number, part, label in [*links, *self._undrawn(set(drawn))]:
            if class_key(label) in index:
                labels[number] = index[class_key(label)]
                splits[number, SPLITS.index(split.split_of(part, valid_given))] = True
        for number in np.flatnonzero(splits.sum(1) > 1).tolist():
            self.tally.note(SHARED, self.photos[number].place.name)
        table = photos.Table(
            np.array([photo.place.name.encode() for photo in self.photos], "S"),
            labels,
            splits,
            np.isin(np.arange(len(self.photos)), drawn),
            np.array([photo.where for photo in self.photos], np.int64),
            np.array([photo.checksum for photo in self.photos], "S"),
        )
        counts = {name: len(table.within(name)) for name in SPLITS}
        files = [_write(out, PHOTO_TABLE, table.encode()), *self.files]
        return PhotoSet(counts=counts, drawn=len(drawn), files=files), self.tally

    def _undrawn(self, drawn: set[int]) -> Iterator[Link]:
        """Sketchy's folders hold each photo several times over, at different sizes. Those copies are in no split."""
        wanted = {class_key(name) for name in self.data.classes}
        known = {_identity(self.photos[number].place) for number in drawn}
        exports = set(self.numbers[sorted(self.matcher.exports)].tolist())
        self.tally.note(pairing.COPY, "identical files", len(self.matcher.places) - len(self.photos))
        for number, photo in enumerate(self.photos):
            place = photo.place
            if number in drawn or (wanted and place.label not in wanted):
                continue
            if number in exports:
                self.tally.note(RENDERS, place.name)
            elif _identity(place) in known:
                self.tally.note(pairing.COPY, place.name)
            else:
                self.tally.note(pairing.NO_SKETCH, place.name)
                known.add(_identity(place))
                yield number, self._part(photo, place.label, None), place.label

    def _part(self, photo: StoredPhoto, label: str, given: str | None) -> int:
        return self._by_lot(int(photo.content[:13], 16) / 16**13, label, given or photo.place.split)

    def _by_lot(self, lot: float, label: str, given: str | None) -> int:
        if self.unseen:
            given = "test" if label in self.unseen else "valid" if given == "valid" else "train"
        return int(split.by_lot(np.array([lot]), given, self.data)[0])


def share(sketch_files: Sequence[SourceFile], work: str) -> None:
    """Stores what `shared` needs besides the photos' records."""
    storage.write(storage.join(work, SKETCH_FILES), orjson.dumps([replace(file, uri="") for file in sketch_files]))


@lru_cache(1)
def shared(work: str, parts: int, data: str, fingerprint: str) -> Pairs:
    """Read once in each process, as it is too large to send with every task. `fingerprint` keeps it fresh."""
    records = storage.each(storage.read, [_record(work, number) for number in range(parts)], at=work)
    files = [SourceFile(**fields) for fields in orjson.loads(storage.read(storage.join(work, SKETCH_FILES)))]
    return Pairs(list(map(Stored.model_validate_json, records)), files, Data.model_validate_json(data))


def _record(work: str, number: int) -> str:
    return storage.join(work, f"photos-{number}.json")


def _identity(place: pairing.Place) -> tuple[str, str, str | None]:
    return place.stem, place.label, place.split


def _write(out: str, name: str, data: bytes) -> File:
    storage.write(storage.join(out, name), data)
    return File(name=name, size=len(data), sha256=sha256(data))
