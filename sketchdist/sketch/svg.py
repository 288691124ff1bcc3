"""Strokes as SVG text."""

import html
from collections.abc import Sequence

import numpy as np

SIDE = 256


def fit(strokes: Sequence[np.ndarray], side: float, margin: float = 0.06) -> list[np.ndarray]:
    """The strokes, moved and scaled to fill a square of this side less the margin's share on each edge."""
    if not strokes:
        return []
    points = np.concatenate(strokes)
    low, high = points.min(0), points.max(0)
    scale = side * (1 - 2 * margin) / (float((high - low).max()) or 1.0)
    return [(stroke - (low + high) / 2) * scale + side / 2 for stroke in strokes]


def document(strokes: Sequence[np.ndarray], title: str = "") -> str:
    """A complete SVG image with one path for each stroke."""
    paths = "".join(f'<path d="{_path(stroke)}"/>\n' for stroke in fit(strokes, SIDE))
    text = html.escape("".join(filter(str.isprintable, title)))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{SIDE}" height="{SIDE}" viewBox="0 0 {SIDE} {SIDE}" '
        f'style="background:white">\n<title>{text}</title>\n'
        '<g fill="none" stroke="black" stroke-width="3" stroke-linecap="round" stroke-linejoin="round">\n'
        f"{paths}</g>\n</svg>\n"
    )


def _path(stroke: np.ndarray) -> str:
    pairs = [f"{x:.2f} {y:.2f}" for x, y in stroke.tolist()]
    return "M" + "L".join(pairs if len(pairs) > 1 else pairs * 2)  # a dot shows only as a segment of no length
