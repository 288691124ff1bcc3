"""Max-pooling over consecutive rows.

It goes by index, because `amax` has NaN gradients when compiled in bf16: its backward pass compares rounded values.
"""

import torch
from torch import Tensor

from sketchdist.ops import kernels
from sketchdist.ops.registered import operator


def segment_max(features: Tensor, offsets: Tensor) -> Tensor:
    """The maximum over rows `offsets[s]:offsets[s + 1]`, or zero if there are none: [N, C], [S + 1] -> [S, C]."""
    rows = _argmax(features.detach(), offsets)
    return torch.where((offsets.diff() > 0)[:, None], features.gather(0, rows), 0)


def plain_segment_argmax(features: Tensor, offsets: Tensor) -> Tensor:
    """The first row at which each segment has its maximum, and 0 for an empty segment."""
    rows = torch.arange(int(offsets[-1]), device=features.device)
    found = torch.embedding_bag(features.float().contiguous(), rows, offsets[:-1].contiguous(), mode=2)[3]
    return torch.where((offsets.diff() > 0)[:, None], found, 0)


@operator("segment_argmax", lambda features, offsets: offsets.new_empty(offsets.shape[0] - 1, features.shape[1]))
def _argmax(features: Tensor, offsets: Tensor) -> Tensor:
    if not kernels.serve(features):
        return plain_segment_argmax(features, offsets)
    from sketchdist.ops.kernels.pooling import segment_argmax

    return segment_argmax(features, offsets)
