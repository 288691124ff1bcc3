"""A file's bytes and lines, wherever it is kept, decompressed and within the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, Any, TypeVar

from sketchdist import storage
from sketchdist.formats import limits
from sketchdist.formats.file import BadFile, SourceFile

GZIPPED = (".gz", ".tgz", ".svgz")
BLOCK = 1 << 16
REMOTE_BLOCK = 4 * limits.MIB
AHEAD, SMALL_BYTES = 128, limits.MIB // 2
F = TypeVar("F")
_UNDECODED = re.compile(r"[\udc80-\udcff]")


@contextmanager
def open_file(file: SourceFile, remote_block: int = REMOTE_BLOCK) -> Iterator[IO[bytes]]:
    """The content of a file, decompressed if its name says that it is gzipped."""
    with _open_stored(file, remote_block) as stream:
        gzipped = file.name.lower().endswith(GZIPPED)
        yield io.BufferedReader(_Gunzipped(stream, file.name), BLOCK) if gzipped else stream


def fetched_ahead(files: Sequence[F], wanted: Callable[[F], bool] = lambda _: True) -> Iterator[F]:
    """The same files. Small ones on S3 come with their content, fetched many at a time to hide the wait for each."""

    def is_fetched(file: Any) -> bool:
        small = wanted(file) and isinstance(file, SourceFile) and file.size <= SMALL_BYTES
        return small and storage.is_remote(file.uri)

    def fetched(file: Any) -> Any:
        with suppress(OSError):  # which its reader then meets, and reports
            return replace(file, content=storage.read(file.uri, 0, file.size)) if is_fetched(file) else file
        return file

    for start in range(0, len(files), AHEAD):
        some = files[start : start + AHEAD]
        yield from storage.each(fetched, some, at=storage.S3) if any(map(is_fetched, some)) else some


def whole(stream: IO[bytes], name: str, limit: int) -> bytes:
    """All that is left of a stream, if that is at most `limit` bytes."""
    content = io.BytesIO()
    while block := stream.read(limits.MIB):
        content.write(block)
        check_size(content.tell(), name, limit)
    return content.getvalue()


def check_size(size: int, name: str, limit: int) -> None:
    if size > limit:
        raise BadFile(f"{name} holds more than {limit // limits.MIB:,} MiB, the limit for its format.")


def lines(stream: IO[bytes], name: str, longest: int = limits.LINE_CHARACTERS) -> Iterator[str]:
    """The lines of UTF-8 text. Each ends in a line feed, unless the file ends without one."""
    with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as decoded:
        for number, line in enumerate(iter(lambda: decoded.readline(longest + 1), ""), 1):
            if len(line) > longest:
                raise BadFile(f"{name}:{number} is longer than the limit of {longest:,} characters a line.")
            if not line.isascii():
                _check_decoded(line, name, number)
            yield line


def text(data: bytes, name: str) -> str:
    """What `lines` gives, in one piece."""
    content = data.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    if not content.isascii():
        _check_decoded(content, name, 1)
    return content


def _check_decoded(content: str, name: str, first_line: int) -> None:
    if fault := _UNDECODED.search(content):
        number = first_line + content.count("\n", 0, fault.start())
        raise BadFile(f"{name}:{number} is not UTF-8 text. Save the file as UTF-8, or correct its extension.")


@contextmanager
def _open_stored(file: SourceFile, remote_block: int) -> Iterator[IO[bytes]]:
    if file.content is not None:
        yield io.BytesIO(file.content)
    elif file.is_download:
        from sketchdist.formats import download

        with download.open_url(file.uri) as raw:
            yield io.BufferedReader(raw, BLOCK)
    elif storage.is_remote(file.uri):
        yield io.BufferedReader(_Remote(file), remote_block)
    else:
        with open(file.uri, "rb", BLOCK) as stream:
            yield stream


class _Remote(io.RawIOBase):
    """An object on S3, fetched range by range."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.file.size)[whence])
        return self.position

    def readinto(self, buffer: Any) -> int:
        size = min(len(buffer), self.file.size - self.position)
        data = storage.read(self.file.uri, self.position, size) if size > 0 else b""
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


class _Gunzipped(io.RawIOBase):
    def __init__(self, packed: IO[bytes], name: str) -> None:
        self.packed = packed
        self.name = name
        self.content = gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self.content.readinto1(buffer)
        except EOFError:
            raise BadFile(f"{self.name} is cut short: its gzip data ends at byte {self.packed.tell():,}.") from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise BadFile(
                f"{self.name} is not gzip data, or is damaged before byte {self.packed.tell():,} ({error})."
            ) from None
        if self.content.tell() > max(limits.SKETCH_FILE_BYTES, limits.EXPANSION * self.packed.tell()):
            raise BadFile(f"{self.name} expands more than {limits.EXPANSION}-fold, the limit. Unpack it first.")
        return count
