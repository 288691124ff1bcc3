"""oneDNN's linear layers, against torch's own."""

import copy

import pytest
import torch
from torch import nn

from sketchdist.ops import linear

pytestmark = pytest.mark.skipif(not linear.WIDE, reason="needs AVX-512")


@pytest.mark.parametrize("bias", [True, False])
def test_only_large_plain_inference_goes_to_onednn_and_results_agree(bias):
    plain = nn.Linear(128, 96, bias)
    linear.widen(wide := copy.deepcopy(plain))
    large = torch.randn(128, 3, 400).permute(2, 1, 0)[::2]

    def uses_onednn(features):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            found = wide(features)
        torch.testing.assert_close(found, plain(features))
        return any("mkldnn::_linear" in event.name for event in profile.events())

    assert not uses_onednn(large)
    with torch.no_grad():
        assert uses_onednn(large) and not uses_onednn(large[:2])
        with torch.autocast("cpu", torch.bfloat16):
            assert not uses_onednn(large)
