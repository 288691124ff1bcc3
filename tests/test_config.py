"""Job files as people write and save them."""

import os

import helpers
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sketchdist import config
from sketchdist.errors import UserError

JOB = "task: generate\noutput: runs/a\ndata:\n  source: cats\ntrain:\n  minutes: 3\n  lr: 1e-4\n"


def parse(text=JOB, *overrides):
    return config.parse(text if isinstance(text, bytes) else text.encode(), "job.yaml", overrides)


@pytest.mark.parametrize("path", sorted((helpers.ROOT / "jobs").rglob("*.yaml")), ids=lambda path: path.name)
def test_each_job_is_executable_and_survives_being_stored(path):
    assert os.access(path, os.X_OK) and path.read_text().startswith("#!/usr/bin/env -S sketchdist run\n")
    job = parse(path.read_bytes())
    assert parse(config.dump(job)).model_dump() == job.model_dump()


@pytest.mark.parametrize(
    "text",
    [
        JOB.encode("utf-8-sig"),
        JOB.encode("utf-16"),
        JOB.replace("\n", "\r\n"),
        JOB.replace("\n", "  \n\n"),
        "---\n" + JOB + "model:\ncluster:\n...\n",
        JOB.replace("data:\n  source", "data.source"),
        JOB.replace("1e-4", "'0.0001'"),
    ],
)
def test_saving_a_file_another_way_changes_nothing(text):
    assert parse(text).model_dump() == parse().model_dump()


def test_values_take_their_settings_type():
    job = parse(
        JOB.replace("cats", "cats\n  classes: [no, 007, 1e3, 12:30]"),
        "train.steps=1e3",
        "train.compile=no",
        "train.seed=010",
    )
    assert (job.train.lr, job.train.steps, job.train.compile, job.train.seed) == (1e-4, 1000, False, 10)
    assert job.data.classes == ["no", "007", "1e3", "12:30"]


@given(
    st.text(st.characters(exclude_categories=["Cs"]), min_size=1).filter(
        lambda t: t == t.strip() and t[0] not in "[{\"'~n"
    )
)
def test_any_path_is_itself_in_an_override_and_when_stored(path):
    job = parse(JOB, f"data.source={path}")
    assert job.data.source == parse(config.dump(job)).data.source == [path]


def test_a_length_on_the_command_line_replaces_the_files():
    assert parse(JOB, "train.steps=5").train.minutes is None
    both = parse(JOB, "train.steps=5", "train.minutes=9").train
    assert (both.steps, both.minutes) == (5, 9)


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        (JOB, "train.stpes=5", "train.stpes: there is no such key. Did you mean 'train.steps'"),
        (JOB, "steps=5", "Did you mean 'train.steps'"),
        (JOB, "model.size=huge", "model.size: should be 'tiny'"),
        (JOB, "model.name=resnet18", "there is no network 'resnet18'"),
        (JOB, "model.fusion=false", "model.fusion: there is no such key"),
        (JOB, "train.lr=nan", "train.lr: should be a finite number"),
        (JOB, "train.steps=2.5", "train.steps: should be a valid integer"),
        (JOB, "train.zero_stage=3", "train.zero_stage: should be less than or equal to 2"),
        (JOB, "train.minutes=null", "needs `steps` or `minutes`"),
        (JOB, "train.steps", "not of the form key=value"),
        (JOB, "train=5", "train: should be a section"),
        (JOB, "task=generat", "Did you mean 'generate'"),
        (JOB + "output: b\n", "train.seed=1", "line 8 is not valid YAML: the key 'output' is given twice"),
        (JOB + "train.lr: 1\n", "train.seed=1", "train.lr is given twice"),
        (JOB.replace("  lr", "\tlr"), "train.seed=1", "line 7"),
        ("", "train.seed=1", "is not a job file"),
        (b"\x89PNG\x00\xff", "train.seed=1", "is not text"),
        ("a: " + "[" * 5000, "train.seed=1", "nested more than 20"),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(18)),
            "a=1",
            "aliases",
        ),
    ],
    ids=range(19),
)
def test_a_mistake_is_named(text, override, message):
    with pytest.raises(UserError) as caught:
        parse(text, override)
    assert message in str(caught.value)


def test_a_dry_run_checks_keys_and_sources_and_writes_nothing(tmp_path):
    job = helpers.ROOT / "jobs" / "train_gen.yaml"
    assert "are good" in helpers.command("run", job, "--dry-run", "train.steps=9", cwd=tmp_path).stdout
    assert (
        "does not exist" in helpers.command("run", job, "data.source=nowhere", "--dry-run", cwd=tmp_path, code=2).stderr
    )
    assert "no job file" in helpers.command("run", "train_gen.yaml", cwd=tmp_path, code=2).stderr
    assert list(tmp_path.iterdir()) == []
