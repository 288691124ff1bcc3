import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchdist.errors import UserError
from sketchdist.formats import limits
from sketchdist.sketch.types import Sketch

LINE = '<path d="M0 50L100 50"/>'
STROKE = [[0, 50], [100, 50]]


def svg(body, before="", size='width="640px" viewBox="0,0,640,480"'):
    return f'{before}<svg xmlns="http://www.w3.org/2000/svg" {size} fill="none" stroke="#000">\n{body}\n</svg>\n'


@pytest.fixture
def strokes(read, write):
    def strokes(*parts, **named):
        (sketch,) = read(write("cat/a.svg", svg(*parts, **named))).strokes
        return [np.round(stroke, 6).tolist() for stroke in sketch]

    return strokes


def test_class_and_id(read, write, tmp_path):
    write("t-shirt/1.SVG", svg(LINE))
    write("t-shirt/2.svgz", gzip.compress(svg(LINE).encode("utf-16")))
    result = read(tmp_path)
    assert (result.labels, result.ids) == (["t-shirt"] * 2, ["t-shirt/1.SVG", "t-shirt/2.svgz"])


def test_a_curve_is_flattened(strokes):
    x, y = np.array(*strokes('<path d="M0 0C0 9 9 9 9 0"/>')).T
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 9, 0)
    assert np.interp(4.5, x, y) == pytest.approx(6.75, abs=0.02)
    assert np.hypot(np.diff(x), np.diff(y)).sum() == pytest.approx(18, abs=0.05)


@pytest.mark.parametrize(
    "shape",
    [
        '<path d="M10 0A10 10 0 1 1 0 -10"/>',
        '<path d="m10 0a10,10,0,110-0.001"/>',
        '<circle r="10"/>',
        '<ellipse rx="10"/>',
    ],
)
def test_arcs(strokes, shape):
    points = np.array(*strokes(shape))
    assert np.hypot(*((points[1:] + points[:-1]) / 2).T) == pytest.approx(10, abs=0.05)
    assert points.min(0) == pytest.approx([-10, -10], abs=0.05)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('<polyline points="1,2 3,4 5 6"/>', [[[1, 2], [3, 4], [5, 6]]]),
        ('<polygon points="0,0 3,0 0,3"/>', [[[0, 0], [3, 0], [0, 3], [0, 0]]]),
        ('<rect x="1" width="2" height="3"/>', [[[1, 0], [3, 0], [3, 3], [1, 3], [1, 0]]]),
        ('<line x1="1in" x2="50%" y2="50%"/>', [[[96, 0], [320, 240]]]),
        ('<path d="M1 1h2m0 2v1M5 5l0 0M7 7z"/>', [[[1, 1], [3, 1]], [[3, 3], [3, 4]], [[5, 5]], [[7, 7]]]),
        (
            '<g transform="translate(10 20)"><g transform="scale(2),rotate(90)"><path d="M1 0H2"/></g></g>',
            [[[10, 22], [10, 24]]],
        ),
        ('<defs><path id="p" d="M0 0H1"/></defs><use href="#p" x="3" transform="scale(2)"/>', [[[6, 0], [8, 0]]]),
        (
            '<symbol id="s" viewBox="0 0 1 1"><path d="M0 0H1"/></symbol><use href="#s" width="9" height="9"/>',
            [[[0, 0], [9, 0]]],
        ),
        ('<svg x="5" width="20" height="20" viewBox="0 0 2 2"><path d="M0 1H1"/></svg>', [[[5, 10], [15, 10]]]),
    ],
)
def test_shapes_and_transforms(strokes, body, expected):
    assert strokes(body) == expected


@pytest.mark.parametrize(
    ("data", "plainly"),
    [
        ("M0 0L5 5. 9. 1L3 3", "M0 0L5 5L9 1L3 3"),
        ("m1,1 2-3.5.5e1-1E+0&#10;h1 2v-1", "M1 1L3 -2.5L8 -3.5L9 -3.5L11 -3.5L11 -4.5"),
        ("M1 1c0 9 9 9 9 0s9-9 9 0 9 9 9 0", "M1 1C1 10 10 10 10 1C10 -8 19 -8 19 1C19 10 28 10 28 1"),
        ("M0 0q3 9 6 0t6 0 6 0", "M0 0C2 6 4 6 6 0C8 -6 10 -6 12 0C14 6 16 6 18 0"),
        ("M0 0Q3 9 6 0S9 9 12 0T18 6", "M0 0Q3 9 6 0C6 0 9 9 12 0Q12 0 18 6"),
        ("M1 1h8v8zl0 5m1 1h1", "M1 1L9 1L9 9L1 1M1 1L1 6M2 7L3 7"),
        ("M1 1h8c0 9-8 9z", "M1 1L9 1C9 10 1 10 1 1"),
        ("M0 0a5 5 0 0110 0 0 5 0 0 0 1 1", "M0 0A5 5 0 0 1 10 0L11 1"),
    ],
)
def test_ways_to_write_a_path(strokes, data, plainly):
    assert strokes(f'<path d="{data}"/>') == strokes(f'<path d="{plainly}"/>')


