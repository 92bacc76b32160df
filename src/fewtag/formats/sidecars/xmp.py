"""XMP sidecars. Photo tools disagree on where keywords are, so three properties are kept."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from lxml import etree

from fewtag.formats.sidecars import packet
from fewtag.formats.sidecars.base import Sidecar, Traces
from fewtag.formats.sidecars.packet import FLAT, PROPERTIES, RDF, Keyword, Property, keyword_key
from fewtag.formats.tools.markup import Element, parse_xml
from fewtag.labels.names import label_key

_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF[1:-1]}"/></x:xmpmeta>'
_THEIR_FLAT = "flat"


class XmpSidecar(Sidecar):
    """Its traces are the keywords copied into each property that it made, by prefix.

    Under `flat` are the levels of the new tags that `dc:subject` had already.
    """

    suffix, forbidden, prefers_full_name = ".xmp", "", True

    def __init__(self, data: bytes | None, path: Path, embedded: Callable[[], list[str]]) -> None:
        self._root, self._embedded = parse_xml(data or _EMPTY.encode(), path), embedded
        self._descriptions = packet.descriptions(self._root, path)

    def tags(self) -> list[str]:
        """Keywords in a sidecar hide those in the photo, so they start out as the photo's."""
        is_listed = any(self._holders(one) or self._values(one) for one in PROPERTIES)
        return packet.keywords(self._descriptions) if is_listed else self._embedded()

    def lacking(self, tags: Sequence[str]) -> list[str]:
        """A plain `Dog` is there already if `Animals|Dog` is."""
        present = {part for key in map(keyword_key, self.tags()) for part in (key, key[-1:])}
        return [tag for tag in tags if keyword_key(tag) not in present]

    def add(self, tags: Sequence[str]) -> Traces:
        """A tool reads one property only, so one that is made also gets the other keywords."""
        old, new = ([packet.levels(tag) for tag in part] for part in (self.tags(), tags))
        # Without a list, a tool falls back on another, which is better than an incomplete one.
        lists = [
            one for one in PROPERTIES if self._values(one) or all(map(one.can_hold, old + new))
        ]
        traces = {one.prefix: self._append(one, old) for one in lists if not self._values(one)}
        levels = _keys(level for keyword in new for level in keyword)
        traces[_THEIR_FLAT] = sorted(levels & _keys(self._values(FLAT)))
        for one in lists:
            self._append(one, new)
        return traces

    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        own = [packet.levels(tag) for tag in tags]
        intact = [tag for tag, keyword in zip(tags, own, strict=True) if self._has(keyword)]
        for one in (packet.DIGIKAM, packet.LIGHTROOM):
            self._take_out(one, _keys(map(one.text, filter(one.can_hold, own))), traces)
        # Lightroom adds a keyword's parents to the flat list. Any level may also be a person's.
        theirs = _keys(level for keyword in packet.trees(self._descriptions) for level in keyword)
        theirs |= set((traces or {}).get(_THEIR_FLAT, []))
        self._take_out(FLAT, _keys(level for one in own for level in one) - theirs, traces)
        return intact

    def to_bytes(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def says_nothing(self) -> bool:
        used = {key for one in self._descriptions for key in (*one.attrib, *(x.tag for x in one))}
        if not used <= {f"{RDF}about", *(one.tag for one in PROPERTIES)}:
            return False
        return set(self.tags()) == set(self._embedded())

    def _has(self, keyword: Keyword) -> bool:
        """A tool that removes a keyword leaves it in the lists that it does not know."""
        lists = [one for one in PROPERTIES if one.can_hold(keyword) and self._values(one)]
        return FLAT in lists and all(
            label_key(one.text(keyword)) in _keys(self._values(one)) for one in lists
        )

    def _values(self, of: Property) -> list[str]:
        return packet.values(self._descriptions, of)

    def _holders(self, of: Property) -> list[Element]:
        return [holder for one in self._descriptions for holder in one.iterchildren(of.tag)]

    def _append(self, to: Property, keywords: Sequence[Keyword]) -> list[str]:
        """Returns the texts that were new."""
        texts = {label_key(text): text for text in map(to.text, filter(to.can_hold, keywords))}
        present = _keys(self._values(to))
        added = [text for key, text in texts.items() if key not in present]
        for text in added:
            etree.SubElement(self._list(to), f"{RDF}li").text = text
        return added

    def _take_out(self, of: Property, keys: set[str], traces: Traces | None) -> None:
        """A property that fewtag made goes too, if only what was copied into it is left."""
        present, copied = _keys(self._values(of)), [] if traces is None else traces.get(of.prefix)
        if present and copied is not None and present - keys == _keys(copied):
            self._delete(of)
        elif present & keys:
            self._list(of)
            for item in [one for holder in self._holders(of) for one in holder.iter(f"{RDF}li")]:
                if label_key(item.text or "") in keys:
                    item.getparent().remove(item)

    def _delete(self, of: Property) -> None:
        for one in self._descriptions:
            one.attrib.pop(of.tag, "")
            one[:] = [child for child in one if child.tag != of.tag]

    def _list(self, of: Property) -> Element:
        """The property's list, made where it is missing or written as one text."""
        holders = self._holders(of)
        if holders and (items := holders[0].find("*")) is not None:
            return items
        texts = self._values(of)
        self._delete(of)
        holder = etree.SubElement(self._descriptions[0], of.tag, nsmap={of.prefix: of.namespace})
        items = etree.SubElement(holder, RDF + of.container)
        for text in texts:
            etree.SubElement(items, f"{RDF}li").text = text
        return items


def _keys(texts: Iterable[str]) -> set[str]:
    return set(map(label_key, texts))
