"""Assigns sketches to splits by their shape, so that copies of a drawing always stay together."""

import numpy as np

from sketchdist.shards.settings import Data
from sketchdist.sketch.compiled import kernel
from sketchdist.sketch.types import Sketches

PARTS = ("train", "valid", "test", "spare", "given valid")
"""A "spare" sketch was given as train. It goes to valid if no sketch was given as valid, which is known only later."""
TRAIN, VALID, TEST, SPARE, GIVEN_VALID = range(5)


def parts(sketches: Sketches, given: str | None, data: Data) -> np.ndarray:
    """An index into `PARTS` for each sketch, where `given` is the split that its source names."""
    return by_lot(shape_hashes(sketches), given, data)


def by_lot(lots: np.ndarray, given: str | None, data: Data) -> np.ndarray:
    """The same for any things that each have a number in [0, 1)."""
    if given in ("valid", "test"):
        return np.full(len(lots), GIVEN_VALID if given == "valid" else TEST)
    if given == "train":
        return np.where(lots >= 1 - data.valid_share, SPARE, TRAIN)
    return np.select([lots < data.test_share, lots >= 1 - data.valid_share], [TEST, VALID], TRAIN)


def split_of(part: int, valid_given: bool) -> str:
    return {SPARE: "train" if valid_given else "valid", GIVEN_VALID: "valid"}.get(part, PARTS[part])


def shape_hashes(sketches: Sketches) -> np.ndarray:
    """A number in [0, 1) for each sketch, whatever its label, position, scale, and order of strokes and points."""
    points = np.ascontiguousarray(sketches.points, np.float64)
    return _shape_hashes(points, sketches.stroke_offsets, sketches.sketch_offsets)


@kernel
def _shape_hashes(points: np.ndarray, stroke_offsets: np.ndarray, sketch_offsets: np.ndarray) -> np.ndarray:
    result = np.empty(len(sketch_offsets) - 1)
    for i in range(len(result)):
        sketch = points[stroke_offsets[sketch_offsets[i]] : stroke_offsets[sketch_offsets[i + 1]]]
        left, top = sketch[:, 0].min(), sketch[:, 1].min()
        extent = max(sketch[:, 0].max() - left, sketch[:, 1].max() - top)
        total = np.uint64(0)
        for p in range(len(sketch) if extent > 0 else 0):
            # The odd offset keeps whole-number coordinates away from the edges of the cells.
            x = int((sketch[p, 0] - left) / extent * 4093 + 0.318_309_886)
            y = int((sketch[p, 1] - top) / extent * 4093 + 0.318_309_886)
            total += _mix(np.uint64(x * 4096 + y + 1))
        result[i] = (_mix(total + np.uint64(1)) >> np.uint64(11)) / 2.0**53
    return result


@kernel
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x7FB5_D329_728E_A185)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x81DA_DEF4_BC2D_D44D)
    return bits ^ (bits >> np.uint64(33))
