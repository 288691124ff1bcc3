import gzip
import subprocess
import sys
from collections import Counter

import pytest
from pydantic import ValidationError

from sketchdist import storage
from sketchdist.errors import UserError
from sketchdist.formats.read import read_file
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.sources import find, is_named

LINE = '{"word":"cat","drawing":[[[1],[2]]]}\n'
SVG = '<svg><path stroke="black" d="M1 2L3 4"/></svg>'


def listed(*sources, **settings):
    files = find([str(source) for source in sources], ReadSettings(**settings)).files
    return [(file.name, file.split, file.label) for file in files]


def test_splits_and_classes_come_from_folders(write, tmp_path):
    for name in ("Train/cat/1.svg", "pig/validation/1.svg", "test/car_(sedan).bin", "dog/1.svg"):
        write(name, "")
    assert listed(tmp_path) == [
        ("Train/cat/1.svg", "train", "cat"),
        ("dog/1.svg", None, "dog"),
        ("pig/validation/1.svg", "valid", "pig"),
        ("test/car_(sedan).bin", "test", "car_(sedan)"),
    ]
    assert listed(tmp_path / "Train") == [("cat/1.svg", None, "cat")]
    assert listed(tmp_path / "dog/1.svg") == [("1.svg", None, "dog")]
    assert [split for _, split, _ in listed(tmp_path / "Train/cat/1.svg", tmp_path / "test")] == ["train", "test"]


def test_globs_and_overlaps(write, tmp_path):
    for name in ("train/cat.bin", "train/pig.bin", "test/cat.bin", "test/deep/cow.bin", "[x]/ant.bin"):
        write(name, "")
    assert listed(tmp_path / "*/cat.*") == [("test/cat.bin", "test", "cat"), ("train/cat.bin", "train", "cat")]
    assert [label for *_, label in listed(tmp_path / "**/[cp][oi]?.bin")] == ["cow", "pig"]
    assert [label for *_, label in listed(tmp_path / "te*")] == ["cat", "cow"]
    assert listed(tmp_path / "[x]/*.bin") == listed(tmp_path / "[x]") == [("ant.bin", None, "ant")]
    assert len(listed(tmp_path, tmp_path / "train", tmp_path / "**/*.bin")) == 5


def test_stray_files_are_listed_once(read, write, tmp_path):
    strays = {
        ".DS_Store": "\0",
        "._a.ndjson": "\0",
        ".git/b.ndjson": LINE,
        "README.md": "# Cats",
        "__MACOSX/a.svg": "\0",
        "labels.csv": "file,class\na drawing,cat\n",
        "metrics.jsonl": '{"step": 1}\n',
        "notes.txt": "Drawn in May\nby\n1 2 3\n",
        "package.json": '{"name": "drawing"}',
        "photo.JPG": b"\xff\xd8",
    }
    for name, content in {**strays, "a.ndjson": LINE}.items():
        write(name, content)
    result = read(tmp_path, tmp_path / "*")
    assert (result.labels, result.ignored) == (["cat"], list(strays))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing", "does not exist"),
        ("*.svg", "matches no file"),
        (".", "holds no sketch files"),
        ("a.png", "is not a sketch file"),
        ("", "is empty"),
        ("builtin:doodle", "Did you mean 'builtin:doodles'"),
        ("quikdraw:cat", "Did you mean 'quickdraw:'"),
        ("quickdraw:aeroplane", "Did you mean 'airplane'"),
        ("quickdraw:", "Name the categories"),
        ("quickdraw:random:346:0", "from 1 to 345"),
    ],
)
def test_a_source_without_sketches(write, monkeypatch, source, message):
    monkeypatch.chdir(write("a.png", "").parent)
    with pytest.raises(UserError, match=message):
        listed(source)


def test_sketchy_invalid_lists(read, write, tmp_path):
    for name in ("cat/n1-1", "cat/n1-2", "pig/n1-1", "pig/n2-1"):
        write(f"sketches/{name}.svg", SVG)
    write("sketches/cat/invalid.txt", "n1-1\r\n")
    write("info/invalid-pose.txt", "\nn2-1\n")
    result = read(tmp_path, tmp_path / "sketches")
    assert (result.ids, result.ignored) == (["sketches/cat/n1-2.svg", "sketches/pig/n1-1.svg"], [])
    assert result.tally.noted == {"listed as invalid": 2}


def test_qmul_release(write, tmp_path):
    for name in ("ShoeV2_sketch/a.b_1.svg", "ShoeV2_sketch/c_1.svg", "ShoeV2_photo/c.png"):
        write(name, SVG)
    write("sketch_train.txt", "a.b_1.png\n")
    write("sketch_test.txt", "c_1\n")
    write("photo_test.txt", "c.png\n")
    assert [row[1:] for row in listed(tmp_path)] == [("train", "ShoeV2"), ("test", "ShoeV2")]


