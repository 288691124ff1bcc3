"""What version 1 of each format looked like when it was released, from the built-in doodles. Never make these anew."""

import itertools
import json
import shutil

import answers
import helpers
import numpy as np
import pytest

import sketchdist
from sketchdist.commands.fid import Scored
from sketchdist.commands.inspect import inspect
from sketchdist.commands.run_folder import Run
from sketchdist.monitoring import history
from sketchdist.shards.dataset import Dataset
from sketchdist.shards.manifest import Manifest
from sketchdist.sweeps.record import Sweep
from sketchdist.tasks.card import Card
from sketchdist.training.checkpoints import Checkpoint

V1 = helpers.ROOT / "tests" / "stored" / "v1"
ANSWERS = json.loads((V1 / "answers.json").read_text())


def test_a_dataset_verifies_and_its_models_answer_as_they_did():
    assert inspect([str(V1 / "dataset")])["classes"] == {"face": 24, "fish": 24}
    sketches = itertools.islice(sketchdist.read(V1 / "dataset"), 2)
    expected = json.loads((V1 / "expected.json").read_text())
    np.testing.assert_allclose(
        sketchdist.load(V1 / "run", "cpu").embed(sketches)[:, :4], expected["features"], atol=1e-4
    )
    (drawn,) = sketchdist.load(V1 / "generator", "cpu").sample()
    np.testing.assert_allclose(drawn.strokes[0][0], expected["first_point"], atol=0.5)


def test_a_run_is_still_the_same_run(tmp_path):
    run = shutil.copytree(V1 / "run", tmp_path / "run")
    assert "starts at step 3" in helpers.command("run", run / "job.yaml", "--dry-run", cwd=tmp_path).stdout


@pytest.mark.full
def test_a_checkpoint_goes_on_as_it_did(tmp_path):
    run = shutil.copytree(V1 / "run", tmp_path / "run")
    assert "Resuming from step 3" in helpers.command("run", run / "job.yaml", "cluster.device=cpu", cwd=tmp_path).stdout
    assert helpers.losses(run) == pytest.approx(helpers.losses(V1 / "run"), abs=1e-4)


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_the_other_tasks_models_answer_as_they_did(name):
    assert answers.of_model(V1 / name, V1 / "dataset") == pytest.approx(ANSWERS["models"][name], abs=2e-3)


def test_no_network_has_renamed_or_reshaped_a_weight():
    assert {name: answers.of_network(name) for name in ANSWERS["networks"]} == ANSWERS["networks"]


def test_a_dataset_of_pairs_verifies_and_gives_its_photos():
    stored = inspect([str(V1 / "pairs")])
    assert sketchdist.load(V1 / "retrieval", "cpu").score(Dataset(stored["path"]), "train")["gallery"] == 3


def test_a_sweep_is_still_finished(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "v1"))
    assert sketchdist.run("sweep.yaml")["scores"]["Strokes alone"]["top1"] == 0.875
    assert "This sweep is finished" in capsys.readouterr().out
    assert [start.workers for start in history.starts(str(next(V1.glob("sweep/trials/*/*"))))] == [1]


def test_every_format_has_a_fixture_of_its_version():
    kept = {
        (record["format"], record["version"]) for record in map(_read, V1.parent.rglob("*.json")) if "format" in record
    }
    formats = (Manifest, Card, Checkpoint, Run, history.Starts, Sweep, Scored)
    assert kept >= {(kind.FORMAT, kind.VERSION) for kind in formats}
    assert Scored.load(str(V1 / "scores")).scores["count"] == 8


def _read(path):
    return json.loads(path.read_text())
