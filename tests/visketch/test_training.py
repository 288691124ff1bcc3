"""What each stage learns from, and that its step can be compiled."""

import helpers
import numpy as np
import pytest
import torch

from sketchdist.errors import UserError
from sketchdist.models.layouts import Packed
from sketchdist.models.visketch.coarse import CoarseModel
from sketchdist.models.visketch.field import signed_distances
from sketchdist.ops import kernels, tuned
from sketchdist.sketch.types import Sketch
from sketchdist.tasks.classifier import Classifier
from sketchdist.tasks.table import TASKS
from sketchdist.tasks.visketch.perception import HubFeatures

SMALL = {"resolution": 64, "leaf": 16, "pen": 0.03}
SMALLEST = {"coarse_width": 16, "tokenizer_width": 16, "tokenizer_blocks": 1, "codes": 32, "decoder_layers": 1}
STAGES = ["visketch_coarse", "visketch_tokenizer", "visketch", "visketch_pretrain", "visketch_classify"]


def task_of(name, **settings):
    task = helpers.task_of(name, **SMALL | settings)
    if name == "visketch_tokenizer":
        task.start_from(task.card, CoarseModel(task.settings, 3).state_dict())
        task.begin_step(10**6, 0.5)
    return task


def gradient(value, module):
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    return torch.cat([g.flatten() for g in torch.autograd.grad(value, trained, None, True, materialize_grads=True)])


def loss_and_gradient(task, batch, compile=lambda function: function, bf16=False):
    def loss(weights, *rest):
        with tuned.autocast(weights.device, bf16):
            return (weights * task.losses(task.model, *rest)).sum()

    value = compile(loss)(*batch)
    parameters = [parameter for parameter in task.model.parameters() if parameter.requires_grad]
    return value.item(), torch.cat([g.flatten() for g in torch.autograd.grad(value, parameters)])


@pytest.mark.parametrize("name", STAGES)
def test_a_sketchs_loss_ignores_its_batch_and_the_padding(name):
    task = task_of(name, **{"drop_path": 0.3} if "classify" in name else {})
    items = helpers.sketches(3) + helpers.awkward()
    together = sum(loss_and_gradient(task, batch)[1] for batch in helpers.passes_of(task, items, 9, fixed=True))
    alone = sum(loss_and_gradient(task, batch)[1] for batch in helpers.passes_of(task, items, 1))
    assert together.isfinite().all() and (together - alone).norm() < 1e-3 * alone.norm()


@pytest.mark.full
@pytest.mark.skipif(not kernels.has_compiler(), reason="compiling needs g++")
@pytest.mark.parametrize("name", STAGES)
def test_a_step_compiles_as_one_graph_in_bf16(name):
    keys = SMALLEST | {"drop_path": 0.3}
    task = task_of(name, **{key: keys[key] for key in keys.keys() & TASKS[name].settings.model_fields})
    (batch,) = helpers.passes_of(task, helpers.sketches(3), 4, fixed=True)
    loss, plain = loss_and_gradient(task, batch)
    torch.compiler.reset()
    fast_loss, fast = loss_and_gradient(task, batch, lambda f: torch.compile(f, dynamic=False, fullgraph=True), True)
    sizes = [parameter.numel() for parameter in task.model.parameters() if parameter.requires_grad]
    errors, norms = (torch.stack([part.norm() for part in whole.split(sizes)]) for whole in (fast - plain, plain))
    assert fast_loss == pytest.approx(loss, rel=0.02) and errors.norm() < 0.1 * norms.norm()
    assert (errors <= 0.4 * norms).all()  # bf16 may change a target token, and so one weight's gradient by a quarter


def test_each_of_the_five_terms_trains_only_its_own_network():
    task = task_of("visketch_tokenizer")
    (batch,) = helpers.passes_of(task, helpers.sketches(3))
    model, terms = task.model, task.terms(task.model, *batch[1:])
    reached = {
        name: tuple(bool(gradient(term.sum(), part).any()) for part in (model.tokenizer, model.discriminator))
        for name, term in terms.items()
    }
    own = dict.fromkeys(["reconstruction", "codebook", "generator", "perceptual"], (True, False))
    assert reached == own | {"discriminator": (False, True)}
    assert torch.allclose(task.losses(model, *batch[1:]), sum(terms.values()))
    task.begin_step(task.settings.adversarial_after - 1, 0.2)
    assert not task.terms(model, *batch[1:])["generator"].any()
    task.begin_step(5, 0.5)
    assert task.terms(model, *batch[1:])["generator"].all()


