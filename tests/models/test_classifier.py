"""What the encoder ignores, what its switches do, and its parts against slow and obvious constructions."""

from dataclasses import replace

import helpers
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.errors import UserError
from sketchdist.models import augment
from sketchdist.models.layouts import Packed
from sketchdist.models.raster import REACH, rasterise
from sketchdist.models.sdgraph.graphs import Graphs
from sketchdist.models.sdgraph.order import StrokeOrder
from sketchdist.models.sdgraph.sampling import matching_points
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.ops.pooling import segment_max
from sketchdist.sketch.types import Sketch, Sketches
from sketchdist.tasks.classifier import Classifier

TOLERANCE = 1e-4
"""On features of size about 1, in fp32."""
AS_DRAWN = {"sort_strokes": False, "orient_strokes": False}
SQUARE = Sketch(
    [np.array(side, float) for side in ([[0, 0], [9, 0]], [[9, 0], [9, 9]], [[9, 9], [0, 9]], [[0, 9], [0, 0]])]
)


def classifier_of(recipe=None, **model):
    task = helpers.task_of("classify", recipe, **model)
    return Classifier(task.card, task.settings, task.model.eval())


@pytest.fixture(scope="module")
def classifier():
    return classifier_of()


def gap(classifier, a, b):
    return np.abs(classifier.embed(a) - classifier.embed(b)).max()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(1e-3, 1e4), st.floats(-1e3, 1e3))
def test_order_direction_position_and_scale_have_no_effect(classifier, seed, scale, shift):
    rng = np.random.default_rng(seed)
    for sketch in (*helpers.sketches(3, seed), SQUARE):
        strokes = [sketch.strokes[i][:: rng.choice([1, -1])] for i in rng.permutation(len(sketch.strokes))]
        assert gap(classifier, sketch, Sketch([(stroke + shift) * scale for stroke in strokes])) < TOLERANCE


@pytest.mark.parametrize(
    "model", [{}, {"name": "resnet18"}, {"stroke_order": True}, {"point_adjacency": False}], ids=str
)
def test_the_rest_of_the_batch_has_no_effect(model):
    classifier, items = classifier_of(**model), helpers.sketches(5) + helpers.awkward() + helpers.sketches(3, 1)
    together = classifier.embed(items)
    assert np.abs(together - np.concatenate([classifier.embed(item) for item in items])).max() < TOLERANCE
    assert np.abs(together[0] - together[1]).max() > 100 * TOLERANCE


def test_a_sketch_too_large_for_the_room_gets_a_pass_of_its_own():
    task, items = helpers.task_of("classify"), helpers.sketches(3) + helpers.awkward() + helpers.sketches(2)
    passes = helpers.passes_of(task, items, 4, fixed=True)
    assert [int(one[0].sum()) for one in passes] == [4, 2, 1, 2]
    assert len({tuple(tensor.shape for tensor in one) for one in passes}) == 2
    (exact,) = helpers.passes_of(task, items, 100)
    losses = torch.cat([task.losses(task.model, *one[1:])[one[0] > 0] for one in passes])
    assert torch.allclose(losses, task.losses(task.model, *exact[1:]), atol=1e-3)


def modules(**model):
    return {name.rpartition(".")[0] for name, _ in helpers.task_of("classify", **model).model.named_parameters()}


@pytest.mark.parametrize(
    ("switch", "parts"),
    [
        ("fusion", {"fusion"}),
        ("stroke_sampling", {"sparse_down"}),
        ("sparse_graph", {"stroke_encoder", "widen", "sparse", "sparse_down", "fusion"}),
        ("dense_graph", {"dense_in", "dense_down", "dense", "dense_fusion", "fusion"}),
        ("point_sampling", set()),
    ],
)
def test_each_switch_of_table_ix_removes_exactly_its_modules(switch, parts):
    assert modules(**{switch: False}) == {name for name in modules() if not parts & set(name.split("."))}
    task = helpers.task_of("classify", drop_path=0, **{switch: False})
    (batch,) = helpers.passes_of(task, helpers.sketches(12))
    task.losses(task.model, *batch[1:]).sum().backward()
    assert [
        name for name, weight in task.model.named_parameters() if weight.grad is None or not weight.grad.any()
    ] == []


