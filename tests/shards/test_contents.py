"""What goes into a dataset, and into which split."""

import io
import json
from collections import Counter

import numpy as np
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st

from sketchdist.commands import datasets
from sketchdist.errors import UserError
from sketchdist.shards import inputs, scatter, split
from sketchdist.shards.blocks import tar_of
from sketchdist.shards.settings import SPLITS, Data
from sketchdist.sketch.types import Sketch, Sketches

STROKES = st.lists(st.lists(st.tuples(*[st.integers(0, 255)] * 2), min_size=1, max_size=6), min_size=1, max_size=4)


def test_stock_webdataset_reads_and_decodes_the_shards(pets, make, ids, many_parts):
    dataset = make(pets)
    urls = [f"{dataset.uri}/{shard.name}" for shard in dataset.manifest.shards]
    blocks = [sample["npz"] for sample in webdataset.WebDataset(urls, shardshuffle=False).decode()]
    assert [name.decode() for block in blocks for name in block["ids"]] == ids(dataset)
    for block in blocks:
        assert block["points"].shape == (block["stroke_offsets"][-1], 2)
        assert block["sketch_offsets"][-1] == len(block["stroke_offsets"]) - 1
        assert np.abs(block["points"]).max() <= 1
        assert [dataset.classes[label] for label in block["labels"]] == [name[:3].decode() for name in block["ids"]]


def test_every_sketch_is_stored_once_and_classes_are_mixed(source, lines, make, ids, many_parts, monkeypatch):
    monkeypatch.setattr(scatter, "CHUNK_SKETCHES", 16)
    monkeypatch.setattr(scatter, "RUN_SKETCHES", 500)
    words = ("ant", "bee", "cat", "dog")
    dataset = make(source({f"{word}.ndjson": lines(word, 1500) for word in words}))
    dataset.verify()
    assert sorted(ids(dataset)) == sorted(f"{word}-{i}" for word in words for i in range(1500))
    shards = [shard for shard in dataset.manifest.shards if shard.split == "train"]
    assert len(shards) >= 5
    for shard in shards:
        shares = np.bincount(next(dataset.read_shard(shard)).labels, minlength=4) / 256
        assert np.abs(shares - 0.25).max() < 0.12


