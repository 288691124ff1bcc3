"""The plain definition of vector attention, against a loop."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from sketchdist.ops.attention import vector_attention


def example(nodes, channels, count, dtype):
    """Float inputs, and a table with repeats, gaps and a last node that has no edge in or out."""
    torch.manual_seed(nodes)
    shapes = [(nodes, 16), (nodes, 16), (nodes, channels), (nodes, 16), (16,), (8, 16)]
    neighbours = torch.randint(-1, nodes - 1, (nodes, count), dtype=torch.int32)
    neighbours[-1], neighbours[0, 0] = -1, 0
    return [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes], neighbours


def looped(q, k, v, position, bias, rho, neighbours):
    values, edges = torch.zeros_like(v), v.new_zeros(len(v), *rho.shape)
    for i, row in enumerate(neighbours.tolist()):
        if others := [j for j in row if j >= 0]:
            d = [(position[j] - position[i] + bias).relu() for j in others]
            logits = torch.stack([rho @ (q[i] - k[j] + d_ij).relu() for j, d_ij in zip(others, d, strict=True)])
            for j, d_ij, w in zip(others, d, logits.softmax(0), strict=True):
                values[i] += w.repeat_interleave(v.shape[1] // len(rho)) * v[j]
                edges[i] += w[:, None] * d_ij
    return values, edges


def with_gradients(function, inputs, neighbours):
    results = function(*inputs, neighbours)
    return [*results, *torch.autograd.grad(sum(result.sin().sum() for result in results), inputs)]


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(st.integers(2, 9), st.sampled_from([32, 40, 96]), st.sampled_from([2, 3, 16, 30]))
def test_results_and_gradients_match_a_loop(nodes, channels, count):
    inputs = example(nodes, channels, count, torch.float64)
    torch.testing.assert_close(with_gradients(vector_attention, *inputs), with_gradients(looped, *inputs))


def test_gradients_add_up_across_tiles_of_nodes():
    inputs = example(150, 32, 3, torch.float64)
    torch.testing.assert_close(with_gradients(vector_attention, *inputs), with_gradients(looped, *inputs))


def test_a_nan_reaches_only_the_nodes_that_have_it_as_a_neighbour():
    inputs, _ = example(3, 32, 2, torch.float32)
    for table in inputs[:4]:
        table.data[0] = torch.nan
    neighbours = torch.tensor([[0, -1], [1, -1], [-1, -1]], dtype=torch.int32)
    for result in vector_attention(*inputs, neighbours):
        assert result.flatten(1).isnan().any(1).tolist() == [True, False, False]


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.full)])
def test_compiles_whole_with_sound_bf16_gradients(backend):
    inputs = example(20, 32, 16, torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        results = with_gradients(torch.compile(vector_attention, fullgraph=True, backend=backend), *inputs)
    assert results[0].dtype == results[1].dtype == torch.bfloat16
    torch.testing.assert_close(results, with_gradients(vector_attention, *inputs), atol=0.1, rtol=0.05)


def test_cuda_tensors_trace_to_the_fused_operator(monkeypatch):
    monkeypatch.setattr("sketchdist.ops.kernels.run_on", lambda device: True)  # there may be no GPU to ask
    pytest.importorskip("triton")
    inputs, neighbours = example(5, 32, 3, torch.bfloat16)
    with FakeTensorMode():
        fakes = [torch.empty(x.shape, dtype=x.dtype, device="cuda") for x in (*inputs, neighbours)]
        graph = make_fx(vector_attention)(*fakes).graph
    assert torch.ops.sketchdist.vector_attention.default in [node.target for node in graph.nodes]
