"""What the stored formats share: a versioned JSON record, and files checked against it."""

import hashlib
from typing import Any, ClassVar, Self

import orjson
from pydantic import BaseModel, ValidationError

from sketchdist import storage
from sketchdist.errors import UserError


class Damaged(UserError):
    """A stored file is missing, or is not what its record says."""


class Record(BaseModel):
    """The JSON file that makes a folder a dataset, checkpoint or model. It is written last."""

    FILE: ClassVar[str]
    FORMAT: ClassVar[str]
    VERSION: ClassVar[int] = 1

    @classmethod
    def is_in(cls, folder: str) -> bool:
        """Whether the folder has this record, and not just some other program's file of the same name."""
        uri = storage.join(folder, cls.FILE)
        return storage.exists(uri) and cls.FORMAT.encode() in storage.read(uri, 0, 100)

    @classmethod
    def load(cls, folder: str) -> Self:
        uri = storage.join(folder, cls.FILE)
        try:
            data = orjson.loads(storage.read(uri))
            if data["version"] > cls.VERSION:
                raise UserError(f"{uri} has format version {data['version']}. Upgrade sketchdist to open it.")
            return cls.model_validate(data)
        except (orjson.JSONDecodeError, ValidationError, KeyError, TypeError) as error:
            raise Damaged(f"{uri} is damaged: {str(error).splitlines()[0]}") from None

    def save(self, folder: str) -> None:
        head = {"format": self.FORMAT, "version": self.VERSION}
        storage.write(storage.join(folder, self.FILE), to_json(head | self.model_dump(mode="json")))


def to_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def digest(value: Any) -> str:
    """A name for JSON-like data that is the same wherever and whenever it is worked out."""
    return sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))[:32]


def read_checked(uri: str, expected: str, start: int = 0, size: int | None = None) -> bytes:
    """Bytes whose SHA-256 starts with `expected`. Wrong ones are fetched again before the file is called damaged."""
    for _ in range(3 if storage.is_remote(uri) else 1):
        try:
            data = storage.read(uri, start, size)
        except FileNotFoundError:
            raise Damaged(f"{uri} is missing.") from None
        if sha256(data).startswith(expected):
            return data
    place = "" if size is None else f" in the {size:,} bytes from byte {start:,}"
    raise Damaged(f"{uri} is damaged: it does not match its checksum{place}.")