def test_mgt_lists(write, tmp_path):
    for name in ("train/alarm_clock/1", "train/alarm_clock/2", "test/alarm_clock/1", "val/cat/3"):
        write(f"data/{name}.npy", "")
    lists = {"train": str(write("a.txt", "alarm clock/1.png 2\n")), "test": str(write("b.txt", "cat/3.png 16\r\n"))}
    assert listed(tmp_path / "data", lists=lists) == [
        ("train/alarm_clock/1.npy", "train", "alarm_clock"),
        ("val/cat/3.npy", "test", "cat"),
    ]
    write("b.txt", "cat/3.png 16\ncat/4.png 16\n")
    with pytest.raises(UserError, match=r"b\.txt:2 lists cat/4\.png"):
        listed(tmp_path / "data", lists=lists)


def test_a_link_to_nothing_is_reported(read, tmp_path):
    (tmp_path / "a.ndjson").symlink_to(tmp_path / "gone")
    with pytest.raises(UserError, match=r"a\.ndjson could not be read"):
        read(tmp_path)


def test_s3(read, s3):
    storage.write(f"{s3}/d/notes.txt", "hello")
    storage.write(f"{s3}/d/test/a.ndjson.gz", gzip.compress(LINE.encode() * 3))
    for source in (s3, f"{s3}/d/", f"{s3}/*/*/*.gz", f"{s3}/**/[ab].*"):
        assert read(source).splits == ["test"] * 3


def test_a_glob_enters_only_folders_that_it_could_match(write, tmp_path, monkeypatch):
    for name in ("a.svg", "cat/b.svg", "cat/deep/c.svg", "other/d.svg"):
        write(name, SVG)
    entered, children = [], storage.children
    monkeypatch.setattr(storage, "children", lambda folder: entered.append(folder) or children(folder))
    assert [name for name, *_ in listed(tmp_path / "*.svg", tmp_path / "c*/*.svg")] == ["a.svg", "cat/b.svg"]
    assert {folder for folder in entered if "*" not in folder} == {str(tmp_path), str(tmp_path / "cat")}


def test_quickdraw_names():
    settings = ReadSettings(quickdraw_url="http://127.0.0.1:1/x", quickdraw_format="binary")
    files = find(["quickdraw:the_eiffel_tower, T-Shirt,t-shirt"], settings).files
    assert [(file.uri, file.label, file.one_class) for file in files] == [
        ("http://127.0.0.1:1/x/full/binary/The%20Eiffel%20Tower.bin", "The Eiffel Tower", True),
        ("http://127.0.0.1:1/x/full/binary/t-shirt.bin", "t-shirt", True),
    ]
    assert len(listed("quickdraw:all")) == 345
    assert [label for *_, label in listed("quickdraw:random:3:0")] == ["eye", "popsicle", "trumpet"]
    assert listed("quickdraw:random:3:0") != listed("quickdraw:random:3:1")
    assert is_named("quickdraw:all") and not is_named("s3://quickdraw")


def test_credentials_in_the_url_are_refused_unseen(monkeypatch):
    monkeypatch.setenv("SKETCHDIST_QUICKDRAW_URL", "http://me:hunter2@127.0.0.1/")
    with pytest.raises(ValidationError, match="password") as error:
        ReadSettings()
    assert "hunter2" not in str(error.value)


def test_doodles():
    listing = find(["builtin:doodles"], ReadSettings())
    assert listing.synthetic and len(listing.files) == 8
    for file in listing.files:
        sketches = [sketch for chunk in read_file(file, listing.tally) for sketch in chunk.sketches]
        assert Counter(sketch.label for sketch in sketches) == {file.label: 1000}
        assert all(1 <= len(sketch.strokes) <= 8 for sketch in sketches)
        assert len({sketch.strokes[0].tobytes() for sketch in sketches}) == 1000
    again = next(iter(next(read_file(file, listing.tally)).sketches))
    assert again.to_svg() == sketches[0].to_svg()


def test_reading_imports_nothing_heavy(write):
    script = """
import sys
from sketchdist.formats import read, settings, sources
listing = sources.find(sys.argv[1:], settings.ReadSettings())
assert list(read.read_file(listing.files[0], listing.tally))
print(sorted({"torch", "numba", "boto3", "ray", "requests", "scipy"} & set(sys.modules)))
"""
    output = subprocess.check_output([sys.executable, "-c", script, write("a.svg", SVG)], text=True)
    assert output == "[]\n"
