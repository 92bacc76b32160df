"""`.txt` sidecars: tags joined by commas, semicolons or line breaks. Indented lines are notes."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import Sidecar, Traces
from fewtag.labels.names import label_key

_BOX = re.compile(r"\s*\d+( +[\d.e-]+){4,}\s*$", re.MULTILINE)
_TAG = re.compile(r"[^,;\s]([^,;]*[^,;\s])?")
_SEPARATORS = (",", ";")


class TextSidecar(Sidecar):
    suffix, forbidden, prefers_full_name = ".txt", ",", False

    def __init__(self, data: bytes | None, path: Path, embedded: Callable[[], list[str]]) -> None:
        from bs4 import UnicodeDammit

        data, self._path = b"\n" if data is None else data, path
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
        text = (decoded.unicode_markup or "") if decoded.markup else ""
        self._encoding = decoded.original_encoding or "utf-8"
        self._byte_order_mark = data[: len(data) - len(decoded.markup)]
        self._lines = text.splitlines(keepends=True) or [""]
        if "\0" in text or self.to_bytes() != data:
            raise FewtagError(f"{path} is not text in a known encoding. Save it again as UTF-8.")
        if _BOX.match(text):
            raise FewtagError(f"{path} holds YOLO boxes, not tags. Those need a data.yaml.")

    def tags(self) -> list[str]:
        return [tag[0] for at in self._tag_lines() for tag in _TAG.finditer(self._lines[at])]

    def lacking(self, tags: Sequence[str]) -> list[str]:
        present = set(map(label_key, self.tags()))
        return [tag for tag in tags if label_key(tag) not in present]

    def add(self, tags: Sequence[str]) -> Traces:
        """On the first line, which is the one that trainers read."""
        at = self._tag_lines()[0]
        line = self._lines[at]
        separator = "; " if ";" in line and "," not in line else ", "
        end = max((tag.end() for tag in _TAG.finditer(line)), default=0)
        added = separator * bool(end) + separator.join(tags)
        self._lines[at] = line[:end] + added + line[end:]
        return {}

    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        # Version 1 added to the last line, even to a note.
        lines = self._tag_lines() if traces is not None else range(len(self._lines))[::-1]
        return [tag for tag in tags if any(self._cut(at, tag) for at in lines)]

    def to_bytes(self) -> bytes:
        try:
            return self._byte_order_mark + "".join(self._lines).encode(self._encoding)
        except UnicodeEncodeError as error:
            raise FewtagError(f"{self._path} cannot hold its tags. Save it as UTF-8.") from error

    def says_nothing(self) -> bool:
        return not any(map(_TAG.search, self._lines))

    def _tag_lines(self) -> list[int]:
        """The first line, and each later one that is not indented or continues a list."""
        found = [0]
        for at, line in enumerate(self._lines[1:], 1):
            continues = found[-1] == at - 1 and self._lines[at - 1].rstrip().endswith(_SEPARATORS)
            if line.strip() and (continues or not line[0].isspace()):
                found.append(at)
        return found

    def _cut(self, at: int, tag: str) -> bool:
        """Remove one `tag` from a line, with the separator that joins it to a neighbour."""
        line = self._lines[at]
        found = list(_TAG.finditer(line))
        keys = [label_key(one[0]) for one in found]
        if label_key(tag) not in keys:
            return False
        start, end = found[place := keys.index(label_key(tag))].span()
        if place:
            start = found[place - 1].end()
        elif len(found) > 1:
            end = found[1].start()
        elif not any(following[0].isspace() for following in self._lines[at + 1 :] if following):
            start, end = 0, len(line)
        self._lines[at] = line[:start] + line[end:]
        return True
