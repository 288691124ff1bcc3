"""The `model` section for generators and for classifiers."""

import itertools
import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from sketchdist.errors import UserError
from sketchdist.models.encoder_settings import EncoderSettings
from sketchdist.models.settings import MOST_GUIDANCE, ModelSettings, Pace, Size, family
from sketchdist.models.table import BASELINES, DENOISERS, ENCODERS, Network, places
from sketchdist.settings import Auto
from sketchdist.sketch.settings import Preprocess

Attention = Literal["vector", "dot"]
Width = Annotated[int, Field(gt=0, le=4096, multiple_of=32)]
Layers = Annotated[int, Field(ge=0, le=64)]
Stride = Annotated[int, Field(ge=1, le=32)]
LEVEL_KEYS = ("sparse_widths", "dense_widths", "sparse_layers", "dense_layers", "stroke_strides", "point_strides")
POINT_MULTIPLE = 4
"""Packed strokes have a multiple of this many points, so that D-Down never strides across two."""


class Level(NamedTuple):
    sparse_width: int
    dense_width: int
    sparse_layers: int
    dense_layers: int
    stroke_stride: int
    point_stride: int


class Design(NamedTuple):
    """Which modules the blocks have, and how they attend."""

    attention: Attention = "vector"
    condition_width: int = 0
    point_coordinates: int = 2
    stroke_neighbours: int = 2
    point_neighbours: int = 30
    sparse_graph: bool = True
    dense_graph: bool = True
    fusion: bool = True
    stroke_order: bool = False


class SDGraphSettings(ModelSettings):
    """Each list has an entry for each level, from the finest to the coarsest. `auto` takes it from `size`."""

    sparse_widths: list[Width] | Auto = "auto"
    """Of a stroke's node at each level, from the finest to the coarsest."""
    dense_widths: list[Width] | Auto = "auto"
    """Of a point's node at each level."""
    sparse_layers: list[Layers] | Auto = "auto"
    """Updates of the sparse graph at each level."""
    dense_layers: list[Layers] | Auto = "auto"
    """Updates of the dense graph at each level."""
    stroke_strides: list[Annotated[int, Field(ge=1, le=2)]] | Auto = "auto"
    """Of S-Down at each level."""
    point_strides: list[Stride] | Auto = "auto"
    """Of D-Down at each level."""
    stem_width: Annotated[int, Field(gt=0, le=1024, multiple_of=8)] | Auto = "auto"
    """Of the first point features."""
    stroke_sampling: bool = True
    """SS in Table IX. Without it every stroke stride is 1."""
    point_sampling: bool = True
    """PS in Table IX. Without it every point stride is 1."""
    point_neighbours: int = Field(30, ge=1, le=32)
    """Of a point, in vector attention. A stroke has 2."""

    @model_validator(mode="after")
    def _levels_agree(self) -> Self:
        lengths = {key: len(getattr(self, key)) for key in LEVEL_KEYS if getattr(self, key) != "auto"}
        if len(set(lengths.values())) > 1 or 0 in lengths.values():
            raise ValueError(f"these lists must have one entry for each level, but their lengths are {lengths}")
        return self

    def levels(self) -> list[Level]:
        levels = [Level(*values) for values in zip(*(getattr(self, key) for key in LEVEL_KEYS), strict=True)]
        off = {"stroke_stride": not self.stroke_sampling, "point_stride": not self.point_sampling}
        return [level._replace(**{key: 1 for key in off if off[key]}) for level in levels]

    def _total_stride(self) -> int:
        return 1 if self.point_strides == "auto" else math.prod(self.point_strides)


def _sizes(stem_width: int, *levels: tuple[int, ...], **more: int) -> dict[str, Any]:
    lists = {key: list(values) for key, values in zip(LEVEL_KEYS, zip(*levels, strict=True), strict=True)}
    return lists | {"stem_width": stem_width} | more