@pytest.mark.parametrize(
    ("model", "strokes", "points"),
    [({}, 2, 10), ({"stroke_sampling": False}, 4, 20), ({"point_sampling": False}, 2, 40)],
    ids=str,
)
def test_sampling_switches_set_the_size_of_the_last_graphs(model, strokes, points):
    classifier, seen = classifier_of(**model), []
    classifier.model.encoders[-1].register_forward_hook(lambda module, inputs, result: seen.append(result[0].layout))
    classifier.embed(SQUARE)  # four strokes of 20 points
    assert seen[0].sketch_offsets[-1] == strokes
    assert seen[0].point_offsets[-1] == points


def test_each_row_of_table_i_changes_what_it_names():
    sketch = Sketch(helpers.sketches(9)[8].strokes + helpers.sketches(1)[0].strokes)
    reordered = Sketch(sketch.strokes[::-1])
    assert gap(classifier_of({"sort_strokes": False}, stroke_sampling=False), sketch, reordered) < TOLERANCE
    assert (
        gap(classifier_of({"sort_strokes": False}, stroke_sampling=False, stroke_order=True), sketch, reordered) > 0.01
    )

    for directed in (False, True):
        task = helpers.task_of("classify", AS_DRAWN, stroke_direction=directed)
        points = helpers.passes_of(task, [replace(SQUARE, label="ring")], training=False)[0][1]
        assert torch.equal(points[0], points[1]) == directed

    slow_start = Sketch([np.array([[0, 0], [1, 0], [2, 0], [3, 0], [90, 0.0]]), *SQUARE.strokes])
    even = Sketch([slow_start.strokes[0][[0, -1]], *SQUARE.strokes])
    assert gap(classifier_of(), slow_start, even) < TOLERANCE
    assert gap(classifier_of({"keep_frequency": True}), slow_start, even) > 0.01

    for related in (False, True):  # the table of neighbours that the sparse graph's attention is given
        classifier, tables = classifier_of(stroke_relations=related), []
        attention = classifier.model.encoders[0].block.sparse[0].attention
        attention.register_forward_pre_hook(lambda module, inputs, tables=tables: tables.append(inputs[2]))
        classifier.embed(SQUARE)
        assert (tables[0] == torch.arange(4)[:, None]).all() != related

    assert np.abs(classifier_of(point_adjacency=False).embed(sketch) - classifier_of().embed(sketch)).max() > 0.01


def packed(items):
    batch = Sketches.of(items)
    points = torch.tensor(batch.points, dtype=torch.float32)
    return points, Packed(torch.tensor(batch.stroke_offsets), torch.tensor(batch.sketch_offsets), len(points))


@pytest.mark.parametrize("change", [augment.reverse_strokes, augment.shuffle_points])
def test_reordering_keeps_points_in_their_strokes(change):
    points, layout = packed(helpers.sketches(20))
    changed, sizes = change(points, layout, torch.arange(20)), layout.stroke_offsets.diff().tolist()
    pairs = list(zip(points.split(sizes), changed.split(sizes), strict=True))
    assert all(sorted(a.tolist()) == sorted(b.tolist()) for a, b in pairs)
    assert sum(not torch.equal(a, b) for a, b in pairs) > len(pairs) / 4


def test_neighbour_fusion_pairs_points_by_arc_length_in_the_nearer_direction():
    line = np.stack([np.linspace(0, 1, 8), np.zeros(8)], 1)
    points, layout = packed([Sketch([line, line[::-1] + 0.1])])
    short, target = packed([Sketch([line[1::2], line[1::2]])])
    source = Graphs(points, points, points, points, layout)
    assert matching_points(source, torch.tensor([0, 1]), target, short).tolist() == [1, 3, 5, 7, 14, 12, 10, 8]


