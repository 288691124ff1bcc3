"""A newcomer's slips get a message that names the way on, and a score from few sketches says so."""

import helpers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sketchdist
from sketchdist import storage
from sketchdist.cli import main
from sketchdist.scoring import cautions
from sketchdist.shards import inputs
from sketchdist.shards.settings import Data
from sketchdist.sketch import render

V1 = helpers.ROOT / "tests" / "stored" / "v1"
CLS = helpers.ROOT / "jobs" / "train_cls.yaml"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, sketch in enumerate(helpers.sketches(6, classes=("ring", "cross"))):
        storage.write(f"my sketches/{['face', 'fish'][number % 2]}/{number}.svg", sketch.to_svg())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "jobs/train_cls.yaml"], "`sketchdist init` writes"),
        (["run", "data.source=a/", CLS], "job file comes before"),
        (["run", CLS, "output=s3:/bucket/run"], "one slash"),
        (["run", CLS, "data.source=my sketches/face", "--dry-run"], "Put each class in a sub-folder"),
        (["inspect", "my", "sketches/"], "needs quotes"),
        (["inspect", "a/,b/"], "in brackets: [a/,b/]"),
        (["shard", "my sketches", "classes=face,fish", "--out", "data"], "in brackets: [face,fish]"),
        (["classify", "my sketches/face/0.svg", V1 / "run"], "The model comes first"),
    ],
)
def test_a_slip(folder, capsys, words, message):
    assert main(list(map(str, words))) == 2
    assert message in capsys.readouterr().err


def test_a_sweep_is_not_taken_for_an_unfinished_run():
    with pytest.raises(sketchdist.UserError, match="is a sweep"):
        sketchdist.load(V1 / "sweep")


def test_a_setting_with_dashes_and_the_version(capsys):
    for words in (["run", str(CLS), "--data.source=a"], ["--version"]):
        with pytest.raises(SystemExit):
            main(words)
    said = capsys.readouterr()
    assert "A setting has no dashes" in said.err and said.out == f"sketchdist {sketchdist.__version__}\n"


def test_a_missing_bucket_is_to_be_created(s3):
    with pytest.raises(OSError, match="Create the bucket nowhere"):
        storage.walk("s3://nowhere/data")


def test_scores_from_few_sketches_say_so(folder, capsys):
    assert main(["evaluate", str(V1 / "run"), "--data", "my sketches"]) == 0
    assert main(["fid", str(V1 / "generator"), "my sketches", "--features", str(V1 / "run")]) == 0
    said = capsys.readouterr().out
    assert "With only 6 sketches scored" in said and "top1 by class" in said and "6 a side is too few" in said


def test_other_classes_than_a_model_learnt_are_scored_whole(folder, capsys):
    task = helpers.task_of("classify", classes=("face", "fish"))
    found = inputs.find(Data(source="my sketches", classes="face"))
    task.card.recipe, task.card.fingerprint = found.data.recipe(), found.fingerprint()
    assert main(["evaluate", helpers.stored(task, "model"), "--data", "my sketches", "classes=[fish]"]) == 0
    assert "sketches: 3" in capsys.readouterr().out


def test_a_model_of_pairs_is_scored_on_files_without_photos(folder, capsys):
    task = helpers.task_of("classify", classes=("face", "fish"))
    task.card.recipe |= {"pairs": True, "unseen": ["fish"]}
    assert main(["evaluate", helpers.stored(task, "model"), "--data", "my sketches"]) == 0
    assert "sketches: 6" in capsys.readouterr().out


@given(st.integers(1, 800), st.floats(0, 1))
def test_only_uncertain_scores_have_notes(count, share):
    scores = {"top1": round(share * count) / count, "sketches": count, "per_class": {"a": {}}}
    low, high = cautions.interval(scores["top1"], count)
    assert low - 1e-9 <= scores["top1"] <= high + 1e-9
    assert ("notes" in cautions.with_notes(scores, ["a"])) == (count < 400)
    assert count < 400 or high - low < 0.1
    assert "such as 'b'" in cautions.with_notes(scores, ["a", "b"])["notes"][-1]


def test_a_sheet_letters_a_name_that_its_font_lacks():
    def sheet(label):
        return np.asarray(render.sheet([sketchdist.Sketch([[(0, 0), (1, 1)]], label)]))

    assert (sheet("Äpfel") == sheet("Apfel")).all() and (sheet("太陽") == sheet("row 1")).all()
