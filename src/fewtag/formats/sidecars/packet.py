"""The keywords in an XMP packet."""

from typing import NamedTuple

from lxml import etree

from fewtag._common.errors import FewtagError
from fewtag.formats.tools.markup import Element
from fewtag.labels.names import label_key

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# The trees in which photo tools keep their own notes.
_HOUSEKEEPING = ("darktable", "_digikam_internal_tags_")
Keyword = tuple[str, ...]
"""A keyword below its parents, the root first."""


class Property(NamedTuple):
    """One of the lists of keywords. `mark` separates levels, and is empty for the flat list."""

    namespace: str
    prefix: str
    name: str
    container: str
    mark: str

    @property
    def tag(self) -> str:
        return f"{{{self.namespace}}}{self.name}"

    def text(self, keyword: Keyword) -> str:
        return self.mark.join(keyword) if self.mark else keyword[-1]

    def can_hold(self, keyword: Keyword) -> bool:
        return not self.mark or not any(self.mark in level for level in keyword)


FLAT = Property("http://purl.org/dc/elements/1.1/", "dc", "subject", "Bag", "")
DIGIKAM = Property("http://www.digikam.org/ns/1.0/", "digiKam", "TagsList", "Seq", "/")
LIGHTROOM = Property("http://ns.adobe.com/lightroom/1.0/", "lr", "hierarchicalSubject", "Bag", "|")
PROPERTIES = (FLAT, DIGIKAM, LIGHTROOM)


def levels(text: str) -> Keyword:
    return tuple(filter(None, map(str.strip, text.split("|"))))


def keyword_key(text: str) -> Keyword:
    return levels(label_key(text))


def descriptions(root: Element, name: object) -> list[Element]:
    rdf = next(root.iter(f"{RDF}RDF"), None)
    if rdf is None:
        raise FewtagError(f"{name} is XML but not XMP.")
    if rdf.find(f"{RDF}Description") is None:
        etree.SubElement(rdf, f"{RDF}Description", {f"{RDF}about": ""})
    return rdf.findall(f"{RDF}Description")


def values(found: list[Element], of: Property) -> list[str]:
    """A property's texts, whether it is a list, a bare text or an attribute."""
    texts = [one.get(of.tag) for one in found]
    for holder in (holder for one in found for holder in one.iterchildren(of.tag)):
        texts += [holder.text, *(item.text for item in holder.iter(f"{RDF}li"))]
    return [text.strip() for text in texts if text and text.strip()]


def trees(found: list[Element]) -> list[Keyword]:
    """The keywords of the two lists that have levels."""
    flat, nested = values(found, FLAT), [levels(text) for text in values(found, LIGHTROOM)]
    # digiKam's list cannot tell `AC/DC` from a tree, but the others can.
    spelled = {label_key(DIGIKAM.text(keyword)) for keyword in nested}
    for text in values(found, DIGIKAM):
        if label_key(text) not in spelled:
            nested.append(levels(text if text in flat else text.replace(DIGIKAM.mark, "|")))
    return [keyword for keyword in nested if keyword]


def keywords(found: list[Element]) -> list[str]:
    """People's keywords, as `Animals|Dog`. The flat list repeats the levels of the trees."""
    nested = trees(found)
    repeated = {label_key(level) for keyword in nested for level in keyword}
    flat = [levels(text) for text in values(found, FLAT) if label_key(text) not in repeated]
    texts = ("|".join(keyword) for keyword in (*nested, *flat))
    distinct = {keyword_key(text): text for text in texts}
    return [text for key, text in distinct.items() if key and key[0] not in _HOUSEKEEPING]
