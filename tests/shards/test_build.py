"""Builds that are repeated, spread out, killed, or pointed at the wrong place."""

import os
import signal
import subprocess
import sys
from functools import partial

import pytest

import sketchdist
from sketchdist import storage
from sketchdist.commands import datasets
from sketchdist.errors import UserError
from sketchdist.runtime import private, sharding
from sketchdist.shards import build, inputs
from sketchdist.shards.settings import Data
from sketchdist.stored import Damaged

KILLED = """
import os, signal, sys
from sketchdist.shards import build, gather, inputs
from sketchdist.shards.settings import Data
build.PIECE_BYTES, gather.SHARD_BYTES = 1, 300_000
os.replace = lambda *paths, replace=os.replace: (
    os.kill(os.getpid(), signal.SIGKILL) if str(paths[1]).endswith(sys.argv[3]) else replace(*paths)
)
build.build(inputs.find(Data(source=sys.argv[1])), sys.argv[2])
"""


def interrupt(title, tasks):
    """Does all but the last task of the build."""
    if title == "Reading":
        return build.in_turn(title, tasks)
    build.in_turn(title, tasks[:-1])
    raise KeyboardInterrupt


@pytest.fixture
def unfinished(pets, make, many_parts):
    with pytest.raises(KeyboardInterrupt):
        make(pets, run=interrupt)


def test_the_same_bytes_in_any_order_and_on_s3(pets, make, contents, many_parts, tmp_path, s3, source):
    expected = contents(make(pets).uri)
    assert len(expected) > 5
    backwards = make(pets, tmp_path / "backwards", lambda title, tasks: build.in_turn(title, tasks[::-1])[::-1])
    assert contents(backwards.uri) == contents(make(pets, f"{s3}/a").uri) == expected
    from_s3 = contents(make(source(contents(pets), f"{s3}/source"), f"{s3}/b").uri)
    assert from_s3 | {"manifest.json": b""} == expected | {"manifest.json": b""}  # there, ETags make the fingerprint
    assert contents(make(pets, tmp_path / "seeded", seed=1).uri)["train-000000.tar"] != expected["train-000000.tar"]


@pytest.mark.parametrize("cpus", [1, 2])
def test_the_same_bytes_on_ray(pets, make, contents, many_parts, tmp_path, s3, source, cpus):
    import ray

    expected, out = contents(make(pets).uri), s3 if cpus == 2 else str(tmp_path / "ray")
    with private.private_ray():
        ray.init("local", num_cpus=cpus, include_dashboard=False, log_to_driver=False)
        try:
            assert contents(make(pets, out, partial(sharding.on_ray, out, [])).uri) == expected
            with pytest.raises(UserError, match=r"^cut\.ndjson:1 is cut short"):
                make(source({"cut.ndjson": '{"drawing": [['}), f"{out}/bad", partial(sharding.on_ray, out, []))
        finally:
            ray.shutdown()


@pytest.mark.parametrize("at", ["/1.json", "/train-000001.tar", pytest.param("/manifest.json", marks=pytest.mark.full)])
def test_a_killed_build_is_never_read_and_resumes(pets, make, contents, many_parts, out, tmp_path, monkeypatch, at):
    assert subprocess.run([sys.executable, "-c", KILLED, pets, out, at]).returncode == -signal.SIGKILL
    with pytest.raises(UserError, match="half-built"):
        list(sketchdist.read(out))
    expected, written = contents(make(pets, tmp_path / "unbroken").uri), []
    write = storage.write
    monkeypatch.setattr(storage, "write", lambda uri, *a, **k: written.append(uri) or write(uri, *a, **k))
    assert contents(make(pets).uri) == expected
    assert f"{out}/building/0.json" not in written
    assert (f"{out}/train-000000.tar" in written) == (at == "/1.json")


def test_a_shard_lost_before_the_build_resumes_is_written_again(unfinished, pets, make, out):
    (out / "train-000000.tar").unlink()
    make(pets).verify()


def test_a_damaged_work_file_is_named(unfinished, pets, make, out):
    (out / "building/0-2.run").write_bytes(b"")
    with pytest.raises(Damaged, match=r"0-2\.run"):
        make(pets)
    storage.remove_folder(str(out / "building"))
    make(pets).verify()


def test_an_unfinished_build_of_other_settings_leaves_no_trace(unfinished, pets, make, contents, tmp_path):
    assert contents(make(pets, per_class=5).uri) == contents(make(pets, tmp_path / "fresh", per_class=5).uri)


def test_shards_of_an_unfinished_build_are_not_sketch_files(unfinished, out, tmp_path):
    assert len(list(sketchdist.read(tmp_path))) == 3000
    with pytest.raises(UserError):
        list(sketchdist.read(out / "*.tar"))


@pytest.mark.parametrize("name", ["thesis.tex", "manifest.json", "building.json", "building/plan.txt"])
def test_a_folder_with_other_files_is_left_alone(pets, make, source, contents, out, name):
    before = contents(source({name: "{}", "building/mine.txt": "mine"}, str(out)))
    with pytest.raises(UserError, match="not empty"):
        make(pets)
    assert contents(out) == before


def test_a_dataset_is_reused_and_never_replaced(pets, make, source, lines, contents):
    before = contents(make(pets).uri)
    make(pets, run=pytest.fail, cache_gb=1)
    with pytest.raises(UserError, match="already holds a dataset"):
        make(pets, seed=1)
    with pytest.raises(UserError, match="already holds a dataset"):
        make(source({"owl.ndjson": lines("owl", 1)}))
    storage.remove(f"{pets}/owl.ndjson")
    assert contents(make(pets).uri) == before


@pytest.mark.parametrize("remote", [False, True])
def test_a_changed_source_is_never_served_stale(request, source, lines, tmp_path, monkeypatch, remote):
    folder = source({"a.ndjson": lines("cat", 50)}, request.getfixturevalue("s3") if remote else str(tmp_path / "in"))
    monkeypatch.setattr(inputs, "SETTLED_SECONDS", -60)  # so that the file's hash is remembered
    first = datasets.obtain(inputs.find(Data(source=folder)))
    assert datasets.obtain(inputs.find(Data(source=folder))).uri == first.uri
    if remote:
        source({"a.ndjson": lines("dog", 50, "cat")}, folder)
    else:  # in place, with the same size and time of modification
        path = tmp_path / "in/a.ndjson"
        before = path.stat()
        path.write_text(lines("dog", 50, "cat"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert path.stat().st_size == before.st_size
    assert (first.classes, datasets.obtain(inputs.find(Data(source=folder))).classes) == (("cat",), ("dog",))


def test_a_source_that_changes_during_the_build(pets, make, source, lines):
    def run(title, tasks):
        source({"cat.ndjson": lines("owl", 10)})
        return build.in_turn(title, tasks)

    with pytest.raises(UserError, match="changed while"):
        make(pets, run=run)
    assert make(pets).classes == ("dog", "owl", "pig")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version": 1', '"version": 2', "Upgrade"), ('"shards"', '"', "damaged"), ('"shards"', '"other"', "damaged")],
)
def test_a_manifest_that_cannot_be_used(pets, make, out, old, new, message):
    make(pets)
    (out / "manifest.json").write_text((out / "manifest.json").read_text().replace(old, new))
    with pytest.raises(UserError, match=message):
        list(sketchdist.read(out))
