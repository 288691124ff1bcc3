"""Any image network, as a grid of features."""

import inspect
import itertools
import json
import math
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sketchdist.models.retrieval.settings import Blueprint, RetrievalSettings
from sketchdist.ops.linear import widen


def build(blueprint: Blueprint) -> nn.Module:
    """The whole network, untrained."""
    arguments = json.loads(blueprint.arguments)
    if blueprint.library == "timm":
        import timm

        return timm.create_model(**arguments)
    import transformers

    return transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**arguments), dtype=torch.float32)


class PhotoEncoder(nn.Module):
    """It never leaves evaluation mode, so a picture's features do not depend on its batch or on chance."""

    mean: Tensor
    std: Tensor

    def __init__(self, settings: RetrievalSettings, blueprint: Blueprint, network: Any) -> None:
        super().__init__()
        self.network, self.is_timm = network, blueprint.library == "timm"
        self.grid, self.depth = int(settings.grid), float(settings.photo_depth)
        self.whole = self.grid == 1 and self.depth == 1  # and so gives the network's own pooled output
        if self.is_timm and not self.whole:
            self.stages = [max(round(self.depth * len(network.feature_info)), 1) - 1]
            network.prune_intermediate_layers(self.stages, prune_norm=True)
        resizable = "interpolate_pos_encoding" in inspect.signature(network.forward).parameters
        self.options = {"interpolate_pos_encoding": True} if resizable else {}
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(getattr(blueprint, name)).view(3, 1, 1), persistent=False)
        weights = list(network.parameters())
        ends = list(itertools.accumulate(weight.numel() for weight in weights))
        for weight, end in zip(weights, ends, strict=True):
            weight.requires_grad_(end > (1 - float(settings.photo_tuning)) * ends[-1])
        self.eval()
        widen(self)

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def forward(self, pictures: Tensor) -> Tensor:
        """[batch, 3, side, side], from 0 to 1, to normalised features [batch, grid * grid, width]."""
        pixels = (pictures - self.mean) / self.std
        found = (self._of_timm(pixels) if self.is_timm else self._of_transformers(pixels)).float()
        if found.ndim == 2:
            return F.layer_norm(found, found.shape[1:])[:, None]
        found = F.layer_norm(found.permute(0, 2, 3, 1), found.shape[1:2]).permute(0, 3, 1, 2)
        return F.adaptive_avg_pool2d(found, self.grid).flatten(2).transpose(1, 2)

    def _of_timm(self, pixels: Tensor) -> Tensor:
        if self.whole:
            return self.network(pixels)
        return self.network.forward_intermediates(pixels, self.stages, stop_early=True, intermediates_only=True)[0]

    def _of_transformers(self, pixels: Tensor) -> Tensor:
        result = self.network(pixel_values=pixels, output_hidden_states=True, **self.options)
        if self.whole and result.get("pooler_output") is not None:
            return result.pooler_output.flatten(1)
        found = result.hidden_states[max(round(self.depth * (len(result.hidden_states) - 1)), 1)]
        if found.ndim == 4:
            return found
        side = math.isqrt(found.shape[1])  # the patches come after any class and register tokens
        return found[:, -side * side :].transpose(1, 2).unflatten(2, (side, side))
