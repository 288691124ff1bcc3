"""Cuts out of strokes what erasers have covered, as seen on a fine grid over the ink."""

import numpy as np
from PIL import Image, ImageChops, ImageDraw

from sketchdist.formats import limits
from sketchdist.formats.file import BadSketch
from sketchdist.formats.svg import geometry

SIDE = 1024  # cells along the diagonal of the ink


class Erased:
    """The area that the erasers added so far cover."""

    def __init__(self, low: complex, high: complex) -> None:
        self.low = low
        self.scale = SIDE / (abs(high - low) or 1.0)
        self.size = (int((high - low).real * self.scale) + 2, int((high - low).imag * self.scale) + 2)
        self.image = Image.new("1", self.size)
        self.covered: np.ndarray | None = None  # the image as an array, made when needed
        self.erasers = self.cells = 0

    def add(self, lines: list[np.ndarray], width: float | None) -> None:
        """Adds the subpaths of a stroke of this width or, with no width, of a filled shape."""
        self.erasers += len(lines)
        if self.erasers > limits.SVG_ERASERS:
            raise BadSketch(f"more than {limits.SVG_ERASERS:,} eraser strokes")
        self.covered = None
        paths = [self._on_grid(line).view(float).clip(-100 * SIDE, 100 * SIDE).reshape(-1, 2) for line in lines]
        if width is None:
            self._fill(paths)
            return
        radius = min(4 * SIDE, width * self.scale / 2)  # in this order, a width that is not a number is capped too
        draw = ImageDraw.Draw(self.image)
        for path in paths:
            draw.line(path.ravel().tolist(), 1, round(2 * radius))
            for point in path.tolist():
                draw.circle(point, radius, 1)

    def remains(self, line: np.ndarray) -> list[np.ndarray]:
        """The pieces of a line outside the area. They keep its points, and gain one at each cut."""
        if not self.erasers:
            return [line]
        if self.covered is None:
            self.covered = np.asarray(self.image)
        counts = np.ceil(np.abs(np.diff(line)) * self.scale).clip(1).astype(np.int64)
        self.cells += int(counts.sum())
        if self.cells > limits.SVG_INK_UNDER_ERASERS * SIDE:
            raise BadSketch("too much ink under erasers")
        index, step = geometry.subdivided(counts)
        dense = np.append(line[index] + np.diff(line)[index] * (step / counts[index]), line[-1])
        cells = self._on_grid(dense).round()
        rows, columns = cells.imag.clip(0, self.size[1] - 1), cells.real.clip(0, self.size[0] - 1)
        kept = ~self.covered[rows.astype(int), columns.astype(int)]
        if kept.all():
            return [line]
        wanted = np.append(step == 0, True)
        runs = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
        wanted[runs[:, 0]] = wanted[runs[:, 1] - 1] = True
        return [dense[start:stop][wanted[start:stop]] for start, stop in runs if stop - start > 2]

    def _on_grid(self, points: np.ndarray) -> np.ndarray:
        return (points - self.low) * self.scale

    def _fill(self, paths: list[np.ndarray]) -> None:
        """A subpath inside another is a hole."""
        area = Image.new("1", self.size)
        for path in paths:
            if len(path) > 2:
                inside = Image.new("1", self.size)
                ImageDraw.Draw(inside).polygon(path.ravel().tolist(), 1)
                area = ImageChops.logical_xor(area, inside)
        self.image = ImageChops.logical_or(self.image, area)
