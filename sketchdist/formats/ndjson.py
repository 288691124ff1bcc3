"""Quick, Draw! ndjson, simplified or raw: one drawing on each line."""

from collections.abc import Iterable, Iterator
from typing import IO

from sketchdist.formats import drawing, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import Record
from sketchdist.formats.tally import Tally

PATIENCE = 100  # lines without a drawing, from the start, after which a file is taken for something else


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    return read_lines(streams.lines(stream, name), name, tally)


def read_lines(lines: Iterable[str], name: str, tally: Tally) -> Iterator[Record]:
    foreign: list[str] = []  # what was wrong with each line before the first drawing
    is_ndjson = False
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            record = drawing.record(drawing.parse(line), number)
        except BadSketch as error:
            reason = str(error)
            if reason == drawing.NOT_JSON and line.startswith(("{", "[")) and not line.endswith("\n"):
                raise BadFile(f"{name}:{number} is cut short: the file ends in the middle of a drawing.") from None
            tally.skip(reason, f"{name}:{number}")
            is_ndjson = is_ndjson or reason not in (drawing.NOT_JSON, drawing.NO_DRAWING)
            if not is_ndjson:
                foreign.append(f"{name}:{number}: {reason}")
                if len(foreign) == PATIENCE:
                    break
        else:
            is_ndjson = True
            yield record
    if foreign and not is_ndjson:
        raise BadFile(
            f'{foreign[0]}. An ndjson file has a JSON object with a "drawing" on each line; a file that is one '
            "JSON list or object should end in .json."
        )
    if not is_ndjson:
        raise BadFile(f"{name} is empty.")
