"""`sketchdist shard`, `sketchdist inspect` and `sketchdist.read`, as users call them."""

import json
import os

import helpers
import pytest
from helpers import command

import sketchdist
from sketchdist import storage
from sketchdist.cli import main
from sketchdist.commands import queries
from sketchdist.formats import streams
from sketchdist.shards.dataset import Dataset


def inspect(*paths):
    return json.loads(command("inspect", *paths, "--json").stdout)


def test_shard_inspect_and_read(source, lines, out):
    folder = source({"a.ndjson": lines("cat", 40) + '{"drawing": []}\n', "b.ndjson": lines("dog", 9), "README.md": "#"})
    expected = {"sketches": 49, "strokes": 49, "classes": {"cat": 40, "dog": 9}, "skipped": {"empty": 1}}
    assert inspect(folder).items() >= (expected | {"points": 196, "ignored": ["README.md"]}).items()
    done = command("shard", folder, "--out", out, "preprocess.spacing=null", "data.test_share=0")
    assert "skipped: 1 empty (a.ndjson:41)" in done.stdout and done.stderr.count("README.md") == 1
    assert inspect(out).items() >= (expected | {"points": 196, "verified": True}).items()
    assert "already built" in command("shard", folder, "--out", out, "preprocess.spacing=null", "test_share=0").stdout
    with pytest.warns(UserWarning, match="1 empty"):
        raw = {sketch.id: sketch.label for sketch in sketchdist.read(folder)}
    assert {sketch.id: sketch.label for sketch in sketchdist.read(out)} == raw
    next(out.glob("train*.tar")).write_bytes(b"")
    assert "train-000000.tar is damaged" in command("inspect", out, code=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["inspect", ""], "source"),
        (["inspect", "nowhere"], "does not exist"),
        (["inspect", "gs://bucket/x"], "not supported"),
        (["shard", "seed=1", "--out", "out"], "source"),
        (["shard", "source", "--out", "source"], "not empty"),
        (["shard", "source", "--out", "source/cat.ndjson"], "not empty"),
        (["shard", "source", "--out", "source/cat.ndjson/out"], "cat.ndjson"),
        (["shard", "source", "--out", "out", "per_clas=3"], "Did you mean 'per_class'"),
        (["shard", "source", "--out", "out", "valid_share=0.6", "test_share=0.6"], "more than 1"),
        (["shard", "source", "--out", "out", "classes=caat"], "Did you mean 'cat'"),
    ],
)
def test_mistakes(pets, tmp_path, words, message):
    done = command(*words, cwd=tmp_path, code=2)
    assert message in done.stderr and not done.stdout


def test_names_cannot_command_the_terminal(source, lines):
    text = command("inspect", source({"a.ndjson": lines("\x1b[2Jcat", 2, recognized=False)})).stdout
    assert "\x1b" not in text and "[2Jcat (2)" in text and "noted: 2 unrecognized\n" in text


def test_s3_from_end_to_end_without_showing_credentials(source, lines, s3, contents, tmp_path, monkeypatch):
    secrets = [os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], "wrong-secret"]
    source({"train/a b+c.ndjson": lines("cat", 40), "test/d.ndjson": lines("cat", 5, 1)}, f"{s3}/raw")
    runs = [command("shard", f"{s3}/raw/*/*.ndjson", "--out", f"{s3}/out/", "valid_share=0")]
    assert inspect(f"{s3}/out")["splits"] == {"train": 40, "valid": 0, "test": 5}
    stored = contents(s3) | contents(tmp_path)
    runs.append(command("inspect", "s3://me:wrong-secret@bucket/x", code=2))
    runs.append(command("inspect", "s3://no-such-bucket/x", code=2))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    runs.append(command("inspect", f"{s3}/out", code=2))
    assert "403" in runs[-1].stderr
    everything = "".join(run.stdout + run.stderr for run in runs).encode() + b"".join(stored.values())
    assert not any(secret.encode() in everything for secret in secrets)


def test_quickdraw_on_ray_fetches_only_what_its_limit_needs(mirror, lines, out, tmp_path):
    files = {name: lines(name, 20_000).encode() for name in ("The Eiffel Tower", "t-shirt")}
    mirror.content = files.get
    words = ["shard", "quickdraw:the_eiffel_tower,T-Shirt", "per_class={train: 600, valid: 0, test: 20}", "--out"]
    assert "started a private local cluster" in command(*words, out).stderr
    dataset = Dataset(str(out))
    assert dataset.classes == ("t-shirt", "The Eiffel Tower")
    assert dataset.manifest.counts == {"train": [600, 600], "valid": [0, 0], "test": [20, 20]}
    assert 0 < mirror.sent < sum(map(len, files.values())) / 5
    mirror.sent = 0
    command("shard", "quickdraw:t-shirt", "per_class=100", "--out", tmp_path / "fewer")
    assert mirror.sent == 0


def test_many_small_files_are_answered_as_each_is_alone_on_disk_and_on_s3(s3, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(queries, "BATCH", 3)
    monkeypatch.setattr(streams, "AHEAD", 4)
    model, drawings = str(helpers.ROOT / "tests" / "stored" / "v1" / "run"), helpers.sketches(7)
    for folder in (tmp_path, s3):
        for number, sketch in enumerate(drawings):
            storage.write(f"{folder}/{number}.svg", sketch.to_svg())

    def answers(*sources):
        for source in sources:
            assert main(["classify", model, str(source), "--json"]) == 0
        rows = map(json.loads, capsys.readouterr().out.splitlines())
        return {row["file"]: row["scores"]["face"] for row in rows}

    alone = answers(*tmp_path.glob("*.svg"))
    assert len(set(alone.values())) == 7
    assert answers(tmp_path) == answers(s3) == pytest.approx(alone, abs=1e-4)
    (tmp_path / "8.bin").write_bytes(b"cut")
    assert main(["classify", model, str(tmp_path)]) == 2
    assert len(capsys.readouterr().out.splitlines()) == 7
