import gzip
import io
import tarfile

import pytest

from sketchdist.errors import UserError

SVG = '<svg><path stroke="black" d="M1 2L3 4"/></svg>'
JSON = '{"word": "word", "drawing": [[[1, 3], [2, 4]]]}'


def tar(members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return stream.getvalue()


@pytest.mark.parametrize(("name", "pack"), [("a.tar", bytes), ("a.tar.gz", gzip.compress)])
def test_samples(read, write, name, pack):
    members = {
        "1.cls": "7",
        "1.jpg": "photo",
        "1.svg": SVG,
        "1.json": '{"width": 9}',
        "._1.svg": "junk",
        "2.json": "[[[1,3],[2,4]]]",
        "2.txt": "t-shirt\n",
        "2.cls": "0",
        "3.a.json": JSON,
        "3.b.json": JSON,
        "3.b.cls": "pig",
        "./test/cat/4.SVG": SVG,
        "5.jpg": "photo",
        "6.json": "[]",
    }
    result = read(write(name, pack(tar(members))))
    assert result.strokes == [[[[1, 2], [3, 4]]]] * 5
    assert result.labels == ["7", "t-shirt", "word", "pig", "cat"]
    assert (result.ids, result.splits) == (["1", "2", "3.a", "3.b", "test/cat/4"], [None] * 4 + ["test"])
    assert result.tally.examples == {"empty": [f"{name}:6.json"], "samples without a sketch": [f"{name}:5.jpg"]}


def test_a_class_apart_from_its_sketch_is_counted(read, write):
    result = read(write("a.tar", tar({"1.svg": SVG, "2.svg": SVG, "1.cls": "0"})))
    assert result.tally.skipped == {"class not next to its sketch": 1}


WHOLE = tar({"1.svg": SVG, "2.svg": SVG, "3.svg": SVG})
DAMAGED = {
    "inside a member": WHOLE[:520],
    "between members": WHOLE[:1024],
    "inside a header": WHOLE[:1100],
    "corrupt header": WHOLE[:1030] + b"x" + WHOLE[1031:],
    "blank header": WHOLE[:1024] + bytes(512) + WHOLE[1536:],
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_a_damaged_tar_never_passes(read, write, fault):
    with pytest.raises(UserError, match=r"a\.tar is cut short, damaged .* after 1\.svg"):
        read(write("a.tar", DAMAGED[fault]))


def test_other_archives(read, write):
    with pytest.raises(UserError, match="not a WebDataset of sketches"):
        read(write("photos.tar", tar({"1.jpg": "photo"})))
    with pytest.raises(UserError, match="not a tar archive"):
        read(write("a.tar", SVG * 20))


def test_our_own_datasets_are_not_sketch_files(read, write, tmp_path):
    shard = write("done/shards/0.tar", tar({"000.npz": "block"}))
    write("done/manifest.json", "{}")
    write("done/preview.svg", SVG)
    write("half/building.json", "{}")
    write("half/part.npy", "")
    write("mine/manifest.json", "{}")
    write("mine/a.tar", WHOLE)
    assert read(tmp_path).ids == ["1", "2", "3"]
    for source in (shard, shard.parent, tmp_path / "done", tmp_path / "half"):
        with pytest.raises(UserError, match="dataset"):
            read(source)


def test_a_bad_drawing_among_svgs_spoils_only_itself(read, write):
    result = read(write("a.tar", tar({"1.json": JSON, "2.svg": SVG, "3.json": '[[[1,"3"],[2,4]]]', "4.svg": SVG})))
    assert (result.ids, result.strokes) == (["1", "2", "4"], [[[[1, 2], [3, 4]]]] * 3)
    assert result.tally.examples == {"coordinate is not a number": ["a.tar:3.json"]}
