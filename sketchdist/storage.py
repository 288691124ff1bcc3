"""Local paths and s3:// addresses behind one small interface.

A write is atomic: readers see the old content or the new, never a part. Failures are `OSError`s on both.
"""

import functools
import hashlib
import io
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from sketchdist.errors import UserError
from sketchdist.startup import is_submitted

S3 = "s3://"
ATTEMPTS = 5
PATIENCE_MINUTES = 10
P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")

_listeners: list[Callable[[str], None]] = []
_next_notice = 0.0
_guard: ContextVar[Callable[[], None] | None] = ContextVar("guard", default=None)


class Unreachable(OSError):
    """The object store does not answer, or says that it cannot just now."""


@dataclass(frozen=True)
class Entry:
    """A file. Its `stamp` changes whenever its content does: the ETag on S3, times and inode on disk."""

    uri: str
    size: int
    stamp: str


def is_remote(uri: str) -> bool:
    return uri.startswith(S3)


def absolute(uri: str | os.PathLike[str], base: str = ".") -> str:
    """An address that means the same in every process, with a relative path taken from `base`."""
    uri = os.fspath(uri)
    scheme, separator, rest = uri.partition("://")
    if re.match(r"s3:(?!//)/", uri, re.IGNORECASE):  # which is also what pathlib makes of an address
        raise UserError(f"{uri} has one slash after s3:. An address is s3://bucket/key, and in Python a string.")
    if not separator:
        return os.path.abspath(os.path.join(base, os.path.expanduser(uri)))
    if scheme.lower() != "s3":
        raise UserError(f"{scheme}:// addresses are not supported. Use a local path or s3://bucket/key.")
    if "@" in rest.partition("/")[0] or ":" in rest.partition("/")[0]:
        raise UserError(
            "An s3:// address takes only a bucket and a key. Give credentials and the endpoint through the usual AWS "
            "settings, such as AWS_PROFILE and AWS_ENDPOINT_URL."
        )
    return S3 + rest.rstrip("/")


def join(uri: str, *names: str) -> str:
    return "/".join([uri.rstrip("/"), *names])


