"""XMP sidecars. Photo tools disagree on where keywords are, so three properties are kept."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lxml import etree

from fewtag._common.errors import ImageError
from fewtag.formats.markup import Element, parse_xml
from fewtag.formats.sidecars.base import Sidecar
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.packet import PROPERTIES, RDF, descriptions, keyword_paths, values
from fewtag.labels.names import label_key

_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF[1:-1]}"/></x:xmpmeta>'


class XmpSidecar(Sidecar):
    suffix, forbidden, prefers_full_name = ".xmp", "/|", True

    def __init__(self, data: bytes | None, path: Path, image: Path) -> None:
        self._root, self._image = parse_xml(data or _EMPTY.encode(), path), image
        self._descriptions = descriptions(self._root, path)

    def tags(self) -> list[str]:
        return [path[-1] for path in self._paths()]

    def add(self, tags: Sequence[str]) -> None:
        """A tool reads one property only, so each also gets the keywords of the others."""
        paths = [*self._paths(), *((tag,) for tag in tags)]
        for key, (_, _, mark) in PROPERTIES.items():
            present = set(map(label_key, values(self._descriptions, key)))
            texts = dict.fromkeys(mark.join(path) if mark else path[-1] for path in paths)
            items = self._list(key)
            for text in texts:
                if label_key(text) not in present:
                    etree.SubElement(items, f"{RDF}li").text = text

    def remove(self, tags: Sequence[str]) -> None:
        keys = set(map(label_key, tags))
        # A tag that a person has since filed under a parent is theirs.
        keys -= {label_key(part) for path in self._paths() if len(path) > 1 for part in path}
        for description in self._descriptions:
            for holder in list(description.iterchildren(*PROPERTIES)):
                for items in holder:
                    items[:] = [one for one in items if label_key(one.text or "") not in keys]
                if not "".join(map(str, holder.itertext())).strip():
                    description.remove(holder)

    def to_bytes(self) -> bytes:
        return etree.tostring(self._root.getroottree(), encoding="utf-8") + b"\n"

    def says_nothing(self) -> bool:
        keys = {
            key for one in self._descriptions for key in (*one.attrib, *(part.tag for part in one))
        }
        return keys <= {f"{RDF}about", *PROPERTIES} and set(self._paths()) <= set(self._embedded())

    def _paths(self) -> list[tuple[str, ...]]:
        """Keywords in a sidecar hide those in the photo, so they start out as the photo's."""
        listed = any(one.find(key) is not None for one in self._descriptions for key in PROPERTIES)
        return keyword_paths(self._descriptions) or ([] if listed else self._embedded())

    def _embedded(self) -> list[tuple[str, ...]]:
        with suppress(ImageError, FileNotFoundError):
            return embedded_keywords(self._image)
        return []

    def _list(self, key: str) -> Element:
        """The property's list, made where it is missing or written as one text."""
        prefix, kind, _ = PROPERTIES[key]
        holders = [holder for one in self._descriptions for holder in one.iterchildren(key)]
        if holders and (items := holders[0].find("*")) is not None:
            return items
        texts = values(self._descriptions, key)
        for one in self._descriptions:
            one.attrib.pop(key, "")
            one[:] = [child for child in one if child.tag != key]
        holder = etree.SubElement(
            self._descriptions[0], key, nsmap={prefix: key[1:].partition("}")[0]}
        )
        items = etree.SubElement(holder, RDF + kind)
        for text in texts:
            etree.SubElement(items, f"{RDF}li").text = text
        return items
