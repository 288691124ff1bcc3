"""The `preprocess` section. Lengths are in normalised units, in which a sketch spans at most -1 to 1."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sketchdist.settings import Section


class Preprocess(Section):
    spacing: float | None = Field(0.1, ge=0.001)
    """Distance between resampled points. `null` keeps the points as drawn."""
    max_points: int = Field(2048, ge=16, le=100_000)
    """A sketch with more points is resampled at a wider spacing. Every stroke keeps its two ends."""
    outlier_distance: PositiveFloat | None = None
    """Removes strokes that lie wholly beyond this many root-mean-square radii from the centre of the ink."""
    min_stroke_points: PositiveInt = 1
    """Removes strokes drawn with fewer points."""
    min_stroke_length: NonNegativeFloat = 0.0
    """Removes shorter strokes. Any positive value removes dots."""
