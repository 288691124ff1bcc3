"""The loss, the batches, and their gradient over passes and workers."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
import torch.distributed as dist
from hypothesis import given, settings
from hypothesis import strategies as st
from pairs import dataset_of, settings_of, step_of, task_on, write_pairs
from PIL import Image, ImageDraw

from sketchdist.models.layouts import Packed
from sketchdist.models.raster import rasterise
from sketchdist.models.retrieval import framing, loss, together
from sketchdist.models.table import BASELINES
from sketchdist.shards.photos import Table
from sketchdist.sketch.types import Sketch, Sketches
from sketchdist.training.gradients import FlatGroup, Gradients
from sketchdist.training.tuning import Tuning

CPU = torch.device("cpu")
E = math.e


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, math.log(E + 2) - 1),  # its second copy is no negative
        ({"negatives": "same_class"}, math.log(E + 1) - 1),
        ({"match": "category"}, math.log(2 * E + 2) - 2 / 3),  # three positives, at cosines 1, 0 and 1
    ],
)
def test_equation_3_for_each_settings_positives_and_negatives(keys, expected):
    vectors = torch.eye(3)[[0, 1, 2, 0, 0]]
    numbers, labels = torch.tensor([0, 1, 2, 0, -1]), torch.tensor([0, 0, 1, 0, 0])
    found = loss.losses(vectors, vectors, numbers, labels, settings_of(temperature=1, symmetric=False, **keys))
    assert (found[0], found[4]) == (pytest.approx(expected), 0)


def test_equation_4_adds_the_squared_error():
    sketches, photos, numbers = torch.eye(4)[:2], torch.eye(4)[[0, 2]], torch.arange(2)
    plain, related = (loss.losses(sketches, photos, numbers, numbers, settings_of(relation_weight=w)) for w in (0, 3))
    assert (related - plain).tolist() == pytest.approx([0, 3 * (0 + 4 + 4 + 0) / 4])  # with each scaled by 2


@settings(max_examples=10)
@given(st.integers(3, 40), st.integers(0, 50), st.integers(2, 3))
def test_a_batch_is_the_same_however_it_is_shared(doodles, untrained, size, step, workers):
    whole, keys = step_of(untrained, doodles, size, step)
    parts = [step_of(untrained, doodles, size, step, rank, workers) for rank in range(workers)]
    assert [id for part, _ in parts for id in part.ids] == list(whole.ids)
    assert [key for _, part in parts for key in part] == list(keys)


def test_an_epoch_has_each_photo_once_and_the_next_has_its_other_sketch(doodles, untrained):
    table = Table.of(doodles)
    count = len(table.within("train"))
    both, _ = step_of(untrained, doodles, 2 * count)
    assert sorted(both.photos[:count]) == sorted(both.photos[count:]) == list(table.within("train"))
    assert len(set(both.ids)) == doodles.manifest.size("train")
    assert np.count_nonzero(np.diff(both.labels[:count])) > 2
    grouped, _ = step_of(task_on(doodles, negatives="same_class"), doodles, count)
    assert np.count_nonzero(np.diff(grouped.labels)) == 2


def test_categories_are_matched_with_any_training_photo_of_the_class(tmp_path):
    source = write_pairs(tmp_path / "source", ("fish", "star"), photos=4, sketches=0)
    dataset = dataset_of(write_pairs(source, ("fish", "star"), photos=1), tmp_path / "out", test_share=0.3)
    table, (batch, _) = Table.of(dataset), step_of(task_on(dataset, match="category"), dataset, 100)
    assert (table.labels[batch.photos] == batch.labels).all()
    assert set(batch.photos) == {n for n in table.within("train") if table.labels[n] in batch.labels}
    assert not table.drawn[batch.photos].all()


def plain_gradient(task, batch, compile=lambda function: function):
    total = compile(lambda weights, *rest: (weights * task.losses(task.model, *rest)).sum())(*batch)
    group = group_of(task)
    return total.item(), group.join(torch.autograd.grad(total, [*group.parameters.values()], materialize_grads=True))


def group_of(task):
    return FlatGroup({name: weight for name, weight in task.model.named_parameters() if weight.requires_grad})


class Workers:
    """Real gloo groups, one for each thread, in place of the process's one."""

    def __init__(self, count, monkeypatch):
        self.count, self.store, self.own = count, dist.HashStore(), threading.local()
        monkeypatch.setattr(dist, "get_world_size", lambda: count)
        monkeypatch.setattr(dist, "get_rank", lambda: self.own.group.rank())
        monkeypatch.setattr(dist, "all_reduce", lambda tensor, op: self.own.group.allreduce(tensor, op).wait())
        monkeypatch.setattr(dist, "all_gather", lambda every, one: self.own.group.allgather([every], [one]).wait())

    def each(self, function):
        def work(rank):
            self.own.group = dist.ProcessGroupGloo(self.store, rank, self.count)
            return function(rank)

        with ThreadPoolExecutor(self.count) as threads:
            return list(threads.map(work, range(self.count)))


