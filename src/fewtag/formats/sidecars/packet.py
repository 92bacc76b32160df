"""The keywords in an XMP packet."""

from pathlib import Path
from typing import NamedTuple

from lxml import etree

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import tag_key, tag_keys, without
from fewtag.formats.tools.markup import Element, parse_xml

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# The trees in which photo tools keep their own notes.
_HOUSEKEEPING = tag_keys(["darktable", "_digikam_internal_tags_"])
Keyword = tuple[str, ...]
"""A keyword below its parents, the root first."""


class Property(NamedTuple):
    """An XMP property. `container` is its kind of list, and `separator` stands between levels."""

    namespace: str
    prefix: str
    name: str
    container: str = ""
    separator: str = ""

    @property
    def tag(self) -> str:
        """Return its XML name, as lxml writes it."""
        return f"{{{self.namespace}}}{self.name}"

    def text(self, keyword: Keyword) -> str:
        """Return a keyword as this property spells it. A flat list has only the last level."""
        return self.separator.join(keyword) if self.separator else keyword[-1]

    def can_hold(self, keyword: Keyword) -> bool:
        """Return whether no level of the keyword would be taken for two."""
        return not self.separator or not any(self.separator in level for level in keyword)


FLAT = Property("http://purl.org/dc/elements/1.1/", "dc", "subject", "Bag")
DIGIKAM = Property("http://www.digikam.org/ns/1.0/", "digiKam", "TagsList", "Seq", "/")
LIGHTROOM = Property("http://ns.adobe.com/lightroom/1.0/", "lr", "hierarchicalSubject", "Bag", "|")
KEYWORD_LISTS = (FLAT, DIGIKAM, LIGHTROOM)


class Packet:
    """A parsed XMP packet. `name` stands for it in messages."""

    def __init__(self, data: bytes, name: Path | str) -> None:
        self.root = parse_xml(data, name)
        rdf = next(self.root.iter(f"{RDF}RDF"), None)
        if rdf is None:
            raise FewtagError(f"{name} is XML but not XMP.")
        if rdf.find(f"{RDF}Description") is None:
            etree.SubElement(rdf, f"{RDF}Description", {f"{RDF}about": ""})
        self.descriptions: list[Element] = rdf.findall(f"{RDF}Description")

    def elements(self, prop: Property) -> list[Element]:
        """Return the property's elements. It has none where it is written as an attribute."""
        elements: list[Element] = []
        for description in self.descriptions:
            elements += description.iterchildren(prop.tag)
        return elements

    def values(self, prop: Property) -> list[str]:
        """Return a property's texts, whether it is a list, a bare text or an attribute."""
        texts = [description.get(prop.tag) for description in self.descriptions]
        for element in self.elements(prop):
            texts.append(element.text)
            texts += [item.text for item in element.iter(f"{RDF}li")]
        return [text.strip() for text in texts if text and text.strip()]

    def create(self, prop: Property) -> Element:
        """Add an empty element for the property, and return it."""
        return etree.SubElement(self.descriptions[0], prop.tag, nsmap={prop.prefix: prop.namespace})

    def delete(self, prop: Property) -> None:
        """Remove the property, in whichever form it is written."""
        for description in self.descriptions:
            description.attrib.pop(prop.tag, "")
        for element in self.elements(prop):
            element.getparent().remove(element)

    def undeclare(self, namespace: str) -> None:
        """Remove the declarations of a namespace that is no longer used."""
        other_prefixes = set()
        for element in self.root.iter(etree.Element):
            for prefix, uri in element.nsmap.items():
                if prefix and uri != namespace:
                    other_prefixes.add(prefix)
        etree.cleanup_namespaces(self.root, keep_ns_prefixes=other_prefixes)

    def trees(self) -> list[Keyword]:
        """Return the keywords of the two lists that have levels."""
        flat_texts = self.values(FLAT)
        keywords = [levels(text) for text in self.values(LIGHTROOM)]
        # digiKam's list cannot tell `AC/DC` from a tree, but the others can.
        known_texts = [DIGIKAM.text(keyword) for keyword in keywords]
        for text in without(self.values(DIGIKAM), known_texts):
            if text not in flat_texts:
                text = text.replace(DIGIKAM.separator, "|")
            keywords.append(levels(text))
        return [keyword for keyword in keywords if keyword]

    def keywords(self) -> list[str]:
        """Return people's keywords, as `Animals|Dog`."""
        keywords = self.trees()
        # The flat list repeats the levels of the trees.
        for text in without(self.values(FLAT), all_levels(keywords)):
            keywords.append(levels(text))
        by_key = {}
        for keyword in keywords:
            if keyword and tag_key(keyword[0]) not in _HOUSEKEEPING:
                text = "|".join(keyword)
                by_key[keyword_key(text)] = text
        return list(by_key.values())


def levels(text: str) -> Keyword:
    """Return `Animals|Dog` as `("Animals", "Dog")`."""
    parts = [part.strip() for part in text.split("|")]
    return tuple(part for part in parts if part)


def all_levels(keywords: list[Keyword]) -> list[str]:
    """Return every level of every keyword."""
    names: list[str] = []
    for keyword in keywords:
        names += keyword
    return names


def keyword_key(text: str) -> Keyword:
    """Return levels that are equal for all spellings of a keyword."""
    return tuple(map(tag_key, levels(text)))


def not_covered(tags: list[str], keywords: list[str]) -> list[str]:
    """Return the tags that are none of `keywords`. `Animals|Dog` also covers a plain `Dog`."""
    covered = set()
    for key in map(keyword_key, keywords):
        covered.add(key)
        covered.add(key[-1:])
    return [tag for tag in tags if keyword_key(tag) not in covered]
