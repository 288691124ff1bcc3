"""The recipes in shards/, at reduced sizes."""

import io
import os

import numpy as np
import pytest
from helpers import ROOT

import sketchdist
from sketchdist import config
from sketchdist.runtime import sharding

RECIPES = ROOT / "shards"


@pytest.fixture(autouse=True)
def run_here(monkeypatch, tmp_path, mirror):
    monkeypatch.setattr(sharding, "SMALL_SECONDS", float("inf"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("path", sorted(RECIPES.iterdir()), ids=lambda path: path.stem)
def test_a_recipe_is_an_executable_job(path):
    assert os.access(path, os.X_OK) and path.read_text().startswith("#!/usr/bin/env -S sketchdist run\n")
    job = config.parse(path.read_bytes(), path.name)
    assert (job.task, job.output) == ("shard", f"data/{path.stem}")


@pytest.mark.parametrize(("name", "classes"), [("quickdraw_345", 345), ("visketch_7", 7), ("visketch_100", 100)])
def test_quickdraw_subsets(mirror, lines, name, classes):
    mirror.content = lambda word: lines(word, 100).encode()
    result = sketchdist.run(RECIPES / f"{name}.yaml", {"data.per_class": {"train": 10, "valid": 1, "test": 1}})
    assert result["splits"] == {"train": 10 * classes, "valid": classes, "test": classes}
    assert list(result["classes"].values()) == [12] * classes


def test_all_of_quickdraw(mirror, lines, tmp_path):
    mirror.content = lambda word: lines(word, 3).encode()
    sketchdist.run(RECIPES / "quickdraw_all.yaml")
    assert len({sketch.id for sketch in sketchdist.read(tmp_path / "data/quickdraw_all")}) == 3 * 345


def test_sdgraph_keeps_the_splits_of_the_archives(mirror):
    archive, sizes = io.BytesIO(), {"train": 30, "valid": 4, "test": 5}
    rows = {key: [np.array([[i, 9, 0], [3, j, 1]]) for j in range(n)] for i, (key, n) in enumerate(sizes.items())}
    np.savez(archive, **{key: np.fromiter(value, object) for key, value in rows.items()})
    mirror.content = lambda path: archive.getvalue()
    result = sketchdist.run(RECIPES / "sdgraph_6.yaml", ["data.per_class.train=20"])
    assert list(result["classes"]) == ["angel", "apple", "bicycle", "book", "moon", "shark"]
    assert result["splits"] == {"train": 120, "valid": 24, "test": 30}


def test_mgt_follows_its_lists(source, tmp_path):
    array, files = io.BytesIO(), {}
    np.save(array, np.array([[1, 2, 1, 0], [5, 9, 0, 1], [0, 0, 0, 0], [-1, -1, -1, -1]]))
    for folder, numbers in {"train": [1, 2, 3], "val": [4], "test": [5, 6]}.items():
        files |= {f"coordinate_files/{folder}/cat/cat_{n}.npy": array.getvalue() for n in [*numbers, 9]}
        files[f"tiny_{folder}_set.txt"] = "".join(f"cat/cat_{n}.png 0\n" for n in numbers)
    source(files, str(tmp_path / "data/QuickDraw414k"))
    assert sketchdist.run(RECIPES / "mgt.yaml")["splits"] == {"train": 3, "valid": 1, "test": 2}


def test_svg_folder(source, tmp_path):
    svg = '<svg><path stroke="black" d="M0 0C0 9 9 9 9 {}"/></svg>'
    source({f"{word}/{i}.svg": svg.format(i) for word in ("cat", "dog") for i in range(4)}, str(tmp_path / "sketches"))
    assert sketchdist.run(RECIPES / "svg_folder.yaml")["classes"] == {"cat": 4, "dog": 4}