@pytest.mark.parametrize(
    ("workers", "micro_batch", "keys"),
    [
        (2, 4, {}),
        (2, 3, {"match": "category"}),  # one worker takes a single pass, and the other two
        (1, 2, {"name": "sdgraph", "negatives": "same_class", "relation_weight": 1, "dropout": 0.2}),
    ],
)
def test_workers_and_passes_give_the_loss_and_gradient_of_one(doodles, monkeypatch, workers, micro_batch, keys):
    task = task_on(doodles, **keys)
    (whole,) = task.passes(*step_of(task, doodles, 7), 7, fixed=False, training=True)
    expected_loss, expected = plain_gradient(task, whole)

    def gradient(rank):
        passes = task.passes(*step_of(task, doodles, 7, 0, rank, workers), micro_batch, fixed=True, training=True)
        return Gradients(task, [group_of(task)], Tuning(1, micro_batch, False, False, False), CPU)(passes)

    found_loss, found = map(sum, zip(*Workers(workers, monkeypatch).each(gradient), strict=True))
    assert found_loss.item() == pytest.approx(expected_loss, rel=1e-4)
    assert (found - expected).norm() < 2e-3 * expected.norm()


def test_a_padded_pass_is_one_graph_and_equals_an_exact_one(doodles, tmp_path):
    arguments = {"embed_dim": 16, "num_heads": 2, "depth": 2, "img_size": 32, "patch_size": 8}
    network = timm.create_model("vit_base_patch16_224", **arguments)
    timm.models.save_for_hf(network, tmp_path, model_args=arguments, safe_serialization=True)
    untrained = task_on(doodles, photo_encoder=str(tmp_path), resolution=32, photo_tuning=1)
    batch = step_of(untrained, doodles, 3)
    (exact,), (padded,) = (untrained.passes(*batch, 4, fixed=fixed, training=True) for fixed in (False, True))
    expected_loss, expected = plain_gradient(untrained, exact)
    found_loss, found = plain_gradient(
        untrained, padded, lambda f: torch.compile(f, backend="aot_eager", fullgraph=True)
    )
    assert found_loss == pytest.approx(expected_loss, rel=1e-4)
    assert (found - expected).norm() < 2e-3 * expected.norm()


def test_a_sketch_and_its_photo_stay_aligned_through_framing_and_warps():
    corners, settings = np.array([[30.0, 20], [90, 20], [30, 170], [30, 20]]), settings_of()
    photo = Image.new("RGB", (300, 200), "#cde")
    ImageDraw.Draw(photo).line(corners.ravel().tolist(), "black", 2)
    pixels = torch.tensor(framing.frame_photo(photo, settings)).permute(2, 0, 1)[None] / 255
    sketch = framing.frame_sketches(Sketches.of([Sketch([corners * 7 - 100])]), settings)
    layout = Packed(torch.tensor(sketch.stroke_offsets), torch.tensor(sketch.sketch_offsets), 4)
    mirrored = set()
    for key in range(6):
        points, picture = together.warp(torch.tensor(sketch.points), layout, pixels, torch.tensor([key]), True)
        ink, dark = rasterise(points, layout, 64).flatten(), (0.8 - picture[0, 0]).flatten()
        assert torch.cosine_similarity(ink, dark, 0) > 0.8
        mirrored.add(bool(points[1, 0] < points[0, 0]))
    assert mirrored == {False, True}


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (300, 200)])
def test_a_blank_photo_is_framed_as_one(size):
    assert (framing.frame_photo(Image.new("RGB", size, "#777"), settings_of()) == 0x77).all()


@pytest.mark.parametrize("name", ["resnet18", *BASELINES])
def test_any_classifier_network_can_be_the_sketch_encoder(doodles, name):
    task = task_on(doodles, name=name)
    (batch,) = task.passes(*step_of(task, doodles, 3), 3, fixed=False, training=True)
    task.losses(task.model, *batch[1:]).sum().backward()
    first = next(task.model.sketch_encoder.parameters())
    assert first.grad.isfinite().all() and first.grad.any()
