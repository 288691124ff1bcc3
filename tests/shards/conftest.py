"""Fixtures that write numbered sketches, build datasets of them and read those back."""

import json
import random
from pathlib import Path

import pytest

from sketchdist import storage
from sketchdist.shards import build, gather, inputs
from sketchdist.shards.settings import Data


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("SKETCHDIST_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def lines():
    """ndjson of `count` different drawings with ids `<word>-<i>`. The same `shapes` gives the same drawings."""

    def lines(word, count, shapes=None, **fields):
        rng = random.Random(word if shapes is None else shapes)
        drawings = [[[rng.choices(range(256), k=4) for _ in "xy"]] for _ in range(count)]
        rows = ({"word": word, "key_id": f"{word}-{i}", "drawing": d} | fields for i, d in enumerate(drawings))
        return "".join(json.dumps(row) + "\n" for row in rows)

    return lines


@pytest.fixture
def source(tmp_path):
    """Writes files, given by name, into a folder."""

    def source(files, folder=str(tmp_path / "source")):
        for name, content in files.items():
            storage.write(storage.join(folder, name), content, durable=False)
        return folder

    return source


@pytest.fixture
def pets(source, lines):
    return source({f"{word}.ndjson": lines(word, 1000) for word in ("cat", "dog", "pig")})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def make(out):
    def make(source, out=out, run=build.in_turn, **settings):
        return build.build(inputs.find(Data(source=source, **settings)), str(out), run)

    return make


@pytest.fixture
def many_parts(monkeypatch):
    """Makes every file a task, and a few hundred sketches a shard."""
    monkeypatch.setattr(build, "PIECE_BYTES", 1)
    monkeypatch.setattr(gather, "SHARD_BYTES", 300_000)


@pytest.fixture(scope="session")
def ids():
    """The ids in a dataset, or in one of its splits, in the order stored."""

    def ids(dataset, split=None):
        shards = [shard for shard in dataset.manifest.shards if split in (None, shard.split)]
        return [sketch.id for shard in shards for block in dataset.read_shard(shard) for sketch in block]

    return ids


@pytest.fixture(scope="session")
def contents():
    return lambda folder: {Path(entry.uri).name: storage.read(entry.uri) for entry in storage.walk(str(folder))}
