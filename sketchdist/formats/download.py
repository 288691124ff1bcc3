"""Reads a URL through a cache that holds as much of the file's start as has been needed so far.

A cache file is a header of fixed size, which identifies the version of the remote file, and then the bytes. It only
grows, and a bad one is unlinked, so a process that has it open is never misled by another.
"""

import base64
import hashlib
import io
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import requests
import urllib3
from filelock import FileLock

from sketchdist import storage
from sketchdist.formats import limits
from sketchdist.formats.file import BadFile
from sketchdist.sketch.names import file_stem

HEADER = 1024
PIECE = 1 << 16
LEAST_SPAN, MOST_SPAN = 1 << 17, 32 * limits.MIB  # of one request; between them, a quarter of what has been read
PAUSES = (0.2, 1.0, 3.0, 6.0)  # seconds before each new try, when tries bring nothing
TIMEOUTS = (10, 60)  # seconds to connect, and to wait for bytes


@contextmanager
def open_url(url: str) -> Iterator[io.RawIOBase]:
    """The file as a stream. If its reader raises `BadFile`, what was downloaded is thrown away."""
    try:
        with _Download(url) as stream:
            yield stream
    except BadFile as error:
        discard(url)
        raise BadFile(f"{error} The download of {url} was not kept.") from None


def discard(url: str) -> None:
    _cache_path(url).unlink(missing_ok=True)


def _cache_path(url: str) -> Path:
    name = file_stem(unquote(url.rpartition("/")[2]))
    return storage.cache_folder("quickdraw", f"{name}-{hashlib.sha256(url.encode()).hexdigest()[:16]}.download")


@dataclass(frozen=True)
class _Version:
    validator: str  # for If-Range
    length: int | None
    md5: str

    @classmethod
    def of(cls, reply: requests.Response) -> tuple["_Version", int]:
        """The version that a reply is from, and the position of its first byte."""
        headers = reply.headers
        start, length = "0", headers.get("Content-Length", "")
        if reply.status_code == 206:
            span = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", headers.get("Content-Range", ""))
            if not span:
                raise BadFile("The server sent a part without saying which.")
            start, length = span.groups()
        tag = headers.get("ETag", "")
        validator = tag if tag.startswith('"') and len(tag) < 200 else headers.get("Last-Modified", "")[:64]
        md5 = re.search(r"md5=([\w+/]{22}==)", headers.get("x-goog-hash", ""))
        return cls(validator, int(length) if length.isdecimal() else None, md5[1] if md5 else ""), int(start)

    def header(self) -> bytes:
        return json.dumps(asdict(self)).encode().ljust(HEADER)


class _Dropped(Exception):
    """A failure that another try may get past."""


