"""The binary formats: .bin, sketch-rnn .npz, MGT .npy and the QMUL pickle."""

import io
import os
import pickle
import struct
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.errors import UserError
from sketchdist.formats import limits

OFFSETS = np.array([[1, 2, 0], [2, 2, 1], [30000, 0, 0], [30000, -5, 1]], np.int16)
POINTS = np.array([[1, 2, 0], [3, 4, 1], [30003, 4, 0], [60003, -1, 1]], float)
STROKES = [[[1, 2], [3, 4]], [[30003, 4], [60003, -1]]]
RECORD = struct.pack("<Q2sBIH", 2**60, b"US", 0, 0, 2) + b"\2\0\1\xff\3\4" + b"\1\0\5\6"


def ragged(*items):
    array = np.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array


def saved(save, *arrays, **named):
    stream = io.BytesIO()
    save(stream, *arrays, **named)
    return stream.getvalue()


def mgt_rows():
    rows = np.full((100, 4), -1.0)
    rows[:5] = [*([x, y, 1 - end, end] for x, y, end in POINTS), [0, 0, 0, 0]]
    return rows


FILES = {
    "a.bin": RECORD * 2,
    "a.npz": saved(np.savez, train=ragged(OFFSETS)),
    "a.npy": saved(np.save, mgt_rows()),
    "A_Coordinate": pickle.dumps({"/train/a_1": POINTS}, 2),
}


def test_bin(read, write):
    result = read(write("full_binary_alarm clock.bin", RECORD * 2))
    assert result.strokes == [[[[1, 3], [255, 4]], [[5, 6]]]] * 2
    assert (result.labels[0], result.ids[0], result.recognized[0]) == ("alarm clock", str(2**60), False)


def test_npz_splits_and_other_keys(read, write):
    content = saved(
        np.savez_compressed,
        test=ragged(OFFSETS, OFFSETS[:0]),
        extra=np.stack([np.pad(OFFSETS, ((0, 3), (0, 0)))]),
        labels=np.arange(4),
        valid=np.array([OFFSETS], object),
        train=ragged(OFFSETS.tolist(), OFFSETS.astype(">f4")),
    )
    result = read(write("cat.full.npz", content))
    assert (result.strokes, set(result.labels)) == ([STROKES] * 5, {"cat"})
    assert result.splits == ["train", "train", "valid", "test", None]
    assert result.tally.examples == {
        "empty": ["cat.full.npz:test[1]"],
        "arrays that hold no sketches": ["cat.full.npz:labels"],
    }


def test_stroke_5(read, write):
    rows = [[dx, dy, 1 - lift, lift, 0] for dx, dy, lift in OFFSETS] + [[0, 0, 0, 0, 1]] * 3
    assert read(write("a.npz", saved(np.savez, train=np.array([rows])))).strokes == [STROKES]


def test_python_2_pickle(read, write):
    """Python 2 wrote an array's bytes as a string, and NumPy 1 had other module names."""
    text = pickle.dumps(ragged(OFFSETS), 3).replace(b"numpy._core", b"numpy.core")
    data = OFFSETS.tobytes()
    assert b"C\x18" + data in text
    header = saved(np.lib.format.write_array_header_1_0, {"descr": "|O", "fortran_order": False, "shape": (1,)})
    path = write("a.npz", b"")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("train.npy", header + text.replace(b"C\x18" + data, b"U\x18" + data))
    assert read(path).strokes == [STROKES]


@pytest.mark.parametrize("array", [mgt_rows(), mgt_rows()[:4], ragged(mgt_rows(), 4)])
def test_mgt(read, write, tmp_path, array):
    write("coordinate_files/val/The_Eiffel_Tower/1.npy", saved(np.save, array))
    result = read(tmp_path)
    assert (result.strokes, result.labels, result.splits) == ([STROKES], ["The_Eiffel_Tower"], ["valid"])


def test_bitmaps_are_not_sketches(read, write):
    assert read(write("a.npy", saved(np.save, np.zeros((2, 784))))).tally.skipped == {"not rows of 4 numbers": 1}


@pytest.mark.parametrize("protocol", range(6))
def test_qmul(read, write, protocol):
    content = {"/train/a_b_1": POINTS, "/test/c_2": POINTS, "/train/d_1": POINTS[:0], "/train/e_1": POINTS.tolist()}
    write("photo/a_b.jpg", b"\xff\xd8")
    result = read(write("ShoeV2_Coordinate", pickle.dumps(content, protocol)).parent)
    assert (result.strokes, set(result.labels), result.ignored) == ([STROKES] * 3, {"ShoeV2"}, ["photo/a_b.jpg"])
    assert (result.ids, result.splits) == (["/test/c_2", "/train/a_b_1", "/train/e_1"], ["test", "train", "train"])
    assert result.tally.skipped == {"empty": 1}


@pytest.mark.parametrize("name", ["A_Coordinate", "a.npz", "a.npy"])
def test_a_pickle_runs_nothing(read, write, tmp_path, name):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    array = ragged(MakesFolder())
    content = {"A_Coordinate": pickle.dumps(array), "a.npz": saved(np.savez, array), "a.npy": saved(np.save, array)}
    with pytest.raises(UserError, match=r"needs \w+\.mkdir"):
        read(write(name, content[name]))
    assert not (tmp_path / "made").exists()


def test_a_pickle_cannot_make_objects_of_raw_bytes(read, write):
    class Raw:
        def __reduce__(self):
            return np.ndarray, ((1,), np.dtype(object), bytes(8))

    with pytest.raises(UserError, match="not a pickle of arrays"):
        read(write("A_Coordinate", pickle.dumps({"/train/a_1": Raw()})))


@pytest.mark.parametrize("name", FILES)
def test_cut_short_or_something_else(read, write, name):
    for content in (FILES[name][:-3], b"<html><body>Not found</body></html>" * 9):
        with pytest.raises(UserError, match=f"{name} is (cut short|damaged).* byte"):
            read(write(name, content))


def test_an_array_past_the_limit(read, write, monkeypatch):
    monkeypatch.setattr(limits, "COLLECTION_BYTES", limits.MIB)
    with pytest.raises(UserError, match=r"a\.npz:train holds more than 1 MiB"):
        read(write("a.npz", saved(np.savez_compressed, train=np.zeros((500, 100, 3)))))


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.sampled_from(list(FILES)), st.integers(0, 400), st.integers(0, 255))
def test_a_changed_byte_is_refused_or_read_as_finite(read, tmp_path_factory, name, position, value):
    content = bytearray(FILES[name])
    content[position % len(content)] = value
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    try:
        result = read(path)
    except UserError as error:
        assert name in str(error)
    else:
        assert result.strokes or result.tally.skipped
        assert all(np.isfinite(stroke).all() for strokes in result.strokes for stroke in strokes)