# Each level: sparse width, dense width, sparse layers, dense layers, stroke stride, point stride.
GENERATORS = {
    "tiny": _sizes(8, (128, 32, 1, 0, 2, 8), (128, 64, 1, 0, 2, 2), condition_width=64),
    "small": _sizes(16, (256, 64, 1, 0, 2, 4), (256, 128, 1, 1, 2, 2), condition_width=128),
    "base": _sizes(16, (384, 64, 1, 0, 2, 4), (384, 192, 2, 2, 2, 2), condition_width=128),
    "large": _sizes(32, (640, 96, 2, 0, 2, 4), (640, 256, 4, 2, 2, 2), condition_width=256),
}
CLASSIFIERS = {
    "tiny": _sizes(32, (64, 64, 1, 0, 1, 2), (128, 128, 1, 2, 1, 2), (128, 128, 1, 0, 2, 1)),
    "small": _sizes(32, (128, 96, 1, 1, 1, 2), (192, 192, 1, 3, 1, 2), (192, 192, 1, 1, 2, 1)),
    "base": _sizes(64, (128, 128, 1, 2, 1, 2), (256, 256, 2, 4, 1, 2), (384, 256, 1, 1, 2, 1)),
    "large": _sizes(64, (256, 192, 1, 2, 1, 2), (384, 384, 2, 8, 1, 2), (512, 384, 2, 2, 2, 1)),
}


class GeneratorSettings(SDGraphSettings):
    NETWORKS: ClassVar[dict[str, str]] = places(DENOISERS)
    USE_KEYS: ClassVar[set[str]] = {"sampler_steps", "guidance"}

    layout: Literal["stretched", "padded"] = "stretched"
    """`stretched` fills a row of the grid with each stroke, longest first, and each row has a learned embedding.
    `padded`, the paper's, spaces points evenly and pads with (0, 0, -1)."""
    rows: Annotated[int, Field(ge=1, le=256)] | Auto = "auto"
    """Of the grid. `auto` is the multiple of 4, from 8 to 64, that holds the strokes of 98% of the sketches. The paper
    has 16."""
    columns: int = Field(32, ge=4, le=256, multiple_of=4)
    """Points in a row."""
    spacing: PositiveFloat = 0.1
    """A stroke takes more rows, while there are any, if its points would be further apart than this."""
    attention: Attention = "dot"
    """`dot` is over all nodes. `vector` is the paper's Equation 1, over the nearest."""
    stroke_sampling: bool = False
    """S-Down and its inverse, as in the paper."""
    condition_width: Width | Auto = "auto"
    """Of the embedding of time and class."""
    process: Literal["flow", "ddpm"] = "flow"
    """Flow matching that predicts the clean sketch, or the paper's noise prediction over 1,000 steps."""
    shape_weight: NonNegativeFloat = 30.0
    """The weight of errors in the steps between points, which make a stroke's shape, beside errors of place. The paper
    has none."""
    label_dropout: float = Field(0.1, ge=0, le=1)
    """How often training hides the class, which is what makes guidance possible."""
    sampler_steps: int = Field(16, ge=1, le=1000)
    """Of stochastic DPM-Solver++, which for `ddpm` is the ancestral sampler. The paper has 1,000."""
    guidance: float = Field(1.25, ge=0, le=MOST_GUIDANCE)
    """Classifier-free. 1 is none, as in the paper. More gives tidier and less varied sketches."""

    @model_validator(mode="after")
    def _strides_fit(self) -> Self:
        if self.columns % self._total_stride():
            raise ValueError(f"columns must be a multiple of {self._total_stride()}, the product of point_strides")
        if self.label_dropout == 0 and self.guidance != 1:
            raise ValueError("guidance must be 1 when label_dropout is 0")
        return self

    def scales(self) -> tuple[float, float]:
        """What coordinates and flags are multiplied by before noise is added, which sets which are settled first."""
        return (2.0, 0.4) if self.process == "flow" else (1.0, 1.0)

    def design(self) -> Design:
        return Design(self.attention, int(self.condition_width), 3, point_neighbours=self.point_neighbours)

    def pace(self) -> Pace:
        lr = {"tiny": 3e-3, "small": 1.5e-3, "base": 1e-3}.get(self.size, 6e-4)
        return Pace(lr=lr, cpu_batch=64, gpu_batch=256)

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        most = sum(total < 0.98 * sum(stroke_counts) for total in itertools.accumulate(stroke_counts))
        return GENERATORS[size] | {"rows": min(max(4 * math.ceil(most / 4), 8), 64)}


