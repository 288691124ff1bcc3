"""Recovers pen strokes from filled outlines, which is how tablets and Figma export ink of varying width.

An outline that is a thin ribbon becomes the line along its middle. Any other is kept as it is.
"""

import numpy as np

SLENDER = 12  # the least perimeter of a ribbon, in mean widths
WIDEST = 3  # the most that its two sides may lie apart, in mean widths
MOST_POINTS = 2000  # that one outline is sampled at
TIPS = 6  # to try


def pen_lines(rings: list[np.ndarray], tolerance: float) -> list[np.ndarray]:
    """The strokes that the subpaths of one filled shape stand for."""
    if len(rings) == 2 and all(_is_closed(ring, tolerance) for ring in rings):
        loop = _between(*rings)
        if loop is not None:
            return [loop]
    return [_folded(ring) if _is_closed(ring, tolerance) else ring for ring in rings]


def _is_closed(ring: np.ndarray, tolerance: float) -> bool:
    return len(ring) > 3 and abs(ring[0] - ring[-1]) <= tolerance and _area(ring) > 0


def _area(ring: np.ndarray) -> float:
    centred = ring - ring[0]
    return abs(float((centred[:-1].conjugate() * centred[1:]).imag.sum())) / 2


def _perimeter(ring: np.ndarray) -> float:
    return float(np.abs(np.diff(ring)).sum())


def _sampled(ring: np.ndarray, spacing: float) -> np.ndarray:
    along = np.append(0, np.abs(np.diff(ring)).cumsum())
    count = int(min(along[-1] / spacing + 4, MOST_POINTS))
    return np.interp(np.linspace(0, along[-1], count, endpoint=False), along, ring)


def _folded(ring: np.ndarray) -> np.ndarray:
    """The middle of a ribbon with two tips, from the tip that is nearer to the start of the outline."""
    perimeter = _perimeter(ring)
    width = 2 * _area(ring) / perimeter
    if perimeter < SLENDER * width:
        return ring
    points = _sampled(ring, width / 2)
    spacing = perimeter / len(points)
    reach = max(1, round(WIDEST * width / spacing))
    # At a tip the outline turns back, so the points just before it lie close to those just after it.
    around, count = points.take(np.arange(-reach, len(points) + reach), mode="wrap"), len(points)
    gap = sum(np.abs(around[reach - k :][:count] - around[reach + k :][:count]) for k in range(1, reach + 1))
    tips = np.flatnonzero((gap <= np.roll(gap, 1)) & (gap < np.roll(gap, -1)))
    for tip in tips[np.argsort(np.asarray(gap)[tips], kind="stable")][:TIPS]:
        middle = _zipped(np.roll(points, -tip).tolist(), WIDEST * width + spacing)
        if middle:
            middle = [*middle[:-1:4], middle[-1]]
            return np.array(middle if abs(middle[0] - ring[0]) <= abs(middle[-1] - ring[0]) else middle[::-1])
    return ring


def _zipped(points: list[complex], widest: float) -> list[complex] | None:
    """Walks down both sides from the first point, keeping them abreast. None if they part."""
    left, right, middle = 0, len(points), [points[0]]
    points = [*points, points[0]]
    while left < right:
        by_left, by_right = abs(points[left + 1] - points[right]), abs(points[left] - points[right - 1])
        if by_left <= by_right:
            left += 1
        else:
            right -= 1
        if by_left > widest and by_right > widest:
            return None
        middle.append((points[left] + points[right]) / 2)
    return middle


def _between(first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
    """The middle of a ribbon that is a loop, with an outer and an inner edge. None if the rings are not that."""
    perimeter = _perimeter(first) + _perimeter(second)
    width = 2 * abs(_area(first) - _area(second)) / perimeter
    if not 0 < 2 * SLENDER * width < perimeter:
        return None
    one, other = _sampled(first, width), _sampled(second, width / 2)
    distances = np.abs(one[:, None] - other)
    if max(distances.min(0).max(), distances.min(1).max()) > WIDEST * width + perimeter / MOST_POINTS:
        return None
    middle = (one + other[distances.argmin(1)]) / 2
    return np.append(middle, middle[0])
