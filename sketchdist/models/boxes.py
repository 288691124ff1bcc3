"""Fits sketches to a picture by their bounding boxes, where preprocessing centres their ink."""

from dataclasses import replace

import numpy as np

from sketchdist.sketch.types import Sketches

NARROWEST = 0.1
"""A box is taken to be at least this share of its length across, so that a line stays one."""


def fitted(sketches: Sketches, stretch: float = 0.0) -> Sketches:
    """With each box centred, and its longer side from -1 to 1. A `stretch` of 1 makes it a square."""
    bounds = sketches.stroke_offsets[sketches.sketch_offsets]
    low, high = (extreme.reduceat(sketches.points, bounds[:-1]) for extreme in (np.minimum, np.maximum))
    middles, factors = (each.repeat(np.diff(bounds), 0) for each in ((low + high) / 2, 2 * scales(high - low, stretch)))
    return replace(sketches, points=((sketches.points - middles) * factors).astype(np.float32))


def scales(sizes: np.ndarray, stretch: float) -> np.ndarray:
    """For boxes [..., (width, height)]: what makes the longer side 1, and the shorter one nearer to it."""
    longest = np.maximum(sizes.max(-1, keepdims=True), 1e-6)
    return np.maximum(sizes / longest, NARROWEST) ** -stretch / longest
