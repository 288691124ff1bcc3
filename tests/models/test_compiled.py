"""The tuned path computes what the plain one does."""

import helpers
import pairs
import pytest
import timm
import torch
import torch.distributed as dist

from sketchdist.ops import tuned
from sketchdist.training.gradients import FlatGroup, Gradients
from sketchdist.training.tuning import Tuning

DEVICE = helpers.DEVICE
SMALL = {"sparse_widths": [32, 32], "dense_widths": [32, 32], "sparse_layers": [0, 1], "dense_layers": [0, 1]}
SMALL |= {"stroke_strides": [1, 2], "point_strides": [2, 2]}
NETWORKS = {
    "generator": ("generate", SMALL),
    "classifier": ("classify", SMALL),
    "paper generator": (
        "generate",
        SMALL | {"attention": "vector", "stroke_sampling": True, "layout": "padded", "process": "ddpm"},
    ),
    "resnet": ("classify", {"name": "resnet18", "resolution": 48}),
}


def loss_and_gradients(task, batch, compile, bf16):
    def loss(weights, *rest):
        with tuned.autocast(DEVICE, bf16):
            return (weights * task.losses(task.model, *rest)).sum()

    value = compile(loss)(*(tensor.to(DEVICE) for tensor in batch))
    gradients = torch.autograd.grad(value, list(task.model.parameters()), materialize_grads=True)
    return value.item(), torch.cat([gradient.flatten() for gradient in gradients])


@pytest.mark.parametrize("network", NETWORKS)
def test_a_padded_pass_is_one_graph_and_equals_an_exact_one(network):
    task = helpers.task_of(NETWORKS[network][0], **NETWORKS[network][1])
    task.model.to(DEVICE).train(network != "resnet")  # whose batch statistics would count the empty places
    items = helpers.sketches(6)
    (exact,), (padded,) = helpers.passes_of(task, items), helpers.passes_of(task, items, 8, fixed=True)
    loss, gradient = loss_and_gradients(task, exact, lambda f: f, False)
    torch.compiler.reset()
    traced = loss_and_gradients(task, padded, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True), False)
    assert traced[0] == pytest.approx(loss, rel=1e-3)
    assert (traced[1] - gradient).norm() < 0.02 * gradient.norm()


@pytest.mark.skipif(not tuned.abilities(DEVICE).compiler, reason="compiling needs g++")
@pytest.mark.parametrize(
    "network", ["generator", "classifier", pytest.param("paper generator", marks=pytest.mark.full)]
)
def test_compiled_bf16_gradients_are_finite_and_near_fp32(network):
    task = helpers.task_of(NETWORKS[network][0], **NETWORKS[network][1])
    task.model.to(DEVICE)
    (batch,) = helpers.passes_of(task, helpers.sketches(5) + helpers.awkward()[:3], 10, fixed=True)
    loss, gradient = loss_and_gradients(task, batch, lambda f: f, False)
    torch.compiler.reset()
    fast_loss, fast_gradient = loss_and_gradients(task, batch, tuned.compiled, True)
    assert fast_gradient.isfinite().all()
    assert fast_loss == pytest.approx(loss, rel=0.05)
    assert torch.cosine_similarity(fast_gradient, gradient, 0) > 0.9


@pytest.mark.full
@pytest.mark.skipif(not tuned.abilities(DEVICE).compiler, reason="compiling needs g++")
def test_a_compiled_joint_loss_over_two_passes_is_near_fp32(tmp_path, monkeypatch):
    monkeypatch.setattr(dist, "get_world_size", lambda: 1)
    monkeypatch.setattr(dist, "get_rank", lambda: 0)
    monkeypatch.setattr(dist, "all_reduce", lambda tensor, op: None)
    monkeypatch.setattr(dist, "all_gather", lambda every, one: every[0].copy_(one))
    arguments = {"embed_dim": 16, "num_heads": 2, "depth": 1, "img_size": 32, "patch_size": 8}
    encoder = timm.create_model("vit_base_patch16_224", **arguments)
    timm.models.save_for_hf(encoder, tmp_path / "vit", model_args=arguments, safe_serialization=True)
    dataset = pairs.dataset_of(pairs.write_pairs(tmp_path / "source"), tmp_path / "dataset", valid_share=0)
    task = pairs.task_on(dataset, photo_encoder=str(tmp_path / "vit"), resolution=32, photo_tuning=1)
    passes = task.passes(*pairs.step_of(task, dataset, 7), 4, fixed=True, training=True)
    task.model.to(DEVICE)
    group = FlatGroup({name: weight for name, weight in task.model.named_parameters() if weight.requires_grad})
    loss, gradient = Gradients(task, [group], Tuning(2, 4, False, False, False), DEVICE)(passes)
    torch.compiler.reset()
    fast_loss, fast = Gradients(task, [group], Tuning(2, 4, True, True, DEVICE.type == "cuda"), DEVICE)(passes)
    assert fast_loss.item() == pytest.approx(loss.item(), rel=0.02) and (fast - gradient).norm() < 0.1 * gradient.norm()
