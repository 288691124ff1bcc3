"""A Quick, Draw! drawing in JSON, as ndjson lines, CSV cells, JSON files and tar members hold it."""

import json
from typing import Any

import orjson

from sketchdist.formats.file import BadSketch
from sketchdist.formats.record import UNEQUAL, Record, Strokes

NOT_JSON = "not valid JSON"
NO_DRAWING = 'no "drawing"'
_NOT_STROKES = "drawing is not a list of [xs, ys] strokes"
_FLAGS = {"true": True, "1": True, "yes": True, "": True, "false": False, "0": False, "no": False}


def parse(text: str | bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        pass
    try:  # Python writes NaN and Infinity, which strict JSON lacks; they are counted as what they are
        return json.loads(text, parse_int=_integer)
    except (ValueError, RecursionError) as error:
        raise BadSketch(NOT_JSON) from error


def record(item: Any, place: int | str | None) -> Record:
    """From an object with a "drawing", or from the list of strokes alone."""
    if type(item) is list:
        return Record(strokes(item), place)
    if type(item) is not dict or "drawing" not in item:
        raise BadSketch(NO_DRAWING)
    word, key, recognized = item.get("word"), item.get("key_id"), item.get("recognized", True)
    return Record(
        strokes(item["drawing"]),
        place,
        word.strip() if type(word) is str else _text(word, "word"),
        key if type(key) is str else _text(key, "key_id"),
        recognized if type(recognized) is bool else _flag(recognized),
    )


def strokes(drawing: Any) -> Strokes:
    if type(drawing) is str:  # a table's cell, or a table saved as JSON
        drawing = parse(drawing.strip() or "[]")
    if type(drawing) is not list:
        raise BadSketch(_NOT_STROKES)
    xs: list[Any] = []
    ys: list[Any] = []
    lengths = []
    for stroke in drawing:
        match stroke:
            case [x, y] if type(x) is type(y) is list:
                pass
            case [x, y, times] if type(x) is type(y) is type(times) is list:
                if len(times) != len(x):
                    raise BadSketch(UNEQUAL)
            case []:
                x = y = []
            case _:
                raise BadSketch(_NOT_STROKES)
        if len(x) != len(y):
            raise BadSketch(UNEQUAL)
        xs += x
        ys += y
        lengths.append(len(x))
    return xs, ys, lengths


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 else float(digits)


def _text(value: Any, key: str) -> str:
    if value is not None and type(value) not in (int, float):
        raise BadSketch(f'"{key}" is not text')
    return "" if value is None else str(value)


def _flag(value: Any) -> bool:
    flag = True if value is None else _FLAGS.get(str(value).strip().lower())
    if flag is None:
        raise BadSketch('"recognized" is not true or false')
    return flag
