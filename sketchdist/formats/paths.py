"""Expands a file, folder or glob, local or on S3, into the files that it covers."""

import fnmatch
import glob
import posixpath
from dataclasses import dataclass

from sketchdist import storage
from sketchdist.errors import UserError, comma_hint, suggestion


@dataclass(frozen=True)
class Tree:
    """The files seen below `base`, of which a source means those in `chosen`."""

    base: str
    entries: list[storage.Entry]
    chosen: list[storage.Entry]
    single: bool = False  # the source names one file

    def name(self, uri: str) -> str:
        return uri[len(self.base) :].lstrip("/")


def expand(source: str) -> Tree:
    if not source.strip():
        raise UserError("A source is empty. Give a file, a folder or a glob.")
    uri = storage.absolute(source)
    if entry := storage.stat(uri):
        return Tree(posixpath.dirname(uri), [entry], [entry], single=True)
    if entries := storage.walk(uri):
        return Tree(uri, entries, entries)
    parts = uri.split("/")
    first = next((i for i in range(len(parts)) if _is_pattern(parts, i)), None)
    if first is None:
        scheme, colon, _ = source.partition(":")
        hint = suggestion(f"{scheme}:", ["quickdraw:", "builtin:"]) if colon and "/" not in source else ""
        raise UserError(f"{source} does not exist, or holds no files.{hint or comma_hint(source) or _quoting(uri)}")
    if storage.is_remote(uri) and first == 2:
        raise UserError(f"{source}: the name of a bucket cannot be a pattern.")
    base = "/".join(parts[:first]) or "/"
    entries = sorted(_within_reach(base, parts[first:]), key=lambda entry: entry.uri)
    chosen = [entry for entry in entries if _matches(entry.uri.split("/")[first:], parts[first:])]
    if not chosen:
        raise UserError(f"{source} matches no file.")
    return Tree(base, entries, chosen)


def _quoting(uri: str) -> str:
    """A hint for a path that the shell may have cut at a space."""
    return " A path with spaces needs quotes." if glob.glob(f"{glob.escape(uri)} *") else ""


def _within_reach(folder: str, pattern: list[str]) -> list[storage.Entry]:
    """The files below a folder, without entering any folder that the pattern rules out."""
    if not pattern or pattern[0] == "**":
        return storage.walk(folder)
    files, folders = storage.children(folder)
    for inner in folders:
        if fnmatch.fnmatchcase(posixpath.basename(inner), pattern[0]):
            files += _within_reach(inner, pattern[1:])
    return files


def _is_pattern(parts: list[str], i: int) -> bool:
    """Brackets are part of a name where a folder of that name exists."""
    if "*" in parts[i] or "?" in parts[i]:
        return True
    return "[" in parts[i] and not any(storage.children("/".join(parts[: i + 1])))


def _matches(path: list[str], pattern: list[str]) -> bool:
    """Whether the pattern matches this path or a folder above it. `**` stands for any number of folders."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(path[i:], pattern[1:]) for i in range(len(path)))
    return bool(path) and fnmatch.fnmatchcase(path[0], pattern[0]) and _matches(path[1:], pattern[1:])