class _Download(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self.url, self.path = url, _cache_path(url)
        self.position = 0
        self.cache: BinaryIO | None = None
        self.version = _Version("", None, "")
        self.session = requests.Session()
        self.reply: requests.Response | None = None  # stays open between spans if the server ignores Range
        self.reply_position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self.position

    def close(self) -> None:
        self._hang_up()
        self.session.close()
        if self.cache:
            self.cache.close()
        super().close()

    def readinto(self, buffer: Any) -> int:
        if self._is_short():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_suffix(".lock")):
                self._extend()
        assert self.cache
        count = os.preadv(self.cache.fileno(), [buffer], HEADER + self.position)
        self.position += count
        return count

    def _cached(self) -> int:
        return os.fstat(self.cache.fileno()).st_size - HEADER if self.cache else 0

    def _is_short(self) -> bool:
        """Whether the next byte exists but is not in the cache, which another process may have made or extended."""
        if not self.cache and self.path.exists():
            self.cache = self.path.open("r+b", buffering=0)
            try:
                self.version = _Version(**json.loads(self.cache.read(HEADER)))
            except (ValueError, TypeError):
                self._forget()
        return self.position >= self._cached() and self.position != self.version.length

    def _forget(self) -> None:
        if self.cache:
            self.cache.close()
        discard(self.url)
        self.cache, self.version = None, _Version("", None, "")

    def _extend(self) -> None:
        goal = self.position + min(max(self.position // 4, LEAST_SPAN), MOST_SPAN)
        pauses = iter(PAUSES)
        while self._is_short():
            try:
                self._receive(goal)
            except (_Dropped, requests.RequestException, urllib3.exceptions.HTTPError) as error:
                self._hang_up()
                if self._is_short():
                    if (pause := next(pauses, None)) is None:
                        cause = error if isinstance(error, _Dropped) else type(error).__name__
                        raise OSError(
                            f"downloading {self.url} failed at byte {self.position:,} ({cause}). Check the network "
                            "and quickdraw_url; the same command resumes the download."
                        ) from None
                    time.sleep(pause)

    def _receive(self, goal: int) -> None:
        """Extends the cache to `goal` bytes, or to the end of the file."""
        reply = self.reply if self.reply is not None else self._request(goal)
        assert self.cache
        while piece := reply.raw.read(PIECE):
            start, self.reply_position = self.reply_position, self.reply_position + len(piece)
            if self.version.length is not None and self.reply_position >= self.version.length:
                self._verify(start, piece)
            os.pwrite(self.cache.fileno(), piece, HEADER + start)  # any overlap has the same bytes
            if reply.status_code == 200 and self.reply_position >= goal:
                return
        self._hang_up()
        if self.version.length is None:  # a reply of unstated length has ended cleanly
            self.version = replace(self.version, length=self.reply_position)
            self._verify(self.reply_position, b"")
            os.pwrite(self.cache.fileno(), self.version.header(), 0)
        if self._is_short():
            raise _Dropped("the reply ended early")

    def _request(self, goal: int) -> requests.Response:
        headers = {"Accept-Encoding": "identity"}
        if not self.cache or self.version.length is not None:
            headers["Range"] = f"bytes={self._cached()}-{goal - 1}"
            if self.version.validator:
                headers["If-Range"] = self.version.validator
        self.reply = reply = self.session.get(self.url, headers=headers, stream=True, timeout=TIMEOUTS)
        if reply.status_code in (408, 429) or reply.status_code >= 500:
            raise _Dropped(f"HTTP {reply.status_code}")
        if reply.status_code == 416:
            raise BadFile("The file on the server is empty, or shorter than it was.")
        if reply.status_code not in (200, 206):
            raise OSError(f"{self.url} answered HTTP {reply.status_code}. Check quickdraw_url and quickdraw_format.")
        if "html" in reply.headers.get("Content-Type", ""):
            raise BadFile("The server sent a web page in place of sketches.")
        version, self.reply_position = _Version.of(reply)
        if self.cache and (version.validator, version.length) != (self.version.validator, self.version.length):
            raise BadFile("The file on the server has changed since its start was downloaded. Run the command again.")
        if self.reply_position > self._cached():
            raise BadFile("The server sent another part than the one asked for.")
        if not self.cache:
            storage.write(str(self.path), version.header(), durable=False)
            self.cache, self.version = self.path.open("r+b", buffering=0), version
        return reply

    def _verify(self, start: int, last_piece: bytes) -> None:
        """Checks the whole file before its last piece is stored, so that a complete cache is a checked one."""
        if start + len(last_piece) != self.version.length:
            raise BadFile("The server sent more bytes than it announced.")
        if self.version.md5:
            assert self.cache
            digest = hashlib.md5(usedforsecurity=False)
            for at in range(0, start, limits.MIB):
                digest.update(os.pread(self.cache.fileno(), min(limits.MIB, start - at), HEADER + at))
            digest.update(last_piece)
            if base64.b64encode(digest.digest()).decode() != self.version.md5:
                raise BadFile("The bytes do not match the server's checksum.")

    def _hang_up(self) -> None:
        if self.reply is not None:
            self.reply.close()
        self.reply = None