@pytest.mark.parametrize("files", [1, 7])
def test_per_class_limits_are_exact_and_first_come(source, lines, make, ids, tmp_path, many_parts, files):
    rows = (lines("cat", 1500) + lines("dog", 1500) + lines("owl", 20)).splitlines(keepends=True)
    folder = source({f"{i}.ndjson": "".join(rows[i * 3020 // files : (i + 1) * 3020 // files]) for i in range(files)})
    limits = {"train": 700, "valid": 9, "test": 0}
    limited, whole = make(folder, per_class=limits), make(folder, tmp_path / "whole")
    limited.verify()
    for name, limit in limits.items():
        given = sorted(ids(whole, name), key=lambda id: int(id[4:]))
        expected = [id for word in whole.classes for id in [id for id in given if id.startswith(word)][:limit]]
        assert sorted(ids(limited, name)) == sorted(expected)
    assert limited.manifest.counts["train"][:2] == [700, 700]
    assert limited.manifest.tally["noted"] == {"beyond per_class": 3020 - len(ids(limited))}


def test_identical_drawings_share_a_split(source, lines, make, ids):
    dataset = make(source({"a.ndjson": lines("cat", 2000, 0), "b.ndjson": lines("dog", 2000, 0)}), test_share=0.2)
    for name, share in zip(SPLITS, (0.75, 0.05, 0.2), strict=True):
        copies = Counter(id[4:] for id in ids(dataset, name))
        assert set(copies.values()) == {2}
        assert len(copies) / 2000 == pytest.approx(share, abs=0.03)


@given(STROKES, st.sampled_from([0.25, 1, 3, 1000]), st.integers(-999, 999))
def test_place_size_and_stroke_order_do_not_change_the_split(strokes, scale, shift):
    copy = [np.array(stroke[::-1]) * scale + shift for stroke in strokes[::-1]]
    pair = Sketches.of([Sketch([np.array(stroke) for stroke in strokes]), Sketch(copy)])
    assert len(set(split.parts(pair, None, Data(source="x", valid_share=0.33, test_share=0.33)))) == 1


def test_named_splits_are_kept_and_a_slice_of_train_stands_in_for_valid(source, lines, make, ids, tmp_path):
    folder = source({"train/a.ndjson": lines("cat", 1000), "Test/a.ndjson": lines("dog", 30)})
    sliced = make(folder, valid_share=0.1)
    assert sorted(ids(sliced, "test")) == sorted(f"dog-{i}" for i in range(30))
    assert 70 < sliced.manifest.size("valid") == 1000 - sliced.manifest.size("train") < 130
    given = make(source({"val/a.ndjson": lines("pig", 7)}), tmp_path / "given", valid_share=0.1)
    assert given.manifest.counts == {"train": [1000, 0, 0], "valid": [0, 0, 7], "test": [0, 30, 0]}


@pytest.mark.parametrize(("choice", "stored", "note"), [("keep", 50, "kept"), ("drop", 30, "dropped")])
def test_unrecognized(source, lines, make, ids, choice, stored, note):
    dataset = make(source({"a.ndjson": lines("cat", 30) + lines("cat", 20, 1, recognized=False)}), unrecognized=choice)
    assert len(ids(dataset)) == stored
    assert dataset.manifest.tally["noted"] == {f"unrecognized, {note}": 20}


def test_class_names_survive_and_spellings_match(source, lines, make, tmp_path, many_parts, out):
    names = ["../a/b", "<script>", "=1+1", "car_(sedan)", "no", "t-shirt", "The Eiffel Tower", "猫"]
    folder = source({f"{i}.ndjson": lines(name, 10) for i, name in enumerate([*names, "the_eiffel_tower"])})
    assert list(make(folder).classes) == names
    assert {path.suffix for path in out.iterdir()} == {".tar", ".json"}
    chosen = make(folder, tmp_path / "chosen", classes=["THE_EIFFEL_TOWER", "Car (sedan)"], valid_share=0, test_share=0)
    assert (chosen.classes, chosen.manifest.counts["train"]) == (("car_(sedan)", "The Eiffel Tower"), [10, 20])
    assert chosen.manifest.tally["noted"] == {"in other classes": 60}
    with pytest.raises(UserError, match="Did you mean 't-shirt'"):
        make(folder, tmp_path / "misspelt", classes=["tshirt"])


def test_dots_and_flat_lines_are_stored_finite(source, make):
    drawings = [[[[5], [5]]], [[[1, 1], [1, 1]]], [[[0, 255], [7, 7]]], [[[-3.5, 812.25], [40.1, 1200.0], [0, 17]]]]
    text = "".join(json.dumps({"drawing": drawing}) + "\n" for drawing in drawings)
    dataset = make(source({"a.ndjson": text}), valid_share=0, test_share=0)
    (block,) = dataset.read_shard(dataset.manifest.shards[0])
    assert len(block) == 4 and np.isfinite(block.points).all()


def test_the_skipped_share_counts_all_that_was_read_whether_built_or_cached(source, lines, ids):
    folder = source({"a.ndjson": lines("cat", 60) + '{"drawing": []}\n' * 10 + lines("dog", 30)})

    def obtain(most):
        data = Data(source=folder, classes="cat", per_class=5, valid_share=0, test_share=0, max_skipped=most)
        return datasets.obtain(inputs.find(data))

    for _ in range(2):
        with pytest.raises(UserError, match=r"(?s)10 of 100 sketches.*empty: 10 \(a\.ndjson:61"):
            obtain(0.09)
        assert len(ids(obtain(0.1))) == 5


def test_nothing_left(pets, make):
    with pytest.raises(UserError, match="No sketch"):
        make(pets, per_class=dict.fromkeys(SPLITS, 0))


def test_a_dataset_as_a_source_keeps_its_splits(pets, make, ids, tmp_path):
    whole = make(pets)
    some = make(whole.uri, tmp_path / "some", classes=["pig"])
    for name in SPLITS:
        assert sorted(ids(some, name)) == sorted(id for id in ids(whole, name) if id.startswith("pig"))


def test_a_tar_is_what_webdatasets_own_writer_makes():
    members, theirs = {"a-00000.npz": b"x" * 700, "a-00001.npz": b""}, io.BytesIO()
    with webdataset.TarWriter(theirs, user="", group="", encoder=False, mtime=0) as writer:
        for name, data in members.items():
            writer.write({"__key__": name.removesuffix(".npz"), "npz": data})
    assert tar_of(members) == (theirs.getvalue(), [512, 2048])
