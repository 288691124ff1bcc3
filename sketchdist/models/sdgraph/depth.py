"""Stochastic depth (Huang et al., 2016), decided by each sketch's key."""

from torch import Tensor

from sketchdist.models.layouts import members
from sketchdist.ops import noise

STREAM = 16


class StochasticDepth:
    """Skips residual branches for some sketches in one training pass. Each call decides for the next layer."""

    def __init__(self, keys: Tensor, rate: float, layers: int) -> None:
        kept = noise.uniform(keys, STREAM, (layers, 2)) >= rate
        self.layers = list((kept / (1 - rate)).unbind(1))

    def gates(self, offsets: Tensor, nodes: int, layers: int) -> list[Tensor]:
        """For each of the next `layers` layers, [nodes, 2]: what its two branches are multiplied by."""
        sketch = members(offsets, nodes)[0]
        return [self.layers.pop()[sketch] for _ in range(layers)]
