"""The `preprocess` section. Lengths are in normalised units, in which a sketch spans at most -1 to 1."""

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from sketchdist.settings import Section


class Preprocess(Section):
    spacing: float | None = Field(0.1, ge=0.001)
    """The distance between resampled points, where a sketch spans -1 to 1. `null` keeps the points as drawn."""
    multiple: int = Field(4, ge=1, le=16)
    """Resampled strokes have a multiple of this many points."""
    keep_frequency: bool = False
    """Resamples evenly over the points as drawn, not over the length, so that slow parts stay dense (Table I)."""
    sort_strokes: bool = True
    """Orders strokes by their geometry, so that the order in which they were drawn has no effect."""
    orient_strokes: bool = True
    """Chooses each stroke's direction by its geometry."""
    max_points: int = Field(2048, ge=16, le=100_000)
    """A sketch with more points is resampled at a wider spacing. No stroke is lost."""
    outlier_distance: PositiveFloat | None = None
    """Removes strokes that lie wholly beyond this many root-mean-square radii from the centre of the ink."""
    min_stroke_points: PositiveInt = 1
    """Removes strokes drawn with fewer points."""
    min_stroke_length: NonNegativeFloat = 0.0
    """Removes shorter strokes. Any positive value removes dots."""