@pytest.mark.parametrize(
    "data", ["M0 0L5 5-L9 9", "M0 0H5e", "L5 5", "1M0 0H5", "M0 0H5z1", "M0 0H5A1 1 0 2 0 9 9", "Mz"]
)
def test_a_damaged_path_is_not_read_in_part(read, write, data):
    result = read(write("a.svg", svg(f'{LINE}<path d="{data}"/>')))
    assert result.tally.skipped == {"SVG geometry is not valid": 1}


@pytest.mark.parametrize(
    "other",
    [
        '<g display="none"><path display="inline" d="M0 0H9"/></g>',
        '<path style="visibility: Hidden" d="M0 0H9"/>',
        '<g opacity="0.0"><path d="M0 0H9"/></g>',
        '<path stroke="rgba(0,0,0,0)" d="M0 0H9"/><path stroke-width="0" d="M0 0H9"/>',
        '<style>g > .a {stroke: none !important}</style><g><path class="a b" style="stroke:red" d="M0 0H9"/></g>',
        '<rect width="100%" height="100%" fill="#eee"/>',
        '<rect x="-9" y="-9" width="200" height="200" fill="ivory" stroke="none"/>',
        '<path d="M0 0h640v480H0z" fill="#fdf6e3" stroke="none"/>',
        '<image href="photo.png" width="9" height="9"/><text>cat</text><use href="other.svg#a"/>',
        '<clipPath><rect width="9" height="9"/></clipPath><x:path xmlns:x="urn:x" d="M0 0H9"/>',
        '<path stroke="WHITE" stroke-width="20" d="M50 0V100"/>',
        '<path stroke="hsl(none 0% 100%)" d="M50 0V100"/>',
    ],
)
def test_what_is_not_ink(strokes, other):
    assert strokes(other + LINE) == [STROKE]


def test_styles_that_need_a_browser(strokes):
    assert strokes(f'<g stroke="rgb(none 0 0)">{LINE}</g>') == [STROKE]
    body = f'<g style="stroke: var(--ink); stroke-width: calc(1px + 1rem)">{LINE}</g>'
    assert strokes(body, size='width="100vw" height="auto"') == [STROKE]


def test_white_ink_on_a_dark_background(strokes):
    assert strokes(f'<rect width="640" height="480" fill="#111"/><g stroke="#fff">{LINE}</g>') == [STROKE]


@pytest.mark.parametrize(
    "eraser",
    [
        '<path stroke="#fff" stroke-width="20" d="M50 0V100"/>',
        '<path style="stroke:rgb(255,255,255);stroke-width:10" transform="scale(2)" d="M25 0V50"/>',
        '<rect stroke="none" fill="white" x="40" width="20" height="99"/>',
    ],
)
def test_an_eraser_cuts_earlier_ink(read, write, eraser):
    result = read(write("a.svg", svg(f'{LINE}<path d="M48 60H52"/>{eraser}<path d="M45 70H55"/>')))
    expected = [[[0, 50], [40, 50]], [[60, 50], [100, 50]], [[45, 70], [55, 70]]]
    np.testing.assert_allclose(result.strokes[0], expected, atol=0.3)
    assert result.tally.noted == {"eraser strokes": 1}


def filled(*rings):
    data = "".join("M" + "L".join(f"{point.real} {point.imag}" for point in ring) + "Z" for ring in rings)
    return f'<path stroke="none" fill="black" d="{data}"/>'


def test_the_outline_of_a_pen_stroke_becomes_its_middle(strokes):
    turn = np.exp(1j * np.linspace(0, 4, 60))
    half_width = 1 + np.sin(np.linspace(0, np.pi, 60))
    (stroke,) = strokes(filled([*turn * (50 + half_width), *(turn * (50 - half_width))[::-1]]))
    points = np.array(stroke) @ [1, 1j]
    assert abs(points) == pytest.approx(50, abs=1.1)
    assert np.abs(np.diff(points)).sum() == pytest.approx(200, abs=5)
    assert abs(points[0] - 50) < 2


def test_the_outline_of_a_loop_becomes_one_stroke(strokes):
    turn = np.exp(1j * np.linspace(0, 2 * np.pi, 60))
    (stroke,) = strokes(filled(turn * 52, turn[::-1] * 48))
    assert np.hypot(*np.array(stroke).T) == pytest.approx(50, abs=0.3)


def test_a_broad_filled_shape_keeps_its_outline(strokes):
    assert strokes(filled([0, 9, 9j])) == [[[0, 0], [9, 0], [0, 9], [0, 0]]]