def test_the_tokenizers_scores_are_what_they_say(monkeypatch):
    task = task_of("visketch_tokenizer", codes=8)
    weights, *batch = helpers.passes_of(task, helpers.sketches(3), 4, fixed=True)[0]
    ink = float((task.fields(*batch)[:3] < 0).float().mean())
    monkeypatch.setattr(task.model.tokenizer, "tokens", lambda tiles: torch.tensor([0, 0, 3, 5]).expand(len(tiles), 4))
    monkeypatch.setattr(task.model.tokenizer, "tiles", lambda tokens: -torch.ones(len(tokens), 16, 16))
    scores = task.scores(task.measures(task.model, weights, *batch))
    expected = {"sketches": 3, "ink_iou": ink, "codebook_use": 3 / 8, "perplexity": 2**1.5}
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


def test_a_perceptual_network_that_is_not_there_is_named():
    with pytest.raises(UserError, match=r"model\.perceptual=timm/resnet19 could not be used"):
        HubFeatures("timm/resnet19", 32)


def test_the_refiners_tree_and_start_come_from_the_degraded_field_alone(monkeypatch):
    task, shown = task_of("visketch"), []
    (batch,) = helpers.passes_of(task, helpers.sketches(2))
    monkeypatch.setattr(task, "degraded", lambda model, fields, *_: torch.ones_like(fields))
    task.model.register_forward_pre_hook(lambda _, inputs: shown.append(inputs))
    task.losses(task.model, *batch[1:])
    seen, _, targets = shown[0]
    assert seen.tiles.min() == 1 and (seen.numbers[:, :-1] == task.model.tree.count + 1).all() and targets.min() < 0.3


def packed(*strokes):
    points = torch.tensor([point for stroke in strokes for point in stroke])
    bounds = torch.tensor([0, *np.cumsum([len(stroke) for stroke in strokes])])
    return points, Packed(bounds, torch.tensor([0, len(strokes)]), len(points))


def test_a_hole_cuts_the_strokes_at_its_edge():
    settings, box = task_of("visketch_pretrain").settings, torch.tensor([[15.5, 15.5, 47.5, 47.5]])  # -0.55 to 0.55
    whole = packed([(-1.0, 0.1), (1.0, 0.1)], [(0.2, 0.0), (0.2, -1.0), (0.9, -1.0)], [(0.0, 0.0)], [(0.8, 0.8)])
    parts = [(-1.0, 0.1), (-0.55, 0.1)], [(0.55, 0.1), (1.0, 0.1)], [(0.2, -0.55), (0.2, -1.0), (0.9, -1.0)]
    expected = signed_distances(*packed(*parts, [(0.8, 0.8)]), settings)
    assert torch.allclose(signed_distances(*whole, settings, box), expected, atol=1e-4)


def test_pretraining_shows_nothing_of_what_is_drawn_in_the_masked_leaf():
    model = task_of("visketch_pretrain").model
    grid = [[(-1.0, y), (1.0, y)] for y in (-0.8, -0.3, 0.3, 0.8)]
    for key in torch.arange(8)[:, None]:
        tiles, numbers, target = model.masked(*packed(*grid), key)
        row, column = divmod(int(numbers[0, 4]) - 5, 4)
        left, top = -1.1 + 0.55 * column, -1.1 + 0.55 * row
        more = model.masked(*packed(*grid, [(left + 0.01, top + 0.01), (left + 0.54, top + 0.5)]), key)
        assert torch.equal(more[0], tiles) and not torch.equal(more[2], target)


@pytest.mark.parametrize("name", ["visketch_pretrain", "visketch_classify"])
def test_the_classifier_never_sees_the_label(name):
    task, outputs = task_of(name), []
    task.model.register_forward_hook(lambda _, inputs, output: outputs.append(output))
    _, points, strokes, sketches, labels, keys = helpers.passes_of(task, helpers.sketches(3))[0]
    for shift in range(2):
        task.losses(task.model, points, strokes, sketches, (labels + shift) % 3, keys)
    assert torch.equal(*outputs) and not torch.equal(*outputs[0][:2])


def test_only_leaves_vote_and_a_given_label_changes_no_prediction():
    task = task_of("visketch_classify")
    classifier, flat = Classifier(task.card, task.settings, task.model.eval()), helpers.awkward()[2].strokes
    first, second = classifier.classify([Sketch(flat, "ring"), Sketch(flat, "cross")])
    assert first.scores == pytest.approx(second.scores)
    corner, votes = packed([(-0.9, -0.9)]), []
    task.model.encoder.register_forward_hook(lambda _, inputs, output: votes.append(output))
    features = task.model(*corner, torch.zeros(1))
    counted = torch.autograd.grad(features[0, 0], votes[0])[0].flatten(1).any(1)
    assert counted.nonzero().flatten().tolist() == [0, 1, 2, 4, 5, 8, 10]
