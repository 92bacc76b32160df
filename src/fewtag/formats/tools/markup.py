"""Parsing XML, without ever expanding an entity or fetching anything."""

from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from lxml import etree

from fewtag._common.errors import FewtagError, first_line
from fewtag.formats.text import check_size

Element: TypeAlias = etree._Element


class _RootReached(Exception):
    """Ends the first pass, which only looks for a DOCTYPE."""


class _DoctypeGuard:
    """Stops the parser at a DOCTYPE, before its declarations, or else at the first element."""

    def doctype(self, *declaration: object) -> None:
        """Refuse the document."""
        raise ValueError("it has a DOCTYPE, which could declare entities")

    def start(self, *element: object) -> None:
        """Stop, since no DOCTYPE can follow."""
        raise _RootReached

    def close(self) -> None:
        """Do nothing. lxml needs the method."""


def parse_xml(data: bytes, name: object) -> Element:
    """Return the root of the document `name`. libxml2 refuses nesting past 256 levels."""
    try:
        with suppress(_RootReached):
            etree.fromstring(data, etree.XMLParser(target=_DoctypeGuard(), resolve_entities=False))
        return etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
    except (etree.XMLSyntaxError, ValueError) as error:
        raise FewtagError(f"Cannot read {name} as XML: {first_line(error)}.") from error


def read_xml(path: Path) -> Element:
    """Return the root of an XML file."""
    check_size(path)
    return parse_xml(path.read_bytes(), path)


def xml_text(text: str) -> str:
    """Return `text`, or refuse it if XML cannot hold it."""
    try:
        etree.Element("probe").text = text
    except ValueError as error:
        raise FewtagError(f"XML cannot hold the name {text!r}. Rename it.") from error
    return text
