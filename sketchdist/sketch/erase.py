"""Takes ink away at random. It changes how many points there are, so it is done before a batch is packed."""

from dataclasses import replace

import numpy as np

from sketchdist.sketch.keys import keys
from sketchdist.sketch.types import Sketches, offsets

SMALLEST_PATCH, LARGEST_PATCH = 0.1, 0.5  # radii
LEAST_LEFT = 0.5


def erase(sketches: Sketches, sketch_keys: np.ndarray, multiple: int, strokes: float, patches: float) -> Sketches:
    """Drops each stroke with a chance of up to `strokes`, and rubs out a round patch of a share `patches` of sketches.

    Ink goes `multiple` points at a time, so strokes keep a multiple of that. The longer a stroke, the less likely it is
    to be dropped, and a sketch that would lose more than `LEAST_LEFT` allows loses nothing.
    """
    sizes, firsts = np.diff(sketches.stroke_offsets) // multiple, sketches.sketch_offsets[:-1]
    owner = np.repeat(np.arange(len(sketches)), np.diff(sketches.sketch_offsets))
    lots = _uniform(sketch_keys[owner], 3 + np.arange(len(owner)) - firsts[owner])
    dropped = lots < strokes * (1 - sizes / np.maximum.reduceat(sizes, firsts)[owner])

    pieces, bounds = (
        sketches.points.reshape(-1, 2 * multiple),
        sketches.stroke_offsets[sketches.sketch_offsets] // multiple,
    )
    counts, x, y = np.diff(bounds), pieces[:, multiple // 2 * 2], pieces[:, multiple // 2 * 2 + 1]
    chance, place, size = _uniform(sketch_keys, np.arange(3)[:, None])
    centre = bounds[:-1] + np.minimum((place * counts).astype(np.int64), counts - 1)
    radius = (SMALLEST_PATCH + size * (LARGEST_PATCH - SMALLEST_PATCH)) * (chance < patches)
    outside = (x - x[centre].repeat(counts)) ** 2 + (y - y[centre].repeat(counts)) ** 2 >= (radius**2).repeat(counts)
    kept = outside & ~dropped.repeat(sizes)
    kept |= (np.diff(offsets(kept)[bounds]) < LEAST_LEFT * counts).repeat(counts)

    opens = ~np.roll(kept, 1)
    opens[sketches.stroke_offsets[:-1] // multiple] = True
    return replace(
        sketches,
        points=pieces.compress(kept, axis=0).reshape(-1, 2),
        stroke_offsets=np.append(np.flatnonzero(opens[kept]), kept.sum()) * multiple,
        sketch_offsets=offsets(opens & kept)[bounds],
    )


def _uniform(*words: np.ndarray) -> np.ndarray:
    return keys(*words).view(np.uint64) / 2.0**64
