"""Random numbers as a pure function of a key for each sketch.

A sketch gets the same noise on any device, in any batch and at any worker count, with no generator state to save.
`keys` is an int64 tensor of shape [batch]; each `stream` of a key is independent of the others.
"""

import math

import torch
from torch import Tensor

LOW = 0xFFFF_FFFF


def uniform(keys: Tensor, stream: int | Tensor, shape: tuple[int, ...] = ()) -> Tensor:
    """Float32 values of shape [batch, *shape], strictly between 0 and 1."""
    low = _scramble((keys & LOW) ^ stream)[:, None]
    high = _scramble(((keys >> 32) & LOW) ^ stream)[:, None]
    bits = _scramble(_scramble(low ^ torch.arange(math.prod(shape), device=keys.device)) ^ high)
    return (((bits >> 9).float() + 0.5) / 2**23).view(len(keys), *shape)


def normal(keys: Tensor, stream: int | Tensor, shape: tuple[int, ...] = ()) -> Tensor:
    return math.sqrt(2) * torch.erfinv(2 * uniform(keys, stream, shape) - 1)


def _scramble(bits: Tensor) -> Tensor:
    """A permutation of 32-bit integers. The multipliers are below 2**31, so nothing overflows int64."""
    bits = ((bits ^ (bits >> 16)) * 0x21F0_AAAD) & LOW
    bits = ((bits ^ (bits >> 15)) * 0x735A_2D97) & LOW
    return bits ^ (bits >> 15)
