"""The kernels against the plain definitions. `test_kernels.py` runs these."""

import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.ops import search
from sketchdist.ops.attention import fused_vector_attention, plain_vector_attention, vector_attention
from sketchdist.ops.distance import plain_distances
from sketchdist.ops.kernels.distance import distances
from sketchdist.ops.kernels.farthest import farthest
from sketchdist.ops.kernels.nearest import nearest
from sketchdist.ops.kernels.pooling import segment_argmax
from sketchdist.ops.pooling import plain_segment_argmax

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
HALF = torch.bfloat16 if GPU else torch.float16  # the interpreter has no bf16 arithmetic
SIZES = [0, 1, 2, 0, 0, 70, 31, 5, 0]

needs_gpu = pytest.mark.skipif(not GPU, reason="needs a GPU")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, when the interpreter meets NaN


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def offsets_of(sizes):
    return torch.tensor([0, *itertools.accumulate(sizes)])


def check_nearest(coordinates, sizes, k):
    found = nearest(coordinates.to(DEVICE), offsets_of(sizes).to(DEVICE), k)
    assert torch.equal(found.cpu(), search.plain_nearest(coordinates, offsets_of(sizes), k))


def check_farthest(coordinates, sizes, counts):
    inputs, capacity = (coordinates, offsets_of(sizes), offsets_of(counts)), sum(counts) + 3
    found = farthest(*(x.to(DEVICE) for x in inputs), capacity)
    assert torch.equal(found.cpu(), search.plain_farthest(*inputs, capacity))


