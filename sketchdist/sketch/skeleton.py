"""From a picture back to strokes: thin the ink to its middle, walk along it, and smooth the walk.

Pixels are numbered row by row, in a picture that has a blank border. Directions are numbered clockwise from east.
"""

from itertools import pairwise

import numpy as np

from sketchdist.sketch.compiled import helper, kernel
from sketchdist.sketch.simplify import simplified

DX, DY = np.array([1, 1, 0, -1, -1, -1, 0, 1]), np.array([0, 1, 1, 1, 0, -1, -1, -1])
BITS = np.array([number.bit_count() for number in range(256)])
LOOK_BACK = 5  # pixels, over which a stroke's heading is taken
LEAST_COSINE = 0.3  # of the turn that a stroke takes at a junction; at a sharper one it ends
TOLERANCE = 0.3  # pixels


def trace(field: np.ndarray, level: float, spur: int) -> list[np.ndarray]:
    """Strokes, in pixels, along the valleys of a [rows, columns] field where it is below `level`.

    Side branches of up to `spur` pixels are left out. A field with no ink gives a dot where it is lowest.
    """
    width = field.shape[1] + 2
    depths = np.pad(field, 1, constant_values=np.inf).ravel()
    ink, steps = depths < level, DY * width + DX
    ink[depths.argmin()] = True
    pixels = np.flatnonzero(ink)
    _thin(ink, pixels[np.argsort(-depths[pixels], kind="stable")], steps)
    pixels = np.flatnonzero(ink)
    links = _links(ink, pixels, steps)
    kept = _prune(links, pixels[BITS[links[pixels]] == 1], steps, spur)
    path, bounds = _walk_all(links, pixels[kept[pixels]], steps)
    points = _smoothed(np.stack([path % width, path // width], 1) - 1.0, bounds)
    return simplified([points[start:stop] for start, stop in pairwise(bounds.tolist())], TOLERANCE)


@kernel
def _thin(ink: np.ndarray, pixels: np.ndarray, steps: np.ndarray) -> None:
    """Takes away, in the order given, each pixel that is no line's end and whose loss splits and joins nothing."""
    changed = True
    while changed:
        changed = False
        for pixel in pixels:
            if not ink[pixel]:
                continue
            neighbours = runs = 0
            for side in range(0, 8, 2):  # Yokoi's count of the pieces that meet here
                near, corner = ink[pixel + steps[side]], ink[pixel + steps[side + 1]]
                neighbours += int(near) + int(corner)
                runs += not near and (corner or ink[pixel + steps[(side + 2) % 8]])
            if runs == 1 and neighbours > 1:
                ink[pixel], changed = False, True


@kernel
def _links(ink: np.ndarray, pixels: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """For each pixel, a bit for each direction in which the line goes on. No diagonal cuts across a corner of it."""
    links = np.zeros(len(ink), np.int64)
    for pixel in pixels:
        for way in range(8):
            cuts = way % 2 == 1 and (ink[pixel + steps[way - 1]] or ink[pixel + steps[(way + 1) % 8]])
            if ink[pixel + steps[way]] and not cuts:
                links[pixel] |= 1 << way
    return links


@helper
def _cross(links: np.ndarray, pixel: int, way: int, steps: np.ndarray) -> int:
    """Uses up a link, and gives the pixel at its other end."""
    links[pixel] &= ~(1 << way)
    links[pixel + steps[way]] &= ~(1 << (way + 4) % 8)
    return pixel + steps[way]


@kernel
def _prune(links: np.ndarray, ends: np.ndarray, steps: np.ndarray, spur: int) -> np.ndarray:
    """Unlinks each short branch from a free end to a junction. Returns whether each pixel of the picture is kept."""
    kept = np.ones(len(links), np.bool_)
    for end in ends:
        pixel, onward, length = end, links[end], 0
        while length < spur and BITS[onward] == 1:
            way = BITS[onward - 1]  # the place of its one bit
            pixel, length = pixel + steps[way], length + 1
            onward = links[pixel] & ~(1 << (way + 4) % 8)
        if BITS[links[pixel]] > 2:
            pixel = end
            for _ in range(length):
                kept[pixel] = False
                pixel = _cross(links, pixel, BITS[links[pixel] - 1], steps)
    return kept


def _walk_all(links: np.ndarray, pixels: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels of all strokes end to end, and their offsets."""
    degrees, dots = BITS[links], pixels[links[pixels] == 0]
    path, starts = np.empty(degrees.sum(), np.int64), np.zeros(degrees.sum(), np.bool_)
    count = _walk(links, degrees, pixels, steps, path, starts)
    return np.r_[path[:count], dots], np.r_[np.flatnonzero(starts), count : count + len(dots) + 1]


@kernel
def _walk(
    links: np.ndarray, degrees: np.ndarray, pixels: np.ndarray, steps: np.ndarray, path: np.ndarray, starts: np.ndarray
) -> int:
    """Uses up every link. Fills `path`, marks where each stroke starts in it, and returns its length."""
    count = 0
    for rule in range(3):
        for start in pixels:
            while _starts(links[start], rule):
                first, pixel, starts[count] = count, start, True
                while True:
                    path[count] = pixel
                    before, count = path[max(count - LOOK_BACK, first)], count + 1
                    way = _straightest(links[pixel], degrees[pixel], pixel, before, steps[2])
                    if way < 0:
                        break
                    pixel = _cross(links, pixel, way, steps)
    return count


@helper
def _starts(links: int, rule: int) -> bool:
    """Strokes start at free ends first, then where one must end, and last anywhere on the loops that are left."""
    return BITS[links] == 1 if rule == 0 else BITS[links] % 2 == 1 if rule == 1 else links > 0


@helper
def _straightest(links: int, degree: int, here: int, before: int, width: int) -> int:
    """The direction in which a stroke that has come from `before` goes on, or -1 if it ends."""
    x, y = here % width - before % width, here // width - before // width
    best, most = -1, LEAST_COSINE if degree > 2 and here != before else -2.0
    for way in range(8):
        if links >> way & 1:
            cosine = (x * DX[way] + y * DY[way]) / max(np.hypot(x, y) * np.hypot(DX[way], DY[way]), 1.0)
            if cosine > most:
                best, most = way, cosine
    return best


@kernel
def _smoothed(points: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Irons out the pixels' staircase. Ends stay, so that strokes that met still do."""
    for _ in range(3):
        old = points.copy()
        for stroke in range(len(bounds) - 1):
            for i in range(bounds[stroke] + 1, bounds[stroke + 1] - 1):
                for axis in range(2):
                    points[i, axis] = (old[i - 1, axis] + 2 * old[i, axis] + old[i + 1, axis]) / 4
    return points
