"""The keywords in an XMP packet."""

from lxml import etree

from fewtag._common.errors import FewtagError
from fewtag.formats.markup import Element
from fewtag.labels.names import label_key

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
# Each property's prefix, its kind of list, and what separates the levels of a keyword.
PROPERTIES = {
    "{http://purl.org/dc/elements/1.1/}subject": ("dc", "Bag", ""),
    "{http://www.digikam.org/ns/1.0/}TagsList": ("digiKam", "Seq", "/"),
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": ("lr", "Bag", "|"),
}


def descriptions(root: Element, name: object) -> list[Element]:
    rdf = next(root.iter(f"{RDF}RDF"), None)
    if rdf is None:
        raise FewtagError(f"{name} is XML but not XMP.")
    if rdf.find(f"{RDF}Description") is None:
        etree.SubElement(rdf, f"{RDF}Description", {f"{RDF}about": ""})
    return rdf.findall(f"{RDF}Description")


def values(found: list[Element], key: str) -> list[str]:
    """A property's texts, whether it is a list, a bare text or an attribute."""
    texts = [one.get(key) for one in found]
    for holder in (holder for one in found for holder in one.iterchildren(key)):
        texts += [holder.text, *(item.text for item in holder.iter(f"{RDF}li"))]
    return [text.strip() for text in texts if text and text.strip()]


def keyword_paths(found: list[Element]) -> list[tuple[str, ...]]:
    """Each keyword with its parents. A flat one counts unless it is the leaf of another."""
    flat, *nested = ((values(found, key), mark) for key, (_, _, mark) in PROPERTIES.items())
    paths = [
        (text,) if text in flat[0] else tuple(filter(None, map(str.strip, text.split(mark))))
        for texts, mark in nested
        for text in texts
    ]
    leaves = {label_key(path[-1]) for path in paths if path}
    paths += [(text,) for text in flat[0] if label_key(text) not in leaves]
    return [path for path in dict.fromkeys(paths) if path]
