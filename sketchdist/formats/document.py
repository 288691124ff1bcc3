"""A .json file: one drawing, a list of drawings, or ndjson under another name."""

import itertools
import json
from collections.abc import Iterator
from typing import IO, Any

from sketchdist.formats import drawing, limits, ndjson, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import Record, where
from sketchdist.formats.tally import Tally


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    lines = streams.lines(stream, name, limits.JSON_BYTES)
    head = []
    for line in lines:
        head.append(line)
        if not line.isspace():
            break
    if not head or (head[-1].lstrip().startswith("{") and head[-1].rstrip().endswith("}")):
        yield from ndjson.read_lines(itertools.chain(head, lines), name, tally)
        return
    size = 0
    for line in lines:
        head.append(line)
        size += len(line)
        streams.check_size(size, name, limits.JSON_BYTES)
    content = parse("".join(head), name)
    many = type(content) is list and content and type(content[0]) is dict
    for number, item in enumerate(content, 1) if many else [(None, content)]:
        try:
            yield drawing.record(item, number)
        except BadSketch as reason:
            tally.skip(str(reason), where(name, number))


def parse(text: str, name: str) -> Any:
    """A whole JSON document, in which a syntax error is a fault of the file."""
    try:
        return drawing.parse(text)
    except BadSketch as error:
        if isinstance(cause := error.__cause__, json.JSONDecodeError):
            raise BadFile(f"{name}:{cause.lineno} is cut short or is not JSON ({cause.msg}).") from None
        raise BadFile(f"{name} is nested too deeply to be a drawing.") from None
