"""Path data as cubic curves. A point is the complex number x + yj, and a subpath lists four for each of its curves.

svgelements can parse paths too, but takes ten times as long, and stops without a word at a number such as `5.`.
"""

import re
from collections.abc import Callable

import svgelements as se

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")

_LETTER = re.compile(r"([^-+.0-9eE \t\r\n])")
_TOKEN = re.compile(rf"{NUMBER.pattern}|\S")
_SPACED_NUMBER, _SPACED_FLAG = re.compile(rf"\s*{NUMBER.pattern}"), re.compile(r"\s*[01]")


def subpaths(data: str, count: Callable[[int], None]) -> list[list[complex]]:
    """Raises `ValueError` on bad data. `count` is told how many numbers each command has, before it is drawn."""
    before, *parts = _LETTER.split(data.replace(",", " "))
    letters, pen = parts[::2], Pen()
    if before.strip() or (letters and letters[0] not in "Mm") or not _COMMANDS.keys() >= set(letters):
        raise ValueError("not path data")
    for letter, text, following in zip(letters, parts[1::2], [*letters[1:], ""], strict=False):
        draw, size, relative = _COMMANDS[letter]
        numbers = _arc_numbers(text) if size == 7 else _numbers(text)
        count(len(numbers))
        if len(numbers) == size:
            draw(pen, pen.at if relative else 0j, *numbers)
            pen.last = letter
        else:
            _draw_each(pen, letter, numbers, closes=following in ("Z", "z"))
    return [subpath for subpath in pen.subpaths if subpath]


def line_curve(start: complex, end: complex) -> list[complex]:
    third = (end - start) / 3
    return [start, start + third, end - third, end]


def arc_curves(arc: se.Arc) -> list[complex]:
    if not arc.sweep:
        return line_curve(complex(arc.start), complex(arc.end))
    return [complex(point) for curve in arc.as_cubic_curves() for point in curve]


class Pen:
    """Has a method for each command, whose coordinates count from `origin`."""

    def __init__(self) -> None:
        self.drawn: list[complex] = []
        self.subpaths = [self.drawn]
        self.start = self.at = self.control = 0j
        self.last = ""  # the command before

    def move(self, origin: complex, x: float, y: float) -> None:
        self._lift(origin + complex(x, y))

    def close(self, _: complex) -> None:
        gap = self.start - self.at
        if not (self.drawn and abs(gap.real) <= 1e-12 and abs(gap.imag) <= 1e-12):
            self._line(self.start)
        self._lift(self.start)

    def line(self, origin: complex, x: float, y: float) -> None:
        self._line(origin + complex(x, y))

    def horizontal(self, origin: complex, x: float) -> None:
        self._line(complex(origin.real + x, self.at.imag))

    def vertical(self, origin: complex, y: float) -> None:
        self._line(complex(self.at.real, origin.imag + y))

    def cubic(self, origin: complex, x1: float, y1: float, x2: float, y2: float, x: float, y: float) -> None:
        self._cubic(origin + complex(x1, y1), origin + complex(x2, y2), origin + complex(x, y))

    def smooth_cubic(self, origin: complex, x2: float, y2: float, x: float, y: float) -> None:
        self._cubic(self._reflected("CcSs"), origin + complex(x2, y2), origin + complex(x, y))

    def quadratic(self, origin: complex, x1: float, y1: float, x: float, y: float) -> None:
        self._quadratic(origin + complex(x1, y1), origin + complex(x, y))

    def smooth_quadratic(self, origin: complex, x: float, y: float) -> None:
        self._quadratic(self._reflected("QqTt"), origin + complex(x, y))

    def arc(self, origin: complex, *numbers: float) -> None:
        rx, ry, rotation, large, sweep, x, y = numbers
        end = origin + complex(x, y)
        self.drawn += arc_curves(se.Arc(self.at, abs(rx), abs(ry), rotation, large, sweep, end))
        self.at = end

    def _lift(self, start: complex) -> None:
        self.start, self.at, self.drawn = start, start, []
        self.subpaths.append(self.drawn)

    def _line(self, end: complex) -> None:
        self.drawn += line_curve(self.at, end)
        self.at = end

    def _cubic(self, first: complex, second: complex, end: complex) -> None:
        self.drawn += self.at, first, second, end
        self.at, self.control = end, second

    def _quadratic(self, control: complex, end: complex) -> None:
        self.drawn += self.at, (self.at + 2 * control) / 3, (end + 2 * control) / 3, end
        self.at, self.control = end, control

    def _reflected(self, after: str) -> complex:
        return self.at + (self.at - self.control) if self.last in after else self.at


_ABSOLUTE: dict[str, tuple[Callable[..., None], int]] = {  # and how many numbers each takes
    "M": (Pen.move, 2),
    "Z": (Pen.close, 0),
    "L": (Pen.line, 2),
    "H": (Pen.horizontal, 1),
    "V": (Pen.vertical, 1),
    "C": (Pen.cubic, 6),
    "S": (Pen.smooth_cubic, 4),
    "Q": (Pen.quadratic, 4),
    "T": (Pen.smooth_quadratic, 2),
    "A": (Pen.arc, 7),
}
_COMMANDS = {key: (*row, key.islower()) for name, row in _ABSOLUTE.items() for key in (name, name.lower())}


def _draw_each(pen: Pen, letter: str, numbers: list[float], closes: bool) -> None:
    """A command that repeats, or whose last points are left to the Z that `closes` it, as SVG 2 allows."""
    draw, size, relative = _COMMANDS[letter]
    if not size:
        raise ValueError("numbers after a Z")
    for first in range(0, len(numbers) or 1, size):
        group, origin = numbers[first : first + size], pen.at if relative else 0j
        if missing := size - len(group):
            if not closes or missing % 2 or letter in "Mm" or (size == 7 and missing > 2):
                raise ValueError("a command has too few numbers")
            group += [(pen.start - origin).real, (pen.start - origin).imag] * (missing // 2)
        (Pen.line if first and letter in "Mm" else draw)(pen, origin, *group)
        pen.last = letter


def _numbers(text: str) -> list[float]:
    try:
        return list(map(float, text.split()))
    except ValueError:  # they may touch, as in 1-2.5.5
        return list(map(float, _TOKEN.findall(text)))


def _arc_numbers(text: str) -> list[float]:
    """An arc's two flags are single digits, which need nothing between them."""
    numbers: list[float] = []
    at = 0
    while match := (_SPACED_FLAG if len(numbers) % 7 in (3, 4) else _SPACED_NUMBER).match(text, at):
        numbers.append(float(match[0]))
        at = match.end()
    if text[at:].strip():
        raise ValueError("not an arc")
    return numbers
