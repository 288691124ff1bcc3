"""QMUL's <Name>_Coordinate: a pickled dict from /train/<photo>_<n> to rows of (x, y, stroke ends)."""

from collections.abc import Iterator
from typing import IO

from sketchdist.formats import arrays, layout, limits, streams
from sketchdist.formats.file import BadFile, BadSketch
from sketchdist.formats.record import Record, from_pen, table
from sketchdist.formats.tally import Tally


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    content = arrays.unpickle(streams.whole(stream, name, limits.COLLECTION_BYTES), name)
    if not isinstance(content, dict) or not content or not all(isinstance(key, str) for key in content):
        raise BadFile(f"{name} is not a dict from names such as /train/photo_1 to rows of (x, y, stroke ends).")
    splits = {key: layout.split_of(key.split("/")[:-1]) for key in content}
    for key in sorted(content, key=lambda key: splits[key] or ""):  # a chunk holds one split
        try:
            rows = table(content[key], 3)
            yield Record(from_pen(rows[:, :2], rows[:, 2]), key, id=key, split=splits[key])
        except BadSketch as reason:
            tally.skip(str(reason), f"{name}:{key}")
