"""A block of sketches as the bytes of an .npz file, and blocks as a WebDataset tar."""

import io
import tarfile
from collections.abc import Mapping

import numpy as np

from sketchdist.shards.manifest import BLOCK_SKETCHES, Shard
from sketchdist.sketch.types import Sketches
from sketchdist.stored import sha256

ARRAYS = ("points", "stroke_offsets", "sketch_offsets", "labels", "ids")


def encode(sketches: Sketches, **extra: np.ndarray) -> bytes:
    arrays = {name: getattr(sketches, name) for name in ARRAYS}
    arrays["ids"] = np.array(sketches.ids.tolist(), "S")  # only as wide as this block needs
    if sketches.photos is not None:
        arrays["photos"] = sketches.photos
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays, **extra)
    return buffer.getvalue()


def decode(data: bytes, classes: tuple[str, ...]) -> tuple[Sketches, dict[str, np.ndarray]]:
    """The sketches, and any extra arrays that were encoded with them."""
    with np.load(io.BytesIO(data)) as file:
        arrays = dict(file)
    return Sketches(
        **{name: arrays.pop(name) for name in ARRAYS}, classes=classes, photos=arrays.pop("photos", None)
    ), arrays


def tar_of(members: Mapping[str, bytes]) -> tuple[bytes, list[int]]:
    """A WebDataset tar whose bytes depend on nothing else, and where each member's own start in it.

    It is what `webdataset.TarWriter` writes. Importing that would import torch, which costs each worker a second.
    """
    buffer, starts = io.BytesIO(), []
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size, header.mode = len(data), 0o444
            starts.append(tar.offset + tarfile.BLOCKSIZE)
            tar.addfile(header, io.BytesIO(data))
    return buffer.getvalue(), starts


def to_tar(sketches: Sketches, split: str, number: int) -> tuple[bytes, Shard]:
    """A shard, and its entry in the manifest."""
    stem = f"{split}-{number:06d}"
    blocks = [encode(sketches.slice(at, at + BLOCK_SKETCHES)) for at in range(0, len(sketches), BLOCK_SKETCHES)]
    data, starts = tar_of({f"{stem}-{i:05d}.npz": block for i, block in enumerate(blocks)})
    return data, Shard(
        name=f"{stem}.tar",
        split=split,
        size=len(data),
        sha256=sha256(data),
        sketches=len(sketches),
        strokes=len(sketches.stroke_offsets) - 1,
        points=len(sketches.points),
        blocks=[(start, len(block), sha256(block)[:32]) for start, block in zip(starts, blocks, strict=True)],
    )
