"""The baselines against slow and obvious constructions, and the promises that every encoder makes."""

import helpers
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch._subclasses import FakeTensorMode

from sketchdist import config
from sketchdist.errors import UserError
from sketchdist.models.baselines import cnn, graph
from sketchdist.models.baselines.gcn import GraphConvolution
from sketchdist.models.baselines.recurrent import Recurrence
from sketchdist.models.baselines.sequence import Sequences, sequences
from sketchdist.models.encoder_settings import LIGHT
from sketchdist.models.layouts import Packed
from sketchdist.models.sdgraph.settings import ClassifierSettings
from sketchdist.models.table import BASELINES
from sketchdist.sketch.types import Sketch, Sketches
from sketchdist.tasks import packing, trained
from sketchdist.tasks.classifier import Classifier

AS_DRAWN = {"spacing": None, "sort_strokes": False, "orient_strokes": False}
CNNS = ["torchvision/mobilenet_v3_small", "timm/test_resnet"]


def task_of(name, **model):
    return helpers.task_of("classify", AS_DRAWN, name=name, **model)


def sequences_of(items, keys=None, **model):
    batch = Sketches.of(items)
    points = torch.tensor(batch.points, dtype=torch.float32)
    layout = Packed(torch.tensor(batch.stroke_offsets), torch.tensor(batch.sketch_offsets), len(points))
    keys = torch.zeros(len(items), dtype=torch.int64) if keys is None else keys
    return sequences(points, layout, keys, ClassifierSettings(name="lstm", **model))


@pytest.mark.parametrize("name", [*BASELINES, *CNNS])
def test_a_sketch_gets_the_same_features_alone_in_a_batch_and_in_a_padded_pass(name):
    task, items = task_of(name), helpers.sketches(3) + helpers.awkward()[:3]
    classifier = Classifier(task.card, task.settings, task.model.eval())
    together = classifier.embed(items + helpers.awkward()[3:])
    assert np.isfinite(together).all() and not np.array_equal(together[0], together[1])
    scale = np.abs(together).max()
    assert np.abs(together[:6] - np.concatenate([classifier.embed(item) for item in items])).max() < 1e-4 * scale
    (padded,) = helpers.passes_of(task, items, 8, fixed=True, training=False)
    features = packing.features(task.model, task.settings, *padded[1:]).detach().numpy()
    assert np.isfinite(features).all() and np.abs(features[:6] - together[:6]).max() < 1e-4 * scale


