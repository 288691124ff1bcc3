import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.errors import UserError
from sketchdist.formats import limits
from sketchdist.formats.read import read_file
from sketchdist.formats.settings import ReadSettings
from sketchdist.formats.sources import find
from sketchdist.formats.tally import Tally

GOOD = '{"word":"cat","drawing":[[[1,2],[3,4]]]}\n'
STROKES = [[[1, 3], [2, 4]]]


@pytest.mark.parametrize(
    ("drawing", "strokes"),
    [
        ("[[[5],[5]]]", [[[5, 5]]]),
        ("[[[1,1],[1,1]]]", [[[1, 1], [1, 1]]]),
        ("[[[0,255],[7,7]]]", [[[0, 7], [255, 7]]]),
        ("[[[-3.5,812.25],[40.1,1200.0],[0,17]]]", [[[-3.5, 40.1], [812.25, 1200]]]),
    ],
)
def test_odd_but_good_drawings(read, write, drawing, strokes):
    assert read(write("a.ndjson", f'{{"drawing":{drawing}}}')).strokes == [strokes]


@pytest.mark.parametrize(
    ("drawing", "reason"),
    [
        ("[]", "empty"),
        ("[[[],[]]]", "empty"),
        ("[[[1,2],[3]]]", "rows of unequal length"),
        ("[[[1,2],[3,4],[0]]]", "rows of unequal length"),
        ("[[[1,NaN],[3,4]]]", "coordinate is not finite"),
        ("[[[1,2],[3,1e999]]]", "coordinate is not finite"),
        (f"[[[1,NaN],[3,{'9' * 400}]]]", "coordinate is not finite"),
        ("[[[1,2],[3,1e200]]]", "coordinate beyond 1e+15"),
        ('[[[1,"2"],[3,4]]]', "coordinate is not a number"),
        ("[[[1,true],[3,4]]]", "coordinate is not a number"),
        ("[[[1,2],[null,4]]]", "coordinate is not a number"),
        ("[[[1,[2]],[3,4]]]", "coordinate is not a number"),
        ("[[1,2],[3,4]]", "drawing is not a list of [xs, ys] strokes"),
        ("null", "drawing is not a list of [xs, ys] strokes"),
        ("[[[1,2],", "not valid JSON"),
        pytest.param("[" * 5000 + "]" * 5000, "not valid JSON", id="deep"),
        pytest.param(str([[[0] * (limits.POINTS + 1)] * 2]), "more than 200,000 points", id="points"),
        pytest.param(str([[[0], [0]]] * (limits.STROKES + 1)), "more than 10,000 strokes", id="strokes"),
    ],
)
def test_a_bad_drawing_is_counted_with_its_line(read, write, drawing, reason):
    result = read(write("a.ndjson", f'{GOOD}\n{{"word":"dog","drawing":{drawing}}}\n{GOOD}'))
    assert (result.strokes, result.labels) == ([STROKES] * 2, ["cat"] * 2)
    assert (result.tally.skipped, result.tally.examples) == ({reason: 1}, {reason: ["a.ndjson:3"]})


