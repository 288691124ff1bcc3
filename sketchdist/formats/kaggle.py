"""The CSV of Kaggle's doodle challenge: the fields of ndjson as columns, in any order."""

import csv
import itertools
from collections.abc import Iterator
from typing import IO

from sketchdist.formats import drawing, limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import Record
from sketchdist.formats.tally import Tally

SEPARATORS = ",;\t|"
TITLE_LINES = 20  # that may stand above the header


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    lines = streams.lines(stream, name)
    header_line, separator, columns = _header(lines, name)
    last_line = ""
    rows = csv.reader(((last_line := line) for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = header_line + rows.line_num + 1
        try:
            row = next(rows, None)
        except csv.Error as error:
            raise BadFile(f"{name}:{number} is cut short or has an unmatched quote ({error}).") from None
        if row is None:
            if not rows.line_num:
                raise BadFile(f"{name} has a header but no rows.")
            return
        if not any(map(str.strip, row)) or _names(row) == columns:
            continue
        if len(row) < len(columns) and not last_line.endswith("\n"):
            raise BadFile(f"{name}:{number} is cut short: the file ends in the middle of a row.")
        try:
            if len(row) < len(columns) or any(map(str.strip, row[len(columns) :])):
                raise BadSketch("row does not match the header")
            yield drawing.record(dict(zip(columns, map(str.strip, row), strict=False)), number)
        except BadSketch as reason:
            tally.skip(str(reason), f"{name}:{number}")


def _header(lines: Iterator[str], name: str) -> tuple[int, str, list[str]]:
    """The header's line number, separator and column names."""
    for number, line in enumerate(itertools.islice(lines, TITLE_LINES + 1), 1):
        separator = max(SEPARATORS, key=line.count)
        columns = _names(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))
        if "drawing" in columns:
            if twice := [key for key in ("drawing", "word") if columns.count(key) > 1]:
                raise BadFile(f'{name}:{number} has two columns called "{twice[0]}".')
            return number, separator, columns
    raise BadFile(f'{name}:1 is not the header of a table of sketches, which has a column called "drawing".')


def _names(row: list[str]) -> list[str]:
    names = [cell.strip().lower().replace(" ", "_") if len(cell) < 100 else cell for cell in row]
    while names and not names[-1]:
        names.pop()
    return names
