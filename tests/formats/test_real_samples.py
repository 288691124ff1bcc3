"""Files that people drew, from outside the repository."""

from collections import Counter

import pytest

from sketchdist.formats import quickdraw


@pytest.mark.parametrize(
    ("source", "classes", "splits"),
    [
        ("formats/quickdraw-raw", {"The Eiffel Tower", "apple", "cat"}, {None: 89}),
        ("formats/sketchrnn", {"aaron_sheep", "pig"}, {"train": 7400, "valid": 300, "test": 300, None: 4}),
        ("formats/sketchy", {"elephant", "pig"}, {None: 23}),
        ("formats/tuberlin", {"airplane", "alarm clock"}, {None: 10}),
        ("ChairV2", {"ChairV2"}, {"train": 952, "test": 323}),
        ("quickdraw-345/*/cat.ndjson.gz", {"cat"}, {"train": 180, "test": 20}),
    ],
)
def test_every_sketch_is_read(read, samples, source, classes, splits):
    result = read(samples / source)
    assert (set(result.labels), Counter(result.splits), result.tally.skipped) == (classes, splits, {})
    assert result.tally.noted["eraser strokes"] == (21 if "sketchy" in source else 0)


def test_mgt_lists(samples, write, tmp_path, read):
    path = samples / "formats/mgt-lists/tiny_val_set.txt"
    names = [line.split(".png")[0] for line in path.read_text().splitlines()]
    for name in [*names, "cat/unlisted"]:
        write(f"{name}.txt", "1 2 1\n")
    assert read(tmp_path, lists={"valid": str(path)}).splits == ["valid"] * len(names)


def test_category_names(samples):
    assert quickdraw.categories() == (samples / "lists/quickdraw-categories.txt").read_text().splitlines()