@pytest.mark.parametrize(
    "text",
    [
        svg(LINE * 2).replace("</svg>", ""),
        svg(f"{LINE}<title>black & white &nbsp;</title>{LINE}"),
        svg(f'{LINE}<image href="a?b=1&c=2"/>{LINE}'),
        svg(f"{LINE}<!-- a -- b --->{LINE}"),
        svg(f"<!-- a -- b & \x02 --><g>{LINE}<image xlink:href='a&b'/></g>{LINE}").replace("</svg>", ""),
        svg(LINE * 2, before='\n<?xml version="1.0"?>'),
        svg(f"{LINE}<title>é</title>{LINE}").encode("latin1"),
        svg(LINE * 2) + "\0\x1a",
    ],
)
def test_repairs(read, write, text):
    path = write("a.svg", text)
    before = path.read_bytes()
    result = read(path)
    assert (result.strokes, result.tally.noted["repaired"]) == ([[STROKE] * 2], 1)
    assert path.read_bytes() == before


def test_entities_and_dtds_are_not_loaded(strokes, write):
    ink = write("ink.xml", '<path d="M0 0H9"/>').as_uri()
    dtd = write("hide.dtd", '<!ATTLIST path display CDATA "none">').as_uri()
    doctype = f"""<!DOCTYPE svg SYSTEM "{dtd}" [<!ENTITY a SYSTEM "{ink}"><!ENTITY b '<path d="M0 0H9"/>'>]>"""
    assert strokes(f"&a;&b;{LINE}", before=doctype) == [STROKE]


DOUBLING = "".join(f'<g id="g{i + 1}"><use href="#g{i}"/><use href="#g{i}"/></g>' for i in range(30))
ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
BROKEN = {
    "a.svg:2 is cut short": svg(LINE * 2)[:-15],
    "a.svg:2 is cut short: the file": svg(f"<g>{LINE}").replace("</svg>", ""),
    "a.svg:2 is damaged": svg(f"<path d=M0,0H9/>{LINE}"),
    "a.svg:1 starts with <html>": "<html><body/></html>",
    "a.svg:1 does not begin an SVG": b"\x89PNG\r\n",
    "nested more than 100 deep": svg("<g>" * 150 + LINE + "</g>" * 150),
    "refers to itself": svg('<g id="a"><use href="#a"/></g>'),
    "more than 50,000 elements": svg(f'<g id="g0"/>{DOUBLING}'),
    "past a limit of XML": svg('<g id="&e9;"/>', before=f'<!DOCTYPE svg [<!ENTITY e0 "aaaa">{ENTITIES}]>'),
    "past a limit of XML.*depth": svg("<g>" * 999 + LINE + "</g>" * 999),
    "more than 16 MiB": svg(" " * limits.SKETCH_FILE_BYTES),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_an_error(read, write, message):
    with pytest.raises(UserError, match=message):
        read(write("a.svg", BROKEN[message]))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("", "empty"),
        ('<path stroke="#fff" d="M0 0H9"/>', "only erasers or background"),
        ('<rect width="640" height="480" fill="#eee"/>', "only erasers or background"),
        ('<path d="M0 0L9 9L NaN 3"/>', "SVG geometry is not valid"),
        ('<path d="M0 0L9 9C1 2 3"/>', "SVG geometry is not valid"),
        ('<path transform="scale(big)" d="M0 0H9"/>', "SVG geometry is not valid"),
        ('<path d="M0 0H1e999"/>', "coordinate is not finite"),
        pytest.param(f'<path d="M0 0{" 1 2" * limits.POINTS}"/>', "more than 200,000 points", id="points"),
    ],
)
def test_an_unusable_sketch_is_counted(read, write, body, reason):
    assert read(write("a.svg", svg(body))).tally.skipped == {reason: 1}


def test_our_own_svg_reads_back(read, write):
    sketch = Sketch([np.array([[0.0, 0], [10, 10]]), np.array([[5.0, 5]])], "<script>")
    assert read(write("a.svg", sketch.to_svg())).strokes == [[[[15.36, 15.36], [240.64, 240.64]], [[128, 128]]]]


ENDLESS = 'stroke="white" stroke-width="1e999" transform="scale(0)"'


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from([*"MmLlHVCcSQTAaZz", *["0", "1", "-7.5", "1e9", "0 0", "1 1", "3 4"] * 4]), max_size=16),
    st.sampled_from(["", 'stroke="none" fill="red"', 'stroke="white"', 'stroke="none" fill="white"', ENDLESS]),
)
def test_any_path_is_read_or_counted(read, tmp_path_factory, tokens, paint):
    path = tmp_path_factory.getbasetemp() / "property.svg"
    path.write_text(svg(f'{LINE}<path {paint} d="M1 2 {" ".join(tokens)}"/>'))
    result = read(path)
    assert len(result.strokes) + result.tally.skipped.total() == 1
    assert all(np.isfinite(stroke).all() for strokes in result.strokes for stroke in strokes)
