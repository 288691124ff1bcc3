"""What the `model` section has wherever a network reads packed sketches: their augmentation, and its regularisation."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from pydantic import Field

from sketchdist.errors import UserError
from sketchdist.formats import quickdraw
from sketchdist.models.settings import Chance, ModelSettings, Size
from sketchdist.settings import Auto
from sketchdist.sketch.names import UNLABELLED, class_key

# A tiny classifier on a CPU sees its data a few times, and a base one on a GPU over a hundred.
LIGHT = {"augment": 1.0, "stroke_dropout": 0.1, "erase": 0.2, "drop_path": 0.0, "dropout": 0.0}
HEAVY = {"augment": 1.75, "stroke_dropout": 0.2, "erase": 0.5, "drop_path": 0.2, "dropout": 0.2}


class EncoderSettings(ModelSettings):
    TRAINING_KEYS: ClassVar[set[str]] = {"init", "flip", "label_smoothing", *LIGHT}
    """The keys that leave the network as it is, and so may differ from those of the `init` model."""

    init: str | None = None
    """A trained model to fine-tune. It gives the architecture and the preprocessing, and the classes that it knows by
    name keep their weights."""
    point_adjacency: bool = True
    """Without it, each stroke's points are shuffled (Table I)."""
    stroke_direction: bool = False
    """Each stroke's first point is doubled, and strokes are never reversed (Table I)."""
    augment: Annotated[float, Field(ge=0, le=3)] | Auto = "auto"
    """The strength of random turns, stretches and warps. 0 is none."""
    flip: bool | Auto = "auto"
    """Mirrors half the sketches, as part of `augment`. For a classifier, `auto` does so only when every class is a
    Quick, Draw! category, since yours may be `b` and `d`. For retrieval, it does unless the photo encoder is frozen."""
    stroke_dropout: Chance | Auto = "auto"
    """The chance that a short stroke is dropped."""
    erase: Chance | Auto = "auto"
    """The share of sketches that have a patch rubbed out."""
    drop_path: Chance | Auto = "auto"
    """The chance that a residual branch is skipped."""
    dropout: Chance | Auto = "auto"
    """Of the global feature."""
    label_smoothing: Chance = 0.1
    """Of the cross-entropy."""

    @property
    def sees_direction(self) -> bool:
        """Whether the way that strokes run is part of the input, so that augmentation must leave it."""
        return self.stroke_direction

    def check_classes(self, classes: list[str]) -> None:
        if len(classes) < 2 or UNLABELLED in classes:
            found = "sketches without a class" if UNLABELLED in classes else f"only the class {classes[0]!r}"
            raise UserError(
                f"A classifier needs two classes or more, and the data has {found}. Put each class in a sub-folder, "
                "as in sketches/cat/1.svg. In Quick, Draw! files, a sketch's class is its `word` or the file's name."
            )

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        flip = set(map(class_key, classes)) <= set(map(class_key, quickdraw.categories()))
        return (LIGHT if size in ("tiny", "small") else HEAVY) | {"flip": flip}
