"""The built-in networks of `classify` and `generate`, by `model.name`. Nothing here imports torch."""

from typing import NamedTuple

WIDTH_SCALE = {"tiny": 1 / 8, "small": 1 / 4, "base": 1, "large": 2}
MOST_LAYERS = {"tiny": 2, "small": 3}


class Network(NamedTuple):
    place: str
    """`module:Class`, below this package."""
    lr: float = 3e-3
    """A classifier's, at `base`."""
    width: int = 0
    """With `layers`, at `base`, of one that reads a sketch as a sequence of points and is sized by those two keys."""
    layers: int = 0

    def preset(self, size: str) -> dict[str, int]:
        layers = min(self.layers, MOST_LAYERS.get(size, self.layers))
        return {"width": int(self.width * WIDTH_SCALE[size]), "layers": layers} if self.width else {}

    def lr_at(self, width: int | str) -> float:
        """Narrower layers bear a higher rate."""
        return (
            float(f"{self.lr * (self.width / width) ** 0.75:.2g}") if self.width and isinstance(width, int) else self.lr
        )


ENCODERS = {
    "sdgraph": Network("sdgraph.classifier:SDGraphClassifier"),
    "resnet18": Network("baselines.resnet:ResNet"),
    "resnet34": Network("baselines.resnet:ResNet"),
    "lstm": Network("baselines.recurrent:LSTM", 2e-3, 256, 5),
    "gru": Network("baselines.recurrent:GRU", 2e-3, 256, 5),
    "bigru": Network("baselines.recurrent:BiGRU", 2e-3, 256, 5),
    "sketchrnn": Network("baselines.sketchrnn:SketchRNNEncoder", 3e-3, 256, 1),
    "gcn": Network("baselines.gcn:GCN", 8e-4, 256, 3),
    "gat": Network("baselines.gat:GAT", 8e-4, 256, 3),
    "transformer": Network("baselines.mgt:PlainTransformer", 5e-4, 256, 4),
    "mgt": Network("baselines.mgt:MultiGraphTransformer", 8e-4, 128, 4),
    "mgt_large": Network("baselines.mgt:MultiGraphTransformer", 5e-4, 256, 4),
    "sketch_transformer": Network("baselines.sketch_transformer:SketchTransformer", 1e-3, 128, 4),
    # These stand for every name that begins so. Their rate is lower, as AlexNet and VGG have no normalisation.
    "torchvision/": Network("baselines.cnn:TorchvisionCNN", 1e-3),
    "timm/": Network("baselines.cnn:TimmCNN", 1e-3),
}
DENOISERS = {"sdgraph": Network("sdgraph.unet:SDGraphUNet")}
BASELINES = [name for name, network in ENCODERS.items() if network.width]


def places(table: dict[str, Network]) -> dict[str, str]:
    return {name: f"{__package__}.{network.place}" for name, network in table.items()}
