"""Quick, Draw! .bin: little-endian records with a byte for each coordinate."""

import itertools
import struct
from collections.abc import Iterator
from typing import IO

from sketchdist.formats import limits
from sketchdist.formats.file import BadFile
from sketchdist.formats.record import TOO_MANY_POINTS, Record
from sketchdist.formats.tally import Tally

_HEADER = struct.Struct("<Q2sBIH")  # id, country, recognized, time, strokes


def read(stream: IO[bytes], name: str, tally: Tally) -> Iterator[Record]:
    def take(size: int) -> bytes:
        data = stream.read(size)
        if len(data) < size:
            raise BadFile(f"{name} is cut short in record {number} (from byte {start:,}), or is not Quick, Draw! data.")
        return data

    start = 0
    for number in itertools.count(1):
        if not (first := stream.read(1)):
            if number == 1:
                raise BadFile(f"{name} is empty.")
            return
        key, country, recognized, _, strokes = _HEADER.unpack(first + take(_HEADER.size - 1))
        if recognized > 1 or not country.isascii():
            raise BadFile(f"{name} is damaged in record {number} (from byte {start:,}), or is not Quick, Draw! data.")
        xs, ys, lengths = bytearray(), bytearray(), []
        for _ in range(strokes):
            length = int.from_bytes(take(2), "little")
            data = take(2 * length)
            lengths.append(length)
            if len(xs) <= limits.POINTS:
                xs += data[:length]
                ys += data[length:]
        start += _HEADER.size + 2 * strokes + 2 * sum(lengths)
        if len(xs) > limits.POINTS:
            tally.skip(TOO_MANY_POINTS, f"{name}:{number}")
        else:
            yield Record((xs, ys, lengths), number, id=str(key), recognized=bool(recognized))