def cache_folder(*names: str) -> Path:
    """A place in this machine's cache, which is safe to delete while no job runs."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sketchdist")
    return Path(absolute(os.environ.get("SKETCHDIST_CACHE") or default), *names)


def each(function: Callable[[T], R], items: Iterable[T], *, at: str) -> list[R]:
    """Maps a function that uses files `at` a place. Threads hide the wait for S3; on disk they only cost memory."""
    if not is_remote(at):
        return list(map(function, items))
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(function, items))


@contextmanager
def patient(notify: Callable[[str], None]) -> Iterator[None]:
    """Inside this, all threads wait for an object store that has gone away. Outside, a wrong endpoint fails fast."""
    _listeners.append(notify)
    try:
        yield
    finally:
        _listeners.remove(notify)


@contextmanager
def guarded(guard: Callable[[], None] | None) -> Iterator[None]:
    """Inside this, a request of this thread that has had to wait is made again only if `guard` does not raise."""
    before = _guard.set(guard)
    try:
        yield
    finally:
        _guard.reset(before)


def _outlasting(request: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(request)
    def retried(*arguments: P.args, **options: P.kwargs) -> R:
        global _next_notice
        deadline = time.monotonic() + 60 * PATIENCE_MINUTES
        while True:
            try:
                return request(*arguments, **options)
            except Unreachable:
                listener, now = _listeners[-1:], time.monotonic()
                if not listener or now > deadline:
                    raise
            if now >= _next_notice:
                _next_notice = now + 60
                listener[0](f"The object store is not answering. Waiting up to {PATIENCE_MINUTES} minutes for it.")
            time.sleep(1)
            if guard := _guard.get():
                with guarded(None):
                    guard()

    return retried


@_outlasting
def stat(uri: str) -> Entry | None:
    """The file at `uri`, or None where there is a folder or nothing."""
    if not is_remote(uri):
        return _local_entry(uri) if os.path.isfile(uri) else None
    try:
        with _s3(uri) as (client, bucket, key):
            head = client.head_object(Bucket=bucket, Key=key) if key else None
    except FileNotFoundError:
        return None
    return head and Entry(uri, head["ContentLength"], head["ETag"])


def exists(uri: str) -> bool:
    return stat(uri) is not None


def is_vacant(folder: str) -> bool:
    """Whether there is nothing here but perhaps an empty folder, or hidden files such as .DS_Store."""
    files, folders = children(folder)
    names = [uri.rpartition("/")[2] for uri in [*folders, *(file.uri for file in files)]]
    return not exists(folder) and all(name.startswith(".") for name in names)


def children(folder: str) -> tuple[list[Entry], list[str]]:
    """The files and the folders directly inside a folder, if it is there."""
    if is_remote(folder):
        return _list_remote(folder, Delimiter="/")
    files, folders = [], []
    for item in list(os.scandir(folder)) if os.path.isdir(folder) else []:
        with suppress(FileNotFoundError):  # deleted since it was listed
            if item.is_dir():
                folders.append(item.path)
            elif item.is_file():
                files.append(_local_entry(item.path))
            elif item.is_symlink():  # to nothing: listed, so that a reader reports it
                files.append(Entry(item.path, 0, ""))
    return files, folders


def walk(folder: str) -> list[Entry]:
    """Every file below a folder, sorted by address. Links are followed, except back into a folder above them."""
    return sorted(_list_remote(folder)[0] if is_remote(folder) else _walk_local(folder, ()), key=lambda file: file.uri)


@_outlasting
def read(uri: str, start: int = 0, size: int | None = None) -> bytes:
    """A file's bytes, or up to `size` of them from `start`."""
    if not is_remote(uri):
        with open(uri, "rb") as file:
            file.seek(start)
            return file.read(size)
    from botocore import exceptions as failures
    from urllib3.exceptions import SSLError

    dropped = (failures.IncompleteReadError, failures.ReadTimeoutError, failures.ResponseStreamingError, SSLError)
    if size == 0:
        return b""
    span = {"Range": f"bytes={start}-{'' if size is None else start + size - 1}"} if start or size else {}
    with _s3(uri) as (client, bucket, key):
        for _ in range(ATTEMPTS):  # boto3 retries a request, but not a reply that breaks off or arrives changed
            try:
                return client.get_object(Bucket=bucket, Key=key, **span)["Body"].read()
            except (*dropped, failures.FlexibleChecksumError):
                continue
            except failures.ClientError as error:
                if error.response.get("Error", {}).get("Code") == "InvalidRange":  # past the end, as on disk
                    return b""
                raise
    raise Unreachable(f"{uri} arrived cut short or damaged {ATTEMPTS} times in a row.")


def is_partial(uri: str) -> bool:
    """Whether a file is what a killed `write` leaves behind."""
    return bool(re.search(r"/\.[0-9a-f]{32}\.partial$", uri))


@_outlasting
def write(uri: str, data: bytes | str, *, durable: bool = True) -> None:
    """Creates or replaces a file. A `durable` one is on the disk, not only in its cache, before it gets its name."""
    data = data.encode() if isinstance(data, str) else data
    if is_remote(uri):
        with _s3(uri) as (client, bucket, key):
            client.upload_fileobj(io.BytesIO(data), bucket, key)  # in parts when large
        return
    path = Path(uri)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@_outlasting
def create(uri: str, data: bytes) -> None:
    """Writes a small file unless there is one. Of several that try at once, one succeeds: read it to learn which."""
    if not is_remote(uri):
        Path(uri).parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), open(uri, "xb") as file:
            file.write(data)
        return
    with _s3(uri) as (client, bucket, key):
        try:
            client.put_object(Bucket=bucket, Key=key, Body=data, IfNoneMatch="*")
        except client.exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code")
            if code == "NotImplemented":  # a store without conditional writes, on which the last writer wins
                client.put_object(Bucket=bucket, Key=key, Body=data)
            elif code not in ("PreconditionFailed", "ConditionalRequestConflict"):
                raise


