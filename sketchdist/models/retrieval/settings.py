"""The `model` section for retrieval."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.models.settings import Chance, Pace, Size
from sketchdist.settings import Auto, Section

SHARED, SCRATCH, PRETRAINED = "shared", "scratch", "facebook/dinov2-small"
BY_MATCH = {  # telling photos of one class apart takes where things are, which the last layers and pooling both lose
    "instance": {"grid": 4, "cell_width": 64, "photo_depth": 0.75},
    "category": {"grid": 1, "cell_width": 512, "photo_depth": 1.0},
}
PRETRAINED_PRESET = {"resolution": 112, "photo_tuning": 0.55, "photo_lr_scale": 0.04}
SCRATCH_PRESET = {"resolution": 64, "photo_tuning": 1.0, "photo_lr_scale": 2.0}
SHARED_PRESET = {"augment": 0.75, "stroke_dropout": 0.2, "erase": 0.2, "drop_path": 0.0, "dropout": 0.0}


class Blueprint(Section):
    """How to build a photo encoder without the place that it came from."""

    library: Literal["timm", "transformers"]
    arguments: str
    """JSON: of `timm.create_model`, or a transformers config."""
    mean: list[float]
    std: list[float]
    width: int = 0
    sha256: str = ""
    """Of the pretrained weights, if there are any."""


class RetrievalSettings(ClassifierSettings):
    """`name` is the sketch encoder: any of a classifier's, or `shared`, which draws sketches for the photo encoder."""

    NETWORKS: ClassVar[dict[str, str]] = ClassifierSettings.NETWORKS | {
        SHARED: "sketchdist.models.retrieval.towers:Drawn"
    }
    AROUND: ClassVar[str] = "sketchdist.models.retrieval.towers:Towers"
    TRAINING_KEYS: ClassVar[set[str]] = ClassifierSettings.TRAINING_KEYS | {
        *("match", "zero_shot", "negatives", "temperature", "symmetric", "relation_weight"),
        *("photo_tuning", "photo_lr_scale"),
    }

    name: str = SHARED
    """The sketch encoder: `shared`, which draws sketches for the photo encoder and has no `size`, or any classifier's
    network. `init` may be a classifier, which then becomes the sketch encoder."""
    match: Literal["instance", "category"] = "instance"
    """What counts as right: the very photo that was drawn, or any of its class. `category` also uses photos that nobody
    drew, and sketches of no photo."""
    zero_shot: bool = False
    """The job, and later `evaluate`, refuse test classes that this model or its `init` has learnt from."""
    negatives: Literal["any", "same_class"] = "any"
    """For `instance`. With `same_class`, batches run class by class, and photos of other classes do not count."""
    temperature: float = Field(0.05, ge=0.001)
    """Of Equation 3. Negatives come from the global batch, whatever the workers and `train.micro_batch`."""
    symmetric: bool = True
    """Averages Equation 3 with the same loss from photos to sketches."""
    relation_weight: NonNegativeFloat = 0.0
    """Lambda in Equation 4. The MSE is of embeddings scaled to a mean square of 1."""
    label_smoothing: Chance = 0.0
    """Of Equation 3."""

    photo_encoder: str = Field("auto", min_length=1)
    """A hub name, a folder, a ULIP checkpoint or `scratch`. `auto` is `facebook/dinov2-small`, or `scratch` for
    synthetic data."""
    photo_depth: Annotated[float, Field(gt=0, le=1)] | Auto = "auto"
    """The share of its blocks or stages that is used. `auto` is 1 for categories."""
    photo_tuning: Annotated[float, Field(ge=0, le=1)] | Auto = "auto"
    """The share of the weights in use that is trained, counted from the last. At 0 the encoder is frozen, and its
    features are computed once."""
    photo_lr_scale: PositiveFloat | Auto = "auto"
    """Their learning rate, as a share of `train.lr`."""
    resolution: Annotated[int, Field(ge=32, le=512)] | Auto = "auto"  # type: ignore[assignment]
    """Of photos and drawn sketches."""
    fit: bool = True
    """Fits the object in a photo, and the sketch, to the same frame. Otherwise the whole photo is made square."""
    grid: Annotated[int, Field(ge=1, le=16)] | Auto = "auto"
    """An embedding is `grid` x `grid` cells, and like is compared with like. `auto` is 1 for categories. With
    `photo_depth` 1 too, that is the encoder's own pooled output."""
    cell_width: Annotated[int, Field(ge=8, le=4096)] | Auto = "auto"
    """Numbers in a cell. `auto` is 512 for categories."""
    photo_network: Blueprint | Auto = "auto"
    """The photo encoder's shape, which is filled in when a run starts."""

    @property
    def frozen(self) -> bool:
        return self.photo_tuning == 0

    def check_classes(self, classes: list[str]) -> None:
        if self.match == "category":
            super().check_classes(classes)

    def pace(self) -> Pace:
        if self.frozen and self.name != SHARED:
            return Pace(lr=super().pace().lr / 2, cpu_batch=128, gpu_batch=256)
        return Pace(lr=1e-3, cpu_batch=32, gpu_batch=32)

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        preset = super()._preset(size, stroke_counts, classes) | BY_MATCH[self.match]
        preset |= SCRATCH_PRESET if self.photo_encoder == SCRATCH else PRETRAINED_PRESET
        # A mirrored sketch needs its photo mirrored, which a frozen encoder's stored features cannot be.
        return preset | {"flip": not self.frozen} | (SHARED_PRESET if self.name == SHARED else {})