@pytest.mark.parametrize(
    ("axes", "k", "dtype"),
    [(2, 30, torch.float32), (3, 16, torch.float32), (32, 2, torch.bfloat16), full(32, 3, torch.float32)],
)
def test_nearest_with_ties_that_depend_on_rounding(axes, k, dtype):
    check_nearest((torch.randint(6, (sum(SIZES) + 20, axes)) * 0.1).to(dtype), SIZES, k)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_farthest(dtype):
    sizes = SIZES + [2] * 20
    check_farthest(torch.randn(sum(sizes) + 5, 32).to(dtype), sizes, [(size + 1) // 2 for size in sizes])


@pytest.mark.parametrize("side", [32, 40])
def test_distances(side):
    segments, offsets = 50 * torch.rand(12, 4) - 5, offsets_of([0, 1, 7, 0, 2])
    segments[0, 2:] = segments[0, :2]
    found = distances(segments.to(DEVICE), offsets.to(DEVICE), side, 9.5)
    assert torch.allclose(found.cpu(), plain_distances(segments, offsets, side, 9.5), atol=1e-4)


@settings(derandomize=True, deadline=None, max_examples=8, database=None)
@given(st.lists(st.integers(0, 20), max_size=5), st.integers(0, 3), st.floats(0, 1))
def test_searches_in_any_batch(sizes, padding, share):
    coordinates = torch.randint(3, (sum(sizes) + padding, 3)).float()
    check_nearest(coordinates, sizes, 3)
    check_farthest(coordinates, sizes, [round(size * share) for size in sizes])


def test_farthest_breaks_ties_across_tiles():
    check_farthest(torch.randint(2, (130, 2)).float(), [130], [8])


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_searches_among_coordinates_that_are_not_finite(bad):
    coordinates = torch.randn(12, 2)
    coordinates[[0, 6, 7, 11]] = bad
    check_nearest(coordinates, [4, 6], 5)
    check_farthest(coordinates, [4, 6], [4, 6])


@pytest.mark.full
def test_searches_in_large_sketches():
    points, strokes = ([3, 4096] + [55] * 1000, [3, 1024] + [5] * 1000) if GPU else ([3, 300], [3, 300])
    check_nearest(torch.randint(40, (sum(points), 2)) * 0.1, points, 30)
    check_farthest(torch.randint(50, (sum(strokes), 32)).float(), strokes, [size // 2 for size in strokes])


def attention_inputs(neighbours, channels, dtype):
    nodes = len(neighbours)
    floats = [torch.randn(nodes, 32 + channels).to(dtype), torch.randn(nodes, 16), torch.randn(16), torch.randn(8, 16)]
    return [x.to(DEVICE).requires_grad_() for x in floats]


def attend(function, qkv, position, bias, rho, neighbours):
    return function(*qkv.split([16, 16, qkv.shape[1] - 32], 1), position, bias, rho, neighbours)


def assert_near(found, expected, tolerance):
    for index, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert (a - b).abs().max() <= tolerance * b.abs().max(), f"tensor {index}"


def check_attention(neighbours, channels, dtype):
    """Compares results and gradients, and returns the kernels' for the tensors that have a row for each node."""
    inputs, neighbours = attention_inputs(neighbours, channels, dtype), neighbours.to(DEVICE)
    upstream = [torch.randn(len(neighbours), *shape).to(DEVICE, dtype) for shape in [(channels,), (8, 16)]]
    outcomes = []
    for function in (fused_vector_attention, plain_vector_attention):
        results = attend(function, *inputs, neighbours)
        d_qkv, *rest = torch.autograd.grad(results, inputs, upstream)
        outcomes.append([*results, *d_qkv.split([16, 16, channels], 1), *rest])
    assert_near(*outcomes, 1e-4 if dtype == torch.float32 else 2e-2)
    return outcomes[0][:6]


QUICK = [(32, 2, torch.float32), (96, 30, HALF), (40, 3, HALF), (128, 16, torch.float32)]
LONG = [
    *itertools.product([128, 256], [2, 30], [HALF, torch.float32]),
    *itertools.product([192, 384, 512], [3, 16, 30], [HALF]),
]


@pytest.mark.parametrize(("channels", "count", "dtype"), QUICK + [full(*case) for case in LONG])
def test_attention_within_sketches_and_zero_for_padding(channels, count, dtype):
    sizes = [1, 0, 2, 32 if count > 16 else 17]
    neighbours = search.nearest(torch.randn(sum(sizes) + 2, 2), offsets_of(sizes), count)
    for tensor in check_attention(neighbours, channels, dtype):
        assert not tensor[-2:].any()


def test_attention_over_repeats_gaps_and_a_node_that_all_attend_to():
    neighbours = torch.randint(-1, 21, (21, 16), dtype=torch.int32)
    neighbours[:, 3:8] = 20
    check_attention(neighbours, 32, torch.float32)


@needs_gpu
@pytest.mark.parametrize(("channels", "dtype"), [(128, HALF), (256, HALF), (128, torch.float32)])
def test_attention_in_a_large_batch(channels, dtype):
    sizes = [4096] + [55] * 400
    check_attention(search.nearest(torch.randn(sum(sizes) + 99, 2), offsets_of(sizes), 30), channels, dtype)


def test_attention_takes_half_precision_positions_and_any_strides():
    neighbours = torch.randint(-1, 6, (3, 6), dtype=torch.int32, device=DEVICE).T
    qkv, position, bias, rho = attention_inputs(neighbours, 32, HALF)
    outcomes = []
    for function in (fused_vector_attention, plain_vector_attention):
        values, _ = attend(function, qkv.T.contiguous().T, position.to(HALF), bias, rho, neighbours)
        outcomes.append([values, *torch.autograd.grad(values.sum(), (qkv, position, bias, rho))])
    assert_near(*outcomes, 2e-2)


def test_attention_is_a_well_formed_operator():
    neighbours = torch.tensor([[0, 1], [1, -1], [-1, -1]], dtype=torch.int32, device=DEVICE)
    qkv, *rest = attention_inputs(neighbours, 32, torch.float32)
    sliced = [x.requires_grad_() for x in qkv.detach().split([16, 16, 32], 1)]
    torch.library.opcheck(torch.ops.sketchdist.vector_attention, (*sliced, *rest, neighbours))


@needs_gpu
def test_a_compiled_and_captured_step_follows_new_offsets():
    offsets, coordinates = offsets_of([40, 50, 0]).cuda(), torch.randn(100, 2).cuda()
    inputs = attention_inputs(coordinates, 128, HALF)

    def forward():
        with torch.autocast("cuda", HALF):
            values, edges = attend(vector_attention, *inputs, search.nearest(coordinates, offsets, 30))
            chosen = search.farthest(coordinates, offsets, offsets // 2, 50)
        return values[chosen].float().square().sum() + edges.float().square().sum()

    def step(function):
        loss = function()
        return [loss.detach(), *torch.autograd.grad(loss, inputs)]

    compiled, stream, graph = torch.compile(forward, fullgraph=True), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step(compiled)
    with torch.cuda.graph(graph, stream=stream):
        replayed = step(compiled)
    for sizes in ([3, 70, 27], [1, 0, 60]):
        offsets.copy_(offsets_of(sizes))
        graph.replay()
        assert_near(replayed, step(forward), 2e-2)


@pytest.mark.parametrize(("channels", "dtype"), [(32, torch.float32), (192, HALF)])
def test_segment_argmax_with_ties_and_padding(channels, dtype):
    features = torch.randint(-4, 4, (sum(SIZES) + 9, channels)).to(dtype)
    found = segment_argmax(features.to(DEVICE), offsets_of(SIZES).to(DEVICE))
    assert torch.equal(found.cpu(), plain_segment_argmax(features, offsets_of(SIZES)))
