"""Kaggle CSV and SDGraph text."""

import re

import pytest

from sketchdist.errors import UserError

HEADER = "countrycode,drawing,key_id,recognized,timestamp,word\n"
ROW = 'US,"[[[1, 2], [3, 4]]]",17,False,2017-03-08 21:12:07,t-shirt\n'
TEXT = "1 2 0\n3.5 -4 1\n5e1 6 1\n7 8 0\n"


@pytest.mark.parametrize(
    "content",
    [
        HEADER + ROW,
        ("\ufeff" + HEADER.upper() + "\n,,,,,\n" + ROW.strip()).replace("\n", "\r\n"),
        "sep=;\nMy doodles\nword;recognized;key_id;drawing\nt-shirt;FALSE;17;[[[1, 2], [3, 4]]]\n",
        'word\t"drawing"\tkey_id\trecognized\t\nt-shirt\t"[[[1,2],\n[3,4]]]"\t17\t0\t\n',
        HEADER + ROW + HEADER,
    ],
)
def test_csv(read, write, content):
    result = read(write("a.CSV", content).parent)
    assert result.strokes == [[[[1, 3], [2, 4]]]]
    assert (result.labels, result.ids, result.recognized) == (["t-shirt"], ["17"], [False])
    assert not result.tally.skipped


def test_kaggles_test_table_has_no_class(read, write):
    assert read(write("test_simplified.csv", 'key_id,drawing\n1,"[[[1],[2]]]"\n')).labels == [""]


def test_bad_rows_are_counted(read, write):
    content = HEADER + "US,[],1,True,,cat\nUS,[[[1],[2]]],1,True,,cat\n" + ROW.replace("False", "maybe") + ROW
    assert read(write("a.csv", content)).tally.examples == {
        "empty": ["a.csv:2"],
        "row does not match the header": ["a.csv:3"],
        '"recognized" is not true or false': ["a.csv:4"],
    }


@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.replace(" ", ","),
        TEXT.replace(" ", ";"),
        "# a cat\n" + re.sub(r"(\S+)", r'"\1"', TEXT),
        "\ufeffx, y, s\r\n\r\n" + TEXT.replace(" ", "\t").strip(),
    ],
)
def test_text(read, write, tmp_path, content):
    write("train/cat/1.TXT", content)
    result = read(tmp_path)
    assert result.strokes == [[[[1, 2], [3.5, -4]], [[50, 6]], [[7, 8]]]]
    assert (result.labels, result.splits) == (["cat"], ["train"])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("#N/A 1 0", "coordinate is not a number"),
        ("nan 1 0", "coordinate is not finite"),
        ("1 2", "rows of unequal length"),
        ("1 2 7", "pen state is not 0 or 1"),
    ],
)
def test_a_bad_point_spoils_its_sketch(read, write, line, reason):
    result = read(write("1.txt", f"{TEXT}{line}\n{TEXT}"))
    assert (result.strokes, result.tally.examples) == ([], {reason: ["1.txt:5"]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", HEADER + ROW + ROW[:12], "a.csv:3 is cut short"),
        ("a.csv", HEADER + ROW + ROW[:30], "a.csv:3 is cut short"),
        ("a.csv", HEADER, "a.csv has a header but no rows"),
        ("a.csv", "name,size\n", "a.csv:1 is not the header"),
        pytest.param("a.csv", "x" * 200_000, "a.csv:1 is not the header", id="long"),
        ("a.txt", TEXT + "9 1", "a.txt:5 is cut short"),
        ("a.txt", "1,5;2,5;0\n", "a.txt:1 .*decimal commas"),
    ],
)
def test_a_broken_file_is_an_error(read, write, name, content, message):
    with pytest.raises(UserError, match=message):
        read(write(name, content))
