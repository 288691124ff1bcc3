"""A file to read, and the error that names one."""

from dataclasses import dataclass, field

from sketchdist.errors import UserError


@dataclass(frozen=True)
class SourceFile:
    """A sketch file, with all that its place says about it."""

    uri: str
    name: str  # relative to the source that it was found under
    size: int
    stamp: str  # changes whenever the content does
    split: str | None
    label: str  # the class of sketches that name none themselves
    one_class: bool  # known beforehand to hold only `label`
    kind: str  # the module of this package that reads it, or "photo"
    outer: tuple[str, ...] = ()  # the folders above `name` that tell its source from others given with it
    content: bytes | None = field(default=None, repr=False, compare=False)  # if it was fetched ahead

    @property
    def is_download(self) -> bool:
        return self.uri.startswith(("http://", "https://"))


class BadFile(UserError):
    """A file that is cut short, damaged, past a limit or not what its name says."""


class BadSketch(Exception):
    """One sketch cannot be used. The message is the reason that it is counted under."""