def test_the_stroke_lstm_reads_each_sketch_in_order():
    torch.manual_seed(0)
    order, strokes, bounds = StrokeOrder(8), torch.randn(50, 8), [0, 3, 3, 43, 44]
    result = order(strokes, torch.tensor(bounds))
    for start, stop in [(0, 3), (3, 35), (35, 43), (43, 44)]:
        state = None
        for row in range(start, stop):
            state = order.cell(strokes[row], state)
            assert torch.allclose(result[row], state[0], atol=1e-5)


def test_segment_max_and_its_gradient():
    features = torch.tensor([[1.0, 5], [3, 2], [-7, -8], [9, 9]], requires_grad=True)
    pooled = segment_max(features, torch.tensor([0, 2, 2, 3]))
    assert pooled.tolist() == [[3, 5], [0, 0], [-7, -8]]
    assert torch.autograd.grad(pooled.sum(), features)[0].tolist() == [[0, 1], [1, 0], [1, 1], [0, 0]]


def test_rendering_inks_lines_and_dots_and_nothing_between_them():
    unit = REACH / 32  # a pixel
    line, dot = np.array([[-20.5, 10.5], [20.5, 10.5]]) * unit, np.array([[0.5, -20.5]]) * unit
    picture = rasterise(*packed([Sketch([line, dot]), Sketch([dot])]), 64)
    assert picture[0, 42, 12:52].min() > 0.99
    assert picture[:, 11, 32].min() > 0.99
    assert (picture > 0.05).sum((1, 2)).tolist() == [42 + 1, 1]


@pytest.mark.parametrize("strokes", [[], [[]], [[[0, np.nan]]], [[1, 2, 3]], [[[1, 2], [3]]]], ids=str)
def test_a_sketch_that_is_not_one_is_refused(classifier, strokes):
    with pytest.raises(UserError, match="at least one stroke"):
        classifier.classify(Sketch(strokes))


def test_filters_never_leave_a_sketch_without_an_answer():
    classifier = classifier_of({"min_stroke_length": 0.1})
    predictions = classifier.classify(helpers.awkward())
    assert [sum(prediction.scores.values()) for prediction in predictions] == pytest.approx([1] * 4)


@pytest.mark.parametrize(("classes", "mirrored"), [(["Cat", "the_eiffel_tower"], True), (["cat", "left arrow"], False)])
def test_only_classes_known_to_allow_it_are_mirrored(classes, mirrored):
    points, layout = packed([Sketch([np.array([[-1.0, 0], [1, 0]])])] * 50)
    flip = ClassifierSettings().settled(False, (), classes)["flip"]
    ends = augment.distort(points, layout, torch.arange(50), 1.0, flip)[:, 0].view(50, 2)
    assert (ends[:, 0] > ends[:, 1]).any() == mirrored


def test_a_long_stream_is_captured_in_one_shape_and_gets_the_same_answers(monkeypatch):
    items, classifier, shapes = helpers.sketches(7), classifier_of(), []
    expected, kept = classifier.embed(items), torch.empty(4, classifier.model.head.in_features)

    def replayed(function, device, capture):
        def replay(*batch):
            shapes.append([tensor.shape for tensor in batch])
            return kept.copy_(function(*batch))

        return replay if capture else function

    monkeypatch.setattr("sketchdist.ops.tuned.Replayed", replayed)
    monkeypatch.setattr("sketchdist.tasks.encoder.GPU_BATCH", 4)
    classifier.abilities = classifier.abilities._replace(gpu=True, compiler=True)
    replays = []
    for count in (7, 7, 7, 1):
        assert np.abs(classifier.embed(items[:count]) - expected[:count]).max() < TOLERANCE
        replays.append(len(shapes))
    assert replays == [0, 0, 2, 2] and shapes[0] == shapes[1]


def test_a_large_pass_is_rounded_up_and_gets_the_same_answers():
    items, classifier = helpers.sketches(24), classifier_of()
    ((_, points, strokes, sketches, *_),) = helpers.passes_of(helpers.task_of("classify"), items, training=False)
    assert strokes[-1] < len(points) <= 1.0625 * strokes[-1] and sketches[-1] < len(strokes) - 1
    few = np.concatenate([classifier.embed(items[at : at + 3]) for at in range(0, 24, 3)])
    assert np.abs(classifier.embed(items) - few).max() < TOLERANCE
