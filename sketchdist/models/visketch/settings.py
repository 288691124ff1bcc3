"""The `model` section of ViSketch-GPT. Each stage's settings extend those of the stages that it builds on."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from sketchdist.models.encoder_settings import EncoderSettings
from sketchdist.models.settings import MOST_GUIDANCE, ModelSettings, Pace, Size
from sketchdist.settings import Auto

PACKAGE = "sketchdist.models.visketch"
SIZES = get_args(Size)
PATCH = 4
"""A token stands for this many pixels each way."""
OWN_PERCEPTION = "coarse"
Width = Annotated[int, Field(gt=0, le=2048, multiple_of=16)] | Auto
Depth = Annotated[int, Field(ge=1, le=48)] | Auto
Share = Annotated[float, Field(ge=0, le=1)]
Guidance = Annotated[float, Field(ge=0, le=MOST_GUIDANCE)]


def _by_size(size: Size, **choices: Sequence[Any]) -> dict[str, Any]:
    return {key: values[SIZES.index(size)] for key, values in choices.items()}


class FieldSettings(ModelSettings):
    name: str = "visketch"
    """The built-in network, or your own."""
    resolution: int = Field(128, ge=32, le=512)
    """Of the picture: 2, 4, 8 or 16 times `leaf`."""
    leaf: int = Field(32, ge=16, le=64)
    """The side of every tile, and of stage 1's field: 16, 32 or 64."""
    pen: float = Field(0.02, gt=0, le=0.1)
    """The width of lines, as a share of the picture's side."""
    truncation: float = Field(0.0625, ge=0.02, le=0.5)
    """The distance from the ink at which the field stops growing, as a share of the picture's side."""

    @model_validator(mode="after")
    def _tiles_fit(self) -> Self:
        if self.leaf not in (16, 32, 64) or self.resolution not in [self.leaf << depth for depth in range(1, 5)]:
            raise ValueError("leaf must be 16, 32 or 64, and resolution 2, 4, 8 or 16 times that")
        if self.pen * self.resolution < 1.5:
            raise ValueError("pen times resolution must be 1.5 pixels or more, or lines would have gaps")
        return self

    @property
    def depth(self) -> int:
        """D: the most times that the picture is quartered."""
        return (self.resolution // self.leaf).bit_length() - 1

    def _pace(self, lr: Sequence[float], cpu_batch: int, gpu_batch: int) -> Pace:
        return Pace(lr=lr[SIZES.index(self.size)], cpu_batch=cpu_batch, gpu_batch=gpu_batch)


class CoarseSettings(FieldSettings):
    NETWORKS: ClassVar[dict[str, str]] = {"visketch": f"{PACKAGE}.coarse:CoarseModel"}
    USE_KEYS: ClassVar[set[str]] = {"sampler_steps", "guidance"}

    coarse_width: Width = "auto"
    """Of the U-Net's finest level. The other two are 2 and 3 times as wide."""
    coarse_blocks: Depth = "auto"
    """At each level of the U-Net."""
    process: Literal["flow", "ddpm"] = "flow"
    """Of stage 1: flow matching, or the paper's noise prediction."""
    label_dropout: Share = 0.1
    """How often training hides the class, which is what makes guidance possible."""
    sampler_steps: int = Field(16, ge=1, le=1000)
    """Of stage 1. The paper has 1,000."""
    guidance: Guidance = 2.5
    """Of stage 1. 1 is none, as in the paper."""

    @model_validator(mode="after")
    def _can_be_guided(self) -> Self:
        if self.label_dropout == 0 and {self.guidance, getattr(self, "refine_guidance", 1)} != {1}:
            raise ValueError("guidance must be 1 when label_dropout is 0")
        return self

    def pace(self) -> Pace:
        return self._pace((4e-3, 2e-3, 1e-3, 6e-4), 32, 256)

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        return _by_size(size, coarse_width=(32, 64, 128, 192), coarse_blocks=(1, 2, 2, 3))


class TokenizerSettings(CoarseSettings):
    NETWORKS: ClassVar[dict[str, str]] = {"visketch": f"{PACKAGE}.tokenizer:TokenizerModel"}

    tokenizer_width: Width = "auto"
    """Of the VQ-VAE. A token stands for 4 x 4 pixels."""
    tokenizer_blocks: Depth = "auto"
    """Of the VQ-VAE."""
    codes: Annotated[int, Field(ge=2, le=16_384)] | Auto = "auto"
    """Q: the size of the codebook."""
    code_width: int = Field(4, ge=2, le=256)
    """Numbers in a code."""
    generator_weight: NonNegativeFloat = 0.002
    """Of Equation 3's generator term."""
    discriminator_weight: NonNegativeFloat = 0.01
    """Of Equation 3's discriminator term."""
    perceptual_weight: NonNegativeFloat = 0.1
    """Of Equation 3's perceptual term."""
    adversarial_after: NonNegativeInt | Auto = "auto"
    """The step from which the generator term counts, or 30% of the stage if that is sooner."""
    perceptual: str = Field(OWN_PERCEPTION, min_length=1)
    """The network of the perceptual term: stage 1's U-Net, or a convolutional one from the hub, such as
    `timm/resnet18.a1_in1k`."""

    def pace(self) -> Pace:
        return self._pace((4e-3, 2e-3, 1.5e-3, 1e-3), 8, 128)

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        return super()._preset(size, stroke_counts, classes) | _by_size(
            size,
            tokenizer_width=(48, 96, 128, 192),
            tokenizer_blocks=(2, 3, 4, 4),
            codes=(256, 512, 1024, 2048),
            adversarial_after=(300, 1000, 2000, 4000),
        )


class LeafSettings(TokenizerSettings):
    split: float = Field(0.5, gt=0, lt=1)
    """A tile is quartered if the field is below this anywhere in it. Ink is 0, and blank paper 1."""
    width: Width = "auto"
    """Of the transformer, which at `base` is the paper's."""
    heads: Depth = "auto"
    """Of its attention."""
    encoder_layers: Depth = "auto"
    """Of the transformer."""
    decoder_layers: Depth = "auto"
    """Of the transformer."""
    stem_width: Width = "auto"
    """Of the convolutions that turn a tile into a token."""
    stem_blocks: Annotated[int, Field(ge=0, le=16)] | Auto = "auto"
    """Residual blocks at each of their three scales."""
    local: bool = True
    """Beyond the paper, each token is given its neighbours' codes, and in the refiner the pixels around it."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width != "auto" and self.heads != "auto" and self.width % self.heads:
            raise ValueError(f"width, {self.width}, must be a multiple of heads, {self.heads}")
        return self

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        return super()._preset(size, stroke_counts, classes) | _by_size(
            size,
            width=(64, 128, 256, 512),
            heads=(2, 4, 8, 8),
            encoder_layers=(1, 3, 6, 8),
            decoder_layers=(2, 4, 6, 8),
            stem_width=(16, 16, 32, 32),
            stem_blocks=(0, 0, 0, 0),
        )


class RefinerSettings(LeafSettings):
    NETWORKS: ClassVar[dict[str, str]] = {"visketch": f"{PACKAGE}.refiner:ViSketchGPT"}
    USE_KEYS: ClassVar[set[str]] = CoarseSettings.USE_KEYS | {"refine", "order", "temperature", "refine_guidance"}

    degrade: float = Field(0.6, ge=0.05, le=10)
    """The most noise, relative to the signal, that stage 1 takes out of a true field to make the refiner's input."""
    wave_share: Share = 0.75
    """The share of training leaves whose context is as in waves. The rest see theirs as if leaf by leaf, as all do in
    the paper."""
    refine: bool = True
    """Without it, stage 1 draws alone."""
    order: Literal["waves", "leaves"] = "waves"
    """Four waves of leaves, or as in the paper one leaf at a time, depth first."""
    temperature: float = Field(0.5, ge=0.01, le=10)
    """Of the tokens. The paper has 1."""
    refine_guidance: Guidance = 1.0
    """Classifier-free guidance of the tokens. Any other value than 1 doubles the decoder's work."""

    @model_validator(mode="after")
    def _order_was_learnt(self) -> Self:
        if self.wave_share == (0 if self.order == "waves" else 1):
            raise ValueError(f"order={self.order} is never trained when wave_share is {self.wave_share:g}")
        return self

    def pace(self) -> Pace:
        return self._pace((5e-3, 2e-3, 1e-3, 6e-4), 8, 128)


class PretrainSettings(EncoderSettings, LeafSettings):
    NETWORKS: ClassVar[dict[str, str]] = {"visketch": f"{PACKAGE}.classifier:LeafCompleter"}

    name: str = "visketch"
    """The built-in network, or your own."""

    def check_classes(self, classes: list[str]) -> None:
        """Pretraining needs no labels."""

    def pace(self) -> Pace:
        return self._pace((2e-3, 1.5e-3, 1e-3, 6e-4), 32, 512)

    def _preset(self, size: Size, stroke_counts: Sequence[int], classes: Sequence[str]) -> dict[str, Any]:
        stem = _by_size(size, stem_width=(16, 32, 64, 96), stem_blocks=(1, 1, 2, 2))
        own = EncoderSettings._preset(self, size, stroke_counts, classes)
        return LeafSettings._preset(self, size, stroke_counts, classes) | own | stem


class VoteSettings(PretrainSettings):
    NETWORKS: ClassVar[dict[str, str]] = {"visketch": f"{PACKAGE}.classifier:LeafVote"}
    USE_KEYS: ClassVar[set[str]] = set()

    def check_classes(self, classes: list[str]) -> None:
        EncoderSettings.check_classes(self, classes)

    def affordable(self, sketches: int) -> int:
        """A batch with as many leaves as one of this many sketches has at the default depth."""
        return max(sketches * 16 // 4 ** max(self.depth, 2), 1)

    def pace(self) -> Pace:
        usual = super().pace()
        return usual.model_copy(update={"gpu_batch": self.affordable(usual.gpu_batch)})
