"""A small, even sample of a set's shapes, from which its overlap with another set can be estimated.

The sample is the lowest of the shapes' hashes, so a sketch whose hash is as low is in the set only if it is in that.
"""

import base64
from collections.abc import Iterable

import numpy as np

from sketchdist.shards.split import shape_hashes
from sketchdist.sketch.types import Sketches

SAMPLE = 2048


def sample(sketches: Sketches) -> str:
    return _text(shape_hashes(sketches))


def merge(samples: Iterable[str]) -> str:
    """The sample of the sets together."""
    return _text(np.concatenate([np.empty(0), *map(_hashes, samples)]))


def overlap(known: str, parts: Iterable[Sketches]) -> float:
    """About what share of these sketches are in the set that `known` samples. It is exact for a set that fits."""
    lowest, hashes = _hashes(known), np.concatenate([np.empty(0), *map(shape_hashes, parts)])
    tested = hashes[hashes <= lowest[-1]] if len(lowest) == SAMPLE else hashes
    return float(np.isin(tested, lowest).mean()) if len(tested) else 0.0


def _text(hashes: np.ndarray) -> str:
    return base64.b64encode(np.unique(hashes)[:SAMPLE].astype("<f8").tobytes()).decode()


def _hashes(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<f8")
