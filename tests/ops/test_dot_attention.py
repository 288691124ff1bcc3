import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from sketchdist.ops.dot_attention import attend


@settings(max_examples=25)
@given(st.integers(1, 20), st.integers(1, 20), st.booleans())
def test_the_written_out_form_has_the_fused_ones_result_and_gradients(queries, keys, causal):
    torch.manual_seed(0)
    inputs = [torch.randn(2, 3, nodes, 8, requires_grad=True) for nodes in (queries, keys, keys)]
    ours, theirs = attend(*inputs, causal=causal), F.scaled_dot_product_attention(*inputs, is_causal=causal)
    assert type(ours.grad_fn) is not type(theirs.grad_fn)
    torch.testing.assert_close(ours, theirs)
    upstream = torch.randn_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(result, inputs, upstream) for result in (ours, theirs)))
