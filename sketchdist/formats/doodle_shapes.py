"""The ideal outlines of the built-in doodles. A point is x + yj, with y upwards."""

from cmath import rect
from collections.abc import Callable
from math import cos, pi, sin, tau
from random import Random

Line = list[complex]


def _arc(centre: complex, width: float, height: float, start: float = pi / 2, turn: float = tau) -> Line:
    steps = max(6, round(abs(turn) * (width + height) * 4.5))
    angles = (start + turn * step / steps for step in range(steps + 1))
    return [centre + complex(width * cos(angle), height * sin(angle)) for angle in angles]


def _lobes(centre: complex, radius: float, count: int, depth: float, start: float) -> Line:
    """A ring of round lobes, each of which dips by `depth` of the radius at its sides."""
    turns = (step / (8 * count) for step in range(8 * count + 1))
    return [centre + rect(radius * (1 - depth + depth * abs(sin(pi * count * t))), start + tau * t) for t in turns]


def _box(left: float, bottom: float, width: float, height: float) -> Line:
    corner = complex(left, bottom)
    return [corner, corner + height * 1j, corner + complex(width, height), corner + width, corner]


def _sometimes(random: Random, chance: float, *lines: Line) -> list[Line]:
    return list(lines) if random.random() < chance else []


def house(random: Random) -> list[Line]:
    vary = random.uniform
    half, wall, roof, eaves = vary(0.65, 0.95), vary(0.9, 1.3), vary(0.5, 0.9), vary(0, 0.18)
    pane, slope = vary(0.22, 0.32), wall + roof * 0.5
    chimney = [half * 0.5 + slope * 1j, half * 0.5 + (slope + 0.4) * 1j, half * 0.8 + (slope + 0.4) * 1j]
    return [
        _box(-half, 0, 2 * half, wall),
        [complex(-half - eaves, wall), complex(vary(-0.1, 0.1), wall + roof), complex(half + eaves, wall)],
        *_sometimes(random, 0.9, _box(vary(-0.22, -0.1), 0, vary(0.28, 0.38), wall * vary(0.45, 0.6))[:4]),
        *_sometimes(random, 0.6, _box(-half + 0.1, wall * 0.58, pane, pane)),
        *_sometimes(random, 0.6, _box(half - 0.1 - pane, wall * 0.58, pane, pane)),
        *_sometimes(random, 0.35, [*chimney, complex(half * 0.8, wall + roof * 0.25)]),
    ]


def sun(random: Random) -> list[Line]:
    vary = random.uniform
    radius, gap, start, count = vary(0.38, 0.58), vary(0.02, 0.15), vary(0, tau), 6 + (random.random() < 0.6)
    angles = [start - tau * ray / count + vary(-0.13, 0.13) for ray in range(count)]
    rays = [[rect(radius + gap, angle), rect(vary(0.9, 1.15), angle)] for angle in angles]
    return [_arc(0, radius, radius, vary(1, 2), tau * vary(0.96, 1.06)), *rays]


def fish(random: Random) -> list[Line]:
    vary = random.uniform
    girth, tail, fin = vary(0.3, 0.52), vary(0.35, 0.55), vary(0.25, 0.5)
    back = [complex(-cos(pi * step / 14) * 0.8 - 0.2, girth * sin(pi * step / 14) ** 1.4) for step in range(15)]
    return [
        [*reversed(back), *(point.conjugate() for point in back[1:])],
        [0.6, complex(0.6 + tail, fin), 0.6 + tail * vary(0.65, 1), complex(0.6 + tail, -fin), 0.6],
        *_sometimes(random, 0.85, _arc(complex(-0.66, girth * 0.2), 0.05, 0.05)),
        *_sometimes(random, 0.45, [complex(-0.35, girth), complex(0.05, girth + 0.28), complex(0.1, girth * 0.85)]),
        *_sometimes(random, 0.4, _arc(-0.62, 0.22, girth * 0.8, 1.1, -2.2)),
    ]