@_outlasting
def remove(uri: str) -> None:
    """Deletes a file if it is there."""
    if not is_remote(uri):
        Path(uri).unlink(missing_ok=True)
        return
    with _s3(uri) as (client, bucket, key):
        client.delete_object(Bucket=bucket, Key=key)


def remove_folder(folder: str) -> None:
    """Deletes a folder and all below it, if it is there."""
    if is_remote(folder):
        each(remove, [entry.uri for entry in walk(folder)], at=folder)
    elif os.path.isdir(folder):
        shutil.rmtree(folder)


@contextmanager
def exclusive(folder: str, *, wait: bool) -> Iterator[None]:
    """Keeps this machine's other jobs out of a folder. The lock ends with its process, however that ends."""
    import filelock

    name = hashlib.sha256(os.fsencode(folder if is_remote(folder) else os.path.realpath(folder))).hexdigest()
    try:
        held = filelock.FileLock(cache_folder("locks", name), blocking=wait).acquire()
    except filelock.Timeout:
        raise UserError(f"Another job is writing {folder}. Wait for it, or choose another output.") from None
    with held:
        yield


def _local_entry(path: str) -> Entry:
    info = os.stat(path)
    return Entry(path, info.st_size, f"{info.st_mtime_ns}-{info.st_ctime_ns}-{info.st_ino}")


def _walk_local(folder: str, above: tuple[str, ...]) -> Iterator[Entry]:
    real = os.path.realpath(folder)
    if real in above:
        return
    files, folders = children(folder)
    yield from files
    for inner in folders:
        yield from _walk_local(inner, (*above, real))


@_outlasting
def _list_remote(folder: str, **options: str) -> tuple[list[Entry], list[str]]:
    with _s3(folder) as (client, bucket, key):
        prefix, top = key and key.rstrip("/") + "/", f"{S3}{bucket}/"
        pages = list(client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix, **options))
    items = [item for page in pages for item in page.get("Contents", []) if not item["Key"].endswith("/")]
    folders = [top + item["Prefix"].rstrip("/") for page in pages for item in page.get("CommonPrefixes", [])]
    return [Entry(top + item["Key"], item["Size"], item["ETag"]) for item in items], folders


@functools.cache
def _client(settings: tuple[tuple[str, str], ...]) -> Any:
    """One client for each set of AWS_* variables, which boto3 reads itself."""
    import boto3
    from botocore.config import Config

    retries = {} if "AWS_MAX_ATTEMPTS" in dict(settings) else {"mode": "standard", "total_max_attempts": ATTEMPTS}
    return boto3.Session().client("s3", config=Config(retries=retries, max_pool_connections=32, connect_timeout=10))


@contextmanager
def _s3(uri: str) -> Iterator[tuple[Any, str, str]]:
    """Yields (client, bucket, key). Errors keep only their code or kind, as their text may quote credentials."""
    from boto3.exceptions import Boto3Error
    from botocore.exceptions import BotoCoreError, ClientError, ConnectionError, HTTPClientError

    bucket, _, key = uri.removeprefix(S3).partition("/")
    advice = "Check the address and the AWS settings (credentials, AWS_PROFILE, AWS_ENDPOINT_URL)."
    if is_submitted():
        advice += " A submitted job has the settings that its cluster was started with, and not your shell's."
    try:
        yield _client(tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))), bucket, key
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        if code in ("404", "NoSuchKey"):
            raise FileNotFoundError(f"{uri} does not exist.") from None
        if code == "NoSuchBucket":
            advice = f"Create the bucket {bucket} first. If it is there: {advice}"
        busy = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") in (429, 500, 502, 503, 504)
        kind = Unreachable if busy else OSError
        raise kind(f"S3 answered {'403 Forbidden' if code == '403' else code} for {uri}. {advice}") from None
    except (BotoCoreError, Boto3Error, ValueError) as error:  # the last is for a malformed endpoint or setting
        kind = Unreachable if isinstance(error, ConnectionError | HTTPClientError) else OSError
        raise kind(f"Could not reach {uri} ({type(error).__name__}). {advice}") from None
