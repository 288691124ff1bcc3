"""A user's WebDataset: a tar in which neighbouring members of one name are a sketch and its class."""

import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Self

from sketchdist.formats import document, drawing, layout, limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.photos import is_jpeg, is_photo
from sketchdist.formats.record import FoundPhoto, Record
from sketchdist.formats.tally import Tally

Sample = dict[str, tuple[str, bytes]]  # extension -> the member's name and content

_READ = (".svg", ".json", ".cls", ".txt")


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    found = False
    for sample in _samples(stream, name, tally):
        member, _ = sample.get(".svg") or sample.get(".json") or next(iter(sample.values()))
        if ".svg" in sample or ".json" in sample:
            found = True
            try:
                yield _record(sample, member, name, tally)
            except BadSketch as reason:
                tally.skip(str(reason), f"{name}:{member}")
        elif list(sample) == [".cls"]:  # its sketch is elsewhere in the tar, and would lose its class
            tally.skip("class not next to its sketch", f"{name}:{member}")
        else:
            tally.note("samples without a sketch", f"{name}:{member}")
    if not found:
        raise BadFile(f"{name} has no .svg or .json member, so it is not a WebDataset of sketches.")


def photos(stream: IO[bytes], name: str) -> Iterator[FoundPhoto]:
    """Each is named after the id of the sketch in its sample, if there is one."""
    for sample in _samples(stream, name, Tally(), with_photos=True):
        if "photo" in sample:
            member, content = sample["photo"]
            id = posixpath.splitext((sample.get(".svg") or sample["photo"])[0])[0]
            if ".json" in sample and ".svg" not in sample:
                with suppress(BadSketch):
                    id = _record(sample, sample[".json"][0], name, Tally()).id
            yield FoundPhoto(member, posixpath.basename(id), partial(bytes, content))


def _record(sample: Sample, member: str, name: str, tally: Tally) -> Record:
    def text(extension: str) -> str:
        own_name, content = sample.get(extension, ("", b""))
        return streams.text(content, f"{name}:{own_name}").strip()

    if ".svg" in sample:
        from sketchdist.formats import svg

        record = Record(svg.strokes(sample[".svg"][1], f"{name}:{member}", tally), member)
    else:
        record = drawing.record(document.parse(text(".json"), f"{name}:{member}"), member)
    given = [label for label in (text(".cls"), text(".txt"), record.label) if label]
    label = min(given, key=str.isdigit, default=layout.label_of(member, "svg"))  # a name is better than an index
    key = posixpath.splitext(member)[0]
    return record._replace(label=label, id=record.id or key, split=layout.split_of(member.split("/")[:-1]))


def _samples(stream: IO[bytes], name: str, tally: Tally, with_photos: bool = False) -> Iterator[Sample]:
    sample: Sample = {}
    current = None
    for member, content in _members(stream, name, tally, with_photos):
        folder, base = posixpath.split(member)
        key, extension = (folder, base.partition(".")[0]), posixpath.splitext(base)[1].lower()
        if sample and (key != current or (extension in sample and extension in _READ)):
            yield sample
            sample = {}
        current = key
        is_first_choice = is_photo(member) and (is_jpeg(member) or "photo" not in sample)  # a PNG may be a render
        sample[extension if extension in _READ else "photo" if is_first_choice else "other"] = member, content
    if sample:
        yield sample


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the end of the archive. This makes it an error."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            while block := archive.fileobj.read(streams.BLOCK):
                if block.strip(b"\0"):
                    raise tarfile.ReadError("data after a blank header") from None
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from None


def _members(stream: IO[bytes], name: str, tally: Tally, with_photos: bool) -> Iterator[tuple[str, bytes]]:
    """The name of each file in the archive, with its content if that is of use."""
    place = "at its start"
    try:
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader, errors="backslashreplace") as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                path = posixpath.normpath(member.name)
                place = f"at or after {path} (byte {member.offset:,})"
                if member.isdir() or layout.is_hidden(path):
                    continue
                if not (path.lower().endswith(_READ) or (with_photos and is_photo(path))):
                    yield path, b""
                elif member.isfile() and (content := archive.extractfile(member)):
                    limit = limits.PHOTO_BYTES if is_photo(path) else limits.SKETCH_FILE_BYTES
                    streams.check_size(member.size, f"{name}:{path}", limit)
                    yield path, content.read()
                else:
                    tally.skip("tar member is a link", f"{name}:{path}")
    except tarfile.TarError as error:
        raise BadFile(f"{name} is cut short, damaged or not a tar archive, {place}: {error}.") from None