def flower(random: Random) -> list[Line]:
    vary = random.uniform
    radius, foot, size = vary(0.5, 0.68), complex(vary(-0.15, 0.15), -vary(1.3, 1.7)), vary(0.35, 0.5)
    leaf = [size * point for point in (0, 0.25 + 0.45j, 0.6 + 0.7j, 1 + 0.75j, 0.8 + 0.35j, 0.45 + 0.08j, 0)]
    return [
        _arc(0, radius * 0.26, radius * 0.26),
        _lobes(0, radius, 5 + int(vary(0, 3)), vary(0.55, 0.7), -pi / 2),
        [-0.35j * radius, foot * 0.5 + vary(-0.08, 0.08), foot],
        *_sometimes(random, 0.65, [foot * 0.85 + point for point in leaf]),
        *_sometimes(random, 0.45, [foot * 0.75 - point.conjugate() for point in leaf]),
    ]


def star(random: Random) -> list[Line]:
    vary = random.uniform
    if random.random() < 0.45:  # crossing itself
        corners = [rect(vary(0.88, 1.1), pi * 1.3 - 2 * tau * i / 5 + vary(-0.08, 0.08)) for i in range(5)]
    else:
        waist = vary(0.36, 0.5)
        corners = [rect((waist if i % 2 else 1) * vary(0.88, 1.1), pi / 2 + tau * i / 10) for i in range(10)]
    return [[*corners, corners[0]]]


def tree(random: Random) -> list[Line]:
    vary = random.uniform
    radius, half, flare = vary(0.6, 0.85), vary(0.1, 0.19), vary(1.1, 1.9)
    top, foot = -0.82 * radius, -radius - vary(0.55, 0.95)
    sides = [
        [complex(side, top), complex(side, (top + foot) / 2), complex(side * flare, foot)] for side in (-half, half)
    ]
    return [
        *sides,
        _lobes(0, radius, 7 + int(vary(0, 4)), vary(0.12, 0.22), -pi / 2),
        *_sometimes(random, 0.5, [complex(-vary(0.4, 0.8), foot), complex(vary(0.4, 0.8), foot)]),
    ]


def face(random: Random) -> list[Line]:
    vary = random.uniform
    eye, size, smile = complex(vary(0.28, 0.42), vary(0.22, 0.38)), vary(0.05, 0.13), vary(-0.12, 0.35)
    return [
        _arc(0, vary(0.85, 1), 1, vary(1, 2), tau * vary(0.97, 1.05)),
        _arc(-eye.conjugate(), size, size),
        _arc(eye, size, size),
        *_sometimes(random, 0.55, [0.15j, complex(-vary(0.08, 0.16), -0.14), 0.06 - 0.16j]),
        [point.real + 1j * (point.imag * smile / 0.3 - 0.38) for point in _arc(0, vary(0.3, 0.52), 0.3, pi, pi)],
    ]


def sailboat(random: Random) -> list[Line]:
    vary = random.uniform
    keel, depth, mast, x = vary(0.5, 0.75), vary(0.3, 0.48), vary(1.1, 1.55), vary(-0.15, 0.1)
    peak = complex(x, mast)
    waves = [complex(step / 10, 0.06 * sin(step * 1.1) - depth - 0.14) for step in range(-12, 13)]
    return [
        [-1, 1, complex(keel, -depth), complex(-keel, -depth), -1],
        [x, peak],
        [peak, complex(x + vary(0.6, 0.9), 0.22), complex(x, 0.2)],
        *_sometimes(random, 0.5, [peak - 0.15j, complex(x - vary(0.45, 0.7), 0.2), complex(x, 0.2)]),
        *_sometimes(random, 0.35, waves),
    ]


SHAPES: dict[str, Callable[[Random], list[Line]]] = {
    shape.__name__: shape for shape in (face, fish, flower, house, sailboat, star, sun, tree)
}