@pytest.mark.parametrize("name", [*BASELINES, *CNNS])
def test_every_weight_learns_and_a_step_depends_only_on_its_keys(name):
    task = task_of(name)
    (batch,) = helpers.passes_of(task, helpers.sketches(6))
    first, second = (task.losses(task.model, *batch[1:]) for _ in range(2))
    assert torch.equal(first, second)
    first.sum().backward()
    assert [name for name, weight in task.model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize(
    ("name", "shuffle"),
    [
        ("bigru", "strokes"),
        ("sketchrnn", "directions"),
        ("gcn", "none"),
        ("mgt", "none"),
        ("sketch_transformer", "none"),
    ],
)
def test_a_step_never_reads_a_value_on_the_host(name, shuffle):
    """Which a CUDA graph could not replay. Fake tensors have no values to read."""
    task = task_of(name, shuffle=shuffle, sequence_length=4, layers=1)
    (batch,) = helpers.passes_of(task, helpers.sketches(3), 4, fixed=True)
    with FakeTensorMode(allow_non_fake_inputs=True) as mode:
        assert task.losses(task.model, *map(mode.from_tensor, batch[1:])).shape == (4,)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("directions", [1, 2])
def test_recurrence_equals_torch_on_packed_sequences(kind, directions):
    torch.manual_seed(0)
    ours, theirs = Recurrence(kind, 3, 4, 2, directions), kind(3, 4, 2, bidirectional=directions == 2, batch_first=True)
    for depth, layer in enumerate(ours.layers):
        for rnn, suffix in zip(layer, ("", "_reverse"), strict=False):
            for name, weight in rnn.named_parameters():
                getattr(theirs, name.replace("l0", f"l{depth}{suffix}")).data = weight.data
    steps, lengths = torch.randn(3, 7, 3), torch.tensor([7, 4, 1])
    last = theirs(nn.utils.rnn.pack_padded_sequence(steps, lengths, batch_first=True))[1]
    last = last[0] if kind is nn.LSTM else last
    assert torch.allclose(
        ours(steps, torch.arange(7) < lengths[:, None]), torch.cat([*last[-directions:]], 1), atol=1e-6
    )


def test_the_three_graphs_of_a_sketch_of_two_strokes():
    batch = Sequences(torch.zeros(1, 7, 2), torch.tensor([[0, 0, 0, 0, 1, 1, -1]]))

    def edges(adjacency):
        assert adjacency[0].diagonal().all() and torch.equal(adjacency[0], adjacency[0].T)
        return {f"{a}{b}" for a, b in adjacency[0].triu(1).nonzero().tolist()}

    assert edges(graph.along_strokes(batch, 1)) == {"01", "12", "23", "45"}
    assert edges(graph.along_strokes(batch, 2)) == {"01", "12", "23", "45", "02", "13"}
    assert edges(graph.across_strokes(batch)) == {"34", "05"}
    assert edges(graph.complete(batch)) == {f"{a}{b}" for b in range(6) for a in range(b)}
    assert batch.pen()[0].argmax(1).tolist() == [0, 0, 0, 1, 0, 1, 2]


@pytest.mark.parametrize("layer", [GraphConvolution, graph.GraphAttention])
def test_a_node_hears_its_neighbours_and_no_others(layer):
    torch.manual_seed(0)
    adjacency, module = (torch.rand(1, 6, 6) < 0.4) | torch.eye(6, dtype=torch.bool), layer(16)
    jacobian = torch.autograd.functional.jacobian(
        lambda nodes: module(nodes, adjacency)[0, :, 0], torch.randn(1, 6, 16)
    )
    assert torch.equal(jacobian[:, 0].abs().sum(-1) > 0, adjacency[0])


def test_stroke5_rows_add_up_to_the_points():
    batch = sequences_of(helpers.sketches(4))
    walked = batch.stroke5()[..., :2].cumsum(1) / 4
    assert torch.allclose(walked[batch.real], batch.points[batch.real], atol=1e-3)


@settings(max_examples=20)
@given(st.integers(1, 400))
def test_a_long_sketch_is_thinned_and_never_cut_short(count):
    batch = sequences_of([Sketch([np.stack([np.arange(count), np.zeros(count)], 1)])])
    kept = batch.points[0, batch.real[0], 0]
    assert (len(kept), kept[0], kept[-1]) == (min(count, 100), 0, count - 1)
    assert set(kept.diff().tolist()) <= {max((count - 1) // 99, 1), (count - 1) // 99 + 1}


@pytest.mark.parametrize("shuffle", ["strokes", "directions"])
def test_out_of_training_each_sketch_is_shuffled_its_own_way(shuffle):
    items = [Sketch([np.array([[s, n / 50], [s + 0.5, n / 50]]) for s in range(5)]) for n in range(20)]
    batch = sequences_of(items, shuffle=shuffle)
    assert len({tuple(row) for row in batch.points[:, :10, 0].tolist()}) > 10
    assert torch.equal(sequences_of(items[3:4], shuffle=shuffle).points[0], batch.points[3])
    assert not torch.equal(sequences_of(items, torch.arange(20), shuffle=shuffle).points, batch.points)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"name": "torchvision/densnet201"}, "Did you mean 'torchvision/densenet201'"),
        ({"name": "torchvision/fasterrcnn_resnet50_fpn"}, "has no classifier"),
        ({"name": "timm/resnet50.a1_in1k"}, "has no classifier"),
        ({"name": "timm/vit_tiny_patch16_224"}, "cannot take pictures of model.resolution=96"),
        ({"name": "keras/vgg"}, "there is no network"),
        ({"name": "sdgraph", "shuffle": "strokes"}, "shuffle is a key of the vector baselines"),
    ],
    ids=str,
)
def test_a_network_that_cannot_be_built_is_refused(model, message):
    with pytest.raises(UserError, match=message):
        cnn.check(config.check(ClassifierSettings, model, "model"))


def test_a_model_stored_without_the_baselines_keys_loads(tmp_path):
    task = helpers.task_of("classify")
    older = {k: v for k, v in task.card.settings.items() if k not in ("width", "layers", "sequence_length", "shuffle")}
    task.card = task.card.model_copy(update={"settings": older})
    loaded, items = trained.load(helpers.stored(task, tmp_path)), helpers.sketches(2)
    assert np.allclose(
        loaded.embed(items), Classifier(task.card, task.settings, task.model.eval()).embed(items), atol=0.1
    )


@pytest.mark.full
@pytest.mark.parametrize("name", BASELINES)
def test_each_learns_three_shapes_at_its_own_rate(name):
    task = helpers.task_of("classify", name=name, lively=False, **LIGHT)
    optimizer = torch.optim.AdamW(task.model.parameters(), task.settings.pace().lr)
    for step in range(40):
        optimizer.zero_grad()
        for batch in helpers.passes_of(task, helpers.sketches(12, step), first_key=12 * step):
            (task.losses(task.model, *batch[1:]).sum() / 12).backward()
        torch.nn.utils.clip_grad_norm_(task.model.parameters(), 1)
        optimizer.step()
    unseen = helpers.passes_of(task, helpers.sketches(30, 99), training=False)
    assert task.scores(sum(task.measures(task.model.eval(), *batch) for batch in unseen))["top1"] > 0.7