def test_fields_and_their_defaults(read, write):
    lines = [
        {"word": "car_(sedan)", "key_id": 5, "recognized": False, "drawing": [[[], []], [[1], [2]]]},
        {"word": "<script>/=1+1", "key_id": "é" * 300, "drawing": [[[1], [2]]]},
        {"drawing": [[[1], [2]]]},
    ]
    result = read(write("The Eiffel Tower.ndjson", "\n".join(map(json.dumps, lines))))
    assert result.labels == ["car_(sedan)", "<script>/=1+1", "The Eiffel Tower"]
    assert result.ids == ["5", "é" * 127, "The Eiffel Tower.ndjson:3"]
    assert result.recognized == [False, True, True]
    assert result.strokes == [[[[1, 2]]]] * 3
    assert result.tally.noted == {"empty strokes": 1}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.NDJSON", ("\ufeff" + GOOD + " \n" + GOOD + "\n\n").replace("\n", "\r\n")),
        ("a.jsonl", (GOOD * 2).replace("\n", "\r")),
        ("a.ndjson.GZ", gzip.compress(GOOD.encode()) * 2),
        ("a.json", "\n" + GOOD * 2),
        ("a.json", json.dumps([json.loads(GOOD)] * 2, indent=2)),
    ],
)
def test_as_people_save_it(read, write, name, content):
    result = read(write(name, content).parent)
    assert (result.strokes, result.tally.skipped) == ([STROKES] * 2, {})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ndjson", GOOD + GOOD[:25], "a.ndjson:2 is cut short"),
        ("a.json", '{\n"drawing": [[[1', "a.json:2 is cut short"),
        ("a.ndjson.gz", gzip.compress(GOOD.encode() * 9)[:-9], "a.ndjson.gz is cut short.*byte"),
        ("a.ndjson.gz", GOOD, "a.ndjson.gz is not gzip"),
        ("a.ndjson", gzip.compress(GOOD.encode()), "a.ndjson:1 is not UTF-8"),
        ("a.ndjson", "<html>\n</html>\n", "a.ndjson:1: not valid JSON"),
        ("a.ndjson", "", "a.ndjson is empty"),
        ("a.ndjson", GOOD + " " * (limits.LINE_CHARACTERS + 1), "a.ndjson:2 is longer than the limit"),
        ("a.ndjson.gz", gzip.compress(b" " * limits.MIB + b"\n") * 20, "expands more than 200-fold"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_an_error(read, write, name, content, message):
    with pytest.raises(UserError, match=message):
        read(write(name, content))


def test_chunks_are_bounded_and_lazy(write):
    (file,) = find([str(write("a.ndjson", GOOD * 13_000 + GOOD[:9]))], ReadSettings()).files
    chunks = read_file(file, Tally())
    assert [len(next(chunks).sketches) for _ in range(6)] == [512, 512, 1024, 2048, 4096, 4096]
    with pytest.raises(UserError, match="cut short"):
        next(chunks)


def test_too_many_skipped_stops_the_job(read, write):
    tally = read(write("a.ndjson", GOOD * 5 + '{"drawing":[]}\n' * 5)).tally
    tally.check(kept=5, max_share=0.5)
    with pytest.raises(UserError, match=r"(?s)max_skipped.*empty: 5 \(a.ndjson:6, a.ndjson:7, a.ndjson:8\)"):
        tally.check(kept=5, max_share=0.49)


def test_tallies_merge_and_survive_json():
    one, other = Tally(), Tally()
    one.skip("empty", "a:1")
    one.skip("empty", "a:2")
    other.skip("empty", "b:1", 3)
    other.skip("empty", "b:2")
    other.note("repaired", "c")
    one.merge(other)
    assert Tally.from_json(json.loads(json.dumps(one.to_json()))) == Tally(
        {"empty": 6}, {"repaired": 1}, {"empty": ["a:1", "a:2", "b:1"], "repaired": ["c"]}
    )


coordinates = st.integers(-9999, 9999) | st.floats(-1e9, 1e9)
sketches = st.lists(st.lists(st.lists(coordinates, min_size=2, max_size=2), min_size=1, max_size=4), min_size=1)
junk = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2), st.lists)


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.tuples(sketches, junk), min_size=1, max_size=4))
def test_good_lines_are_exact_and_every_other_is_accounted_for(read, tmp_path_factory, pairs):
    lines = []
    for strokes, other in pairs:
        lines += [{"word": "good", "drawing": [list(zip(*stroke, strict=True)) for stroke in strokes]}]
        lines += [{"word": "junk", "drawing": [other]}]
    path = tmp_path_factory.getbasetemp() / "property.ndjson"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    result = read(path)
    good = [strokes for strokes, label in zip(result.strokes, result.labels, strict=True) if label == "good"]
    assert good == [strokes for strokes, _ in pairs]
    assert len(result.strokes) + result.tally.skipped.total() == len(lines)
