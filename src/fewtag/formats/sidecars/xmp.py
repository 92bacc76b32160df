"""XMP sidecars. Photo tools disagree on where keywords are, so three properties are kept."""

from collections.abc import Sequence

from lxml import etree

from fewtag.formats.sidecars.base import (
    Sidecar,
    Traces,
    among,
    distinct,
    tag_keys,
    without,
)
from fewtag.formats.sidecars.packet import (
    DIGIKAM,
    FLAT,
    KEYWORD_LISTS,
    LIGHTROOM,
    RDF,
    Keyword,
    Packet,
    Property,
    all_levels,
    levels,
    not_covered,
)
from fewtag.formats.tools.markup import Element

RECORD = Property("urn:fewtag:sidecar/", "fewtag", "Record")
SHARED_LEVELS = "flat"
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF[1:-1]}"/></x:xmpmeta>'


class XmpSidecar(Sidecar):
    """An XMP file. Besides keywords, it can carry the record of which ones are fewtag's.

    Its traces are the keywords copied into each property that it made, by prefix. Under
    `SHARED_LEVELS` are the levels of the new tags that `dc:subject` had already.
    """

    suffix = ".xmp"
    forbidden = ""
    prefers_full_name = True

    def _parse(self, data: bytes | None) -> None:
        self._packet = Packet(data or _EMPTY.encode(), self._path)

    @property
    def record_text(self) -> str:
        """Return the record that it carries, or an empty text."""
        return "".join(self._packet.values(RECORD)[:1])

    @record_text.setter
    def record_text(self, text: str) -> None:
        """Replace the record. An empty text removes it."""
        self._packet.delete(RECORD)
        self._packet.undeclare(RECORD.namespace)
        if text:
            self._packet.create(RECORD).text = text

    def tags(self) -> list[str]:
        """Return its keywords. They hide those in the photo, so they start out as the photo's."""
        for prop in KEYWORD_LISTS:
            if self._packet.elements(prop) or self._packet.values(prop):
                return self._packet.keywords()
        return self._embedded()

    def lacking(self, tags: Sequence[str]) -> list[str]:
        """Return the tags that it does not have. `Animals|Dog` counts as a plain `Dog` too."""
        return not_covered(list(tags), self.tags())

    def add(self, tags: Sequence[str]) -> Traces:
        """Add the tags to each list. A tool reads only one, so a new list gets the old tags too."""
        old_keywords = [levels(tag) for tag in self.tags()]
        new_keywords = [levels(tag) for tag in tags]
        traces = {}
        lists = []
        for prop in KEYWORD_LISTS:
            if self._packet.values(prop):
                lists.append(prop)
            # Without a list, a tool falls back on another, which is better than an incomplete one.
            elif all(map(prop.can_hold, old_keywords + new_keywords)):
                traces[prop.prefix] = self._append(prop, old_keywords)
                lists.append(prop)
        traces[SHARED_LEVELS] = among(all_levels(new_keywords), self._packet.values(FLAT))
        for prop in lists:
            self._append(prop, new_keywords)
        return traces

    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        """Take the tags out of each list, and return those that no list had lost."""
        intact = [tag for tag in tags if self._has(levels(tag))]
        keywords = [levels(tag) for tag in tags]
        for prop in (DIGIKAM, LIGHTROOM):
            texts = [prop.text(keyword) for keyword in keywords if prop.can_hold(keyword)]
            self._take_out(prop, texts, traces)
        # Lightroom adds a keyword's parents to the flat list. Any level may also be a person's.
        their_levels = all_levels(self._packet.trees())
        if traces:
            their_levels += traces.get(SHARED_LEVELS, [])
        self._take_out(FLAT, without(all_levels(keywords), their_levels), traces)
        return intact

    def to_bytes(self) -> bytes:
        """Return the XML in UTF-8."""
        return etree.tostring(self._packet.root.getroottree(), encoding="utf-8") + b"\n"

    def says_nothing(self) -> bool:
        """Return whether it has no other property, and just the keywords of the photo."""
        used_names = set()
        for description in self._packet.descriptions:
            used_names.update(description.attrib)
            used_names.update(child.tag for child in description)
        other_names = used_names - {f"{RDF}about"} - {prop.tag for prop in KEYWORD_LISTS}
        return not other_names and set(self.tags()) == set(self._embedded())

    def _has(self, keyword: Keyword) -> bool:
        """Return whether no list has lost a keyword. A tool removes it only from those it knows."""
        for prop in KEYWORD_LISTS:
            # Some tools keep only nested keywords in Lightroom's list.
            if not prop.can_hold(keyword) or (prop is LIGHTROOM and len(keyword) == 1):
                continue
            texts = self._packet.values(prop)
            if (texts or prop is FLAT) and not among([prop.text(keyword)], texts):
                return False
        return True

    def _append(self, prop: Property, keywords: Sequence[Keyword]) -> list[str]:
        """Add keywords to one list, and return the texts that were new."""
        texts = distinct(prop.text(keyword) for keyword in keywords if prop.can_hold(keyword))
        new_texts = without(texts, self._packet.values(prop))
        for text in new_texts:
            etree.SubElement(self._list(prop), f"{RDF}li").text = text
        return new_texts

    def _take_out(self, prop: Property, texts: list[str], traces: Traces | None) -> None:
        """Remove texts from one list. One that fewtag made goes too, if only copies are left."""
        present = self._packet.values(prop)
        copied = [] if traces is None else traces.get(prop.prefix)
        if present and copied is not None and tag_keys(without(present, texts)) == tag_keys(copied):
            self._packet.delete(prop)
        elif among(present, texts):
            self._list(prop)  # A bare text becomes an item.
            for element in self._packet.elements(prop):
                for item in list(element.iter(f"{RDF}li")):
                    if among([item.text or ""], texts):
                        item.getparent().remove(item)

    def _list(self, prop: Property) -> Element:
        """Return the property's list, made anew where it is missing or written as one text."""
        elements = self._packet.elements(prop)
        items = elements[0].find("*") if elements else None
        if items is None:
            texts = self._packet.values(prop)
            self._packet.delete(prop)
            items = etree.SubElement(self._packet.create(prop), RDF + prop.container)
            for text in texts:
                etree.SubElement(items, f"{RDF}li").text = text
        return items