class ClassifierSettings(EncoderSettings, SDGraphSettings):
    NETWORKS: ClassVar[dict[str, str]] = places(ENCODERS)

    sparse_graph: bool = True
    """SG in Table IX. Without it, the first row of Table I."""
    dense_graph: bool = True
    """DG in Table IX."""
    fusion: bool = True
    """IF in Table IX."""
    stroke_relations: bool = True
    """Without it, strokes have no neighbours in the sparse graph (Table I)."""
    stroke_order: bool = False
    """A stroke's neighbours are those drawn before and after it, and an LSTM reads them in order (Table I)."""
    resolution: int = Field(96, ge=48, le=512)
    """Of the pictures that a CNN sees."""
    width: Annotated[int, Field(gt=0, le=2048, multiple_of=8)] | Auto = "auto"
    """Of a vector baseline. At `tiny` it is an eighth of its width at `base`, at `small` a quarter, and at `large`
    twice that width."""
    layers: Annotated[int, Field(ge=1, le=48)] | Auto = "auto"
    """Of a vector baseline: at most 2 at `tiny`, and 3 at `small`."""
    sequence_length: int = Field(100, ge=4, le=2048)
    """A vector baseline thins a sketch with more points evenly, and does not cut it short."""
    shuffle: Literal["none", "strokes", "directions"] = "none"
    """A vector baseline gets each sketch's strokes in a random order, or in random directions, in training and in use
    (Table II)."""

    @model_validator(mode="after")
    def _graphs_fit(self) -> Self:
        if not (self.sparse_graph or self.dense_graph):
            raise ValueError("sparse_graph and dense_graph cannot both be off")
        if POINT_MULTIPLE % self._total_stride():
            raise ValueError(f"the product of point_strides must divide {POINT_MULTIPLE}")
        return self

    @model_validator(mode="after")
    def _is_a_baseline(self) -> Self:
        for key in ("width", "layers", "sequence_length", "shuffle"):
            changed = getattr(self, key) != type(self).model_fields[key].default
            if changed and self.name not in BASELINES and ":" not in self.name:
                raise ValueError(f"{key} is a key of the vector baselines, and {self.name} is not one")
        return self

    @property
    def sees_direction(self) -> bool:
        return self.stroke_direction or self.name in BASELINES  # compiled, a property read through super() is true

    def check_preprocess(self, preprocess: Preprocess) -> None:
        for key, removed_by in (("stroke_order", "sort_strokes"), ("stroke_direction", "orient_strokes")):
            if getattr(self, key) and getattr(preprocess, removed_by):
                raise UserError(f"model.{key} needs the sketches as drawn. Set data.preprocess.{removed_by}=false.")

    def design(self) -> Design:
        return Design(
            stroke_neighbours=2 if self.stroke_relations else 0,
            point_neighbours=self.point_neighbours,
            sparse_graph=self.sparse_graph,
            dense_graph=self.dense_graph,
            fusion=self.fusion and self.sparse_graph and self.dense_graph,
            stroke_order=self.stroke_order,
        )

    def pace(self) -> Pace:
        return Pace(lr=self._entry().lr_at(self.width) / (4 if self.init else 1), cpu_batch=128, gpu_batch=1024)

    def _entry(self) -> Network:
        return ENCODERS.get(family(self.name), Network(self.name))

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        return CLASSIFIERS[size] | self._entry().preset(size) | super()._preset(size, stroke_counts, classes)
