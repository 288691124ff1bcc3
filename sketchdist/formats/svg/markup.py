"""Parses SVG text, repairing the faults that lose no geometry. Nothing is fetched."""

import re

from lxml import etree

from sketchdist.formats.file import BadFile

_END = "sketchdist-end"
_COMMENT = re.compile(rb"<!--.*?(-->|\Z)", re.DOTALL)  # libxml2 overruns the end of one that closes with "--->"
_HARMLESS = re.compile(  # among libxml2's names for errors
    "WAR_|NS_ERR_|ERR_(NAME_REQUIRED|ENTITYREF_|UNDECLARED_ENTITY|INVALID_(CHAR|DEC_CHARREF|HEX_CHARREF|ENCODING)"
    "|TAG_NOT_FINISHED|DOCUMENT_END|RESERVED_XML_NAME|ATTRIBUTE_REDEFINED|MISPLACED_CDATA_END)"
)


def parse(data: bytes, name: str) -> tuple[etree._Element, bool]:
    """The root element, and whether the text needed repair."""
    try:
        root, repaired = etree.fromstring(data, _parser(recover=False)), False
    except etree.XMLSyntaxError:
        root, repaired = _recover(data, name), True
    if local_name(root) != "svg":
        raise BadFile(f"{name}:{root.sourceline} starts with <{local_name(root)}>, so the file is not SVG.")
    return root, repaired


def local_name(element: etree._Element) -> str:
    return element.tag.rpartition("}")[2].rpartition(":")[2]


def _parser(recover: bool) -> etree.XMLParser:
    return etree.XMLParser(
        recover=recover, resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )


def _recover(data: bytes, name: str) -> etree._Element:
    """Where an element added at the end turns up tells a missing </svg> from a file that was cut short."""
    if not re.search(rb"<(\w+:)?svg\b", data):
        raise BadFile(f"{name}:1 does not begin an SVG image: the file has no <svg> element.")
    data = _COMMENT.sub(lambda match: b"\n" * match[0].count(b"\n") if match[1] else match[0], data)
    closed = re.search(rb"</(\w+:)?svg\s*>", data)
    parser = _parser(recover=True)
    try:
        root = etree.fromstring(data + f"<{_END}/>".encode(), parser)
    except etree.XMLSyntaxError:
        root = None
    end = None if root is None else next(root.iter(f"{{*}}{_END}"), None)
    whole = end is not None and end.getparent() is root and data.rstrip().endswith(b">")
    if not whole and not (closed and end is None):
        last_line = data.rstrip().count(b"\n") + 1
        raise BadFile(f"{name}:{last_line} is cut short: the file ends inside an element.")
    for error in parser.error_log.filter_from_errors():
        if not _HARMLESS.match(error.type_name):
            raise BadFile(f"{name}:{error.line} is damaged or past a limit of XML: {error.message.strip()}")
    if root is None:
        raise BadFile(f"{name}:1 does not begin an SVG image.")
    if end is not None:
        root.remove(end)
    return root
