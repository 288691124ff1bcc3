"""Tells which reader a file is for: by its name, and by its first bytes where other files share that name."""

import re

from sketchdist.formats import streams
from sketchdist.formats.file import BadFile, SourceFile

BY_SUFFIX = {
    ".ndjson": "ndjson",
    ".jsonl": "ndjson",
    ".json": "document",
    ".bin": "binary",
    ".npz": "sketchrnn",
    ".csv": "kaggle",
    ".tsv": "kaggle",
    ".npy": "mgt",
    ".svg": "svg",
    ".svgz": "svg",
    ".txt": "sdgraph",
    ".tar": "tar",
    ".tgz": "tar",
}
CLASS_IS_FOLDER = ("svg", "mgt", "sdgraph", "document", "photo")
HEAD_BYTES = 8192

_SHARED_SUFFIXES = (".json", ".jsonl", ".csv", ".tsv", ".txt")
_QMUL_PICKLE = ("_coordinate", "_coordinate.pkl", "_coordinate.pickle")
_JSON_DRAWING = re.compile(rb'"drawing"\s*:\s*"?\[|\A(\xef\xbb\xbf)?\s*\[\s*\[\s*\[')
_DRAWING_COLUMN = re.compile(rb'(^|[\r,;\t|\xbf]) *"?drawing"? *([\r,;\t|]|$)', re.IGNORECASE | re.MULTILINE)
_POINT = re.compile(rb'(\xef\xbb\xbf)?[\s"]*([-+]?[\d.][\d.eE+-]*(,\d+)?([\s,;|"]+|$)){3}')
_BLOCK_MEMBER = re.compile(rb"[^\0]*\.npz\0")


def stem_and_suffix(name: str) -> tuple[str, str]:
    """Those of the last part of a path, without `.gz`."""
    name = name.rpartition("/")[2]
    name = name[:-3] if name[-3:].lower() == ".gz" else name
    stem, _, ending = name.rpartition(".")
    return (stem, f".{ending}") if stem and ending else (name, "")


def by_name(name: str) -> str:
    """The reader for a file of this name, or "" if there is none."""
    stem, suffix = stem_and_suffix(name.lower())
    return "qmul" if (stem + suffix).endswith(_QMUL_PICKLE) else BY_SUFFIX.get(suffix, "")


def may_be_stray(file: SourceFile) -> bool:
    """Whether other files than sketches are given such a name."""
    return stem_and_suffix(file.name)[1].lower() in _SHARED_SUFFIXES


def is_stray(file: SourceFile) -> bool:
    """Whether the start of such a file shows it to hold something else."""
    if (head := _head(file)) is None:
        return False
    if file.kind == "sdgraph":
        lines = [line for line in head.splitlines()[:40] if line.strip() and not line.startswith(b"#")]
        return not lines or 2 * sum(bool(_POINT.fullmatch(line[:200])) for line in lines) < len(lines)
    return not (_DRAWING_COLUMN if file.kind == "kaggle" else _JSON_DRAWING).search(head)


def is_own_shard(file: SourceFile) -> bool:
    """Whether a tar is a shard of a sketchdist dataset, whose members are blocks and not single sketches."""
    return bool(_BLOCK_MEMBER.match(_head(file) or b""))


def _head(file: SourceFile) -> bytes | None:
    """None if the file cannot be read, which is for its reader to report."""
    try:
        with streams.open_file(file, HEAD_BYTES) as stream:
            return stream.read(HEAD_BYTES).replace(b"\0", b"\0" if file.kind == "tar" else b"")
    except (BadFile, OSError):
        return None
