"""The properties that decide whether, and in which colour, an element is painted."""

import functools
import re
from collections.abc import Iterable
from typing import Any

import tinycss2
from lxml import etree
from tinycss2.color4 import parse_color

from sketchdist.formats import limits
from sketchdist.formats.file import BadFile

Style = dict[str, str]
Colour = tuple[float, float, float]  # red, green and blue from 0 to 1

BLACK, WHITE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
INHERITED = {"fill", "stroke", "color", "stroke-width", "fill-opacity", "stroke-opacity", "visibility"}
_PROPERTIES = {*INHERITED, "display", "opacity", "transform", "background", "background-color"}
_ZERO = re.compile(r"(0+\.?0*|\.0+)(%|[a-z]*)")


class Styles:
    """The cascade of attributes, <style> sheets and style attributes."""

    def __init__(self, root: etree._Element, name: str) -> None:
        sheets = [element.text or "" for element in root.iter("{*}style")]
        self.matched = _match(root, sheets, name) if sheets else {}

    def of(self, element: etree._Element, parent: Style) -> Style:
        own = {key: value.strip() for key, value in element.items() if key in _PROPERTIES}
        if declared := [*self.matched.get(element, ()), *_inline(element.get("style", ""))]:
            own |= {key: value for key, value, _ in sorted(declared, key=lambda declaration: declaration[2])}
        result = {key: value for key, value in parent.items() if key in INHERITED}
        for key, value in own.items():
            if (lower := value.lower()) not in ("", "inherit"):
                result[key] = value if key == "transform" else lower
        return result


def paint(style: Style, key: str, default: str = "none") -> Colour | None:
    """The colour of "fill" or "stroke", or None if it does not show. A gradient or pattern counts as black."""
    value = style.get(key, default)
    if value == "none" or is_zero(style.get(f"{key}-opacity", "")):
        return None
    return _colour(style.get("color", "black") if value == "currentcolor" else value)


def background(style: Style) -> Colour | None:
    value = style.get("background-color", style.get("background", ""))
    return _colour(value) if value and parse_color(value) else None


def is_zero(value: str) -> bool:
    return bool(_ZERO.fullmatch(value))


@functools.lru_cache(256)
def _colour(text: str) -> Colour | None:
    colour = parse_color(text)
    if colour is None or isinstance(colour, str):
        return BLACK
    if not colour.alpha:
        return None
    return colour.to("srgb").coordinates if colour.space in ("srgb", "hsl", "hwb") else BLACK


Declaration = tuple[str, str, bool]  # property, value, !important


@functools.lru_cache(256)
def _inline(text: str) -> list[Declaration]:
    return _declarations(text)


def _declarations(content: str | Iterable[Any]) -> list[Declaration]:
    return [
        (item.lower_name, tinycss2.serialize(item.value).strip(), item.important)
        for item in tinycss2.parse_blocks_contents(content, skip_comments=True)
        if item.type == "declaration" and item.lower_name in _PROPERTIES
    ]


def _match(root: etree._Element, sheets: list[str], name: str) -> dict[etree._Element, list[Declaration]]:
    """Each element's declarations, weakest first. At-rules, @import among them, are not followed."""
    import cssselect2

    rules = [rule for sheet in sheets for rule in tinycss2.parse_stylesheet(sheet) if rule.type == "qualified-rule"]
    if len(rules) > limits.SVG_STYLE_RULES:
        raise BadFile(f"{name} has more than {limits.SVG_STYLE_RULES:,} style rules, the limit.")
    matcher = cssselect2.Matcher()
    for rule in rules:
        try:
            selectors = cssselect2.compile_selector_list(rule.prelude)
        except cssselect2.SelectorError:
            continue  # as CSS prescribes
        for selector in selectors:
            matcher.add_selector(selector, _declarations(rule.content))
    return {
        wrapper.etree_element: [item for *_, pseudo, items in matcher.match(wrapper) if not pseudo for item in items]
        for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree()
    }
