"""ResNet-18 and ResNet-34 (He et al., 2016) on sketches rendered where the network runs."""

import torch
import torchvision
from torch import Tensor, nn

from sketchdist.models.layouts import Packed
from sketchdist.models.raster import rasterise
from sketchdist.models.sdgraph.settings import ClassifierSettings


class ResNet(nn.Module):
    def __init__(self, settings: ClassifierSettings, classes: int) -> None:
        super().__init__()
        self.resolution = settings.resolution
        self.body = torchvision.models.get_model(settings.name, zero_init_residual=True)
        self.body.conv1 = nn.Conv2d(1, 64, kernel_size=7, stride=2, padding=3, bias=False)
        self.head = nn.Linear(self.body.fc.in_features, classes)
        self.body.fc = nn.Identity()

    def forward(self, points: Tensor, layout: Packed, keys: Tensor) -> Tensor:
        pictures = rasterise(points, layout, self.resolution)
        return self.body(pictures[..., None].permute(0, 3, 1, 2).to(memory_format=torch.channels_last))
