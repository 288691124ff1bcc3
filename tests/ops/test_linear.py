"""oneDNN's linear layers, against torch's own."""

import copy

import pytest
import torch
from torch import nn

from sketchdist.ops import linear

pytestmark = pytest.mark.skipif(not linear.WIDE, reason="needs AVX-512")


@pytest.mark.parametrize("bias", [True, False])
def test_large_float32_products_go_to_onednn_and_give_the_same_results_and_gradients(bias):
    torch.manual_seed(0)
    plain = nn.Linear(128, 96, bias)
    linear.widen(wide := copy.deepcopy(plain))
    large = torch.randn(128, 3, 400).permute(2, 1, 0)[::2].requires_grad_()

    def outcome(layer, features):
        result = layer(features).mul_(2)
        return result, *torch.autograd.grad(result.sin().mean(), [features, *layer.parameters()])

    def onednn_calls(features):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            found = outcome(wide, features)
        for ours, theirs in zip(found, outcome(plain, features), strict=True):
            assert (ours - theirs).norm() <= 1e-5 * theirs.norm()
        return sum(event.name == "mkldnn::_linear_pointwise" for event in profile.events())

    assert (onednn_calls(large), onednn_calls(large[:2])) == (3, 0)
    with torch.autocast("cpu", torch.bfloat16):
        assert onednn_calls(large) == 0
