"""`.txt` sidecars: tags joined by commas, semicolons or line breaks. Indented lines are notes."""

import codecs
import re
from collections.abc import Sequence

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import Sidecar, Traces, tag_key, without
from fewtag.formats.text import encoding_of
from fewtag.labels.names import COMMAS, SEMICOLONS

_YOLO_BOX = re.compile(r"\s*\d+( +[\d.e-]+){4,}\s*$", re.MULTILINE)
_SEPARATORS = COMMAS + SEMICOLONS
_TAG = re.compile(rf"[^{_SEPARATORS}\s]([^{_SEPARATORS}]*[^{_SEPARATORS}\s])?")


class TextSidecar(Sidecar):
    """A text file, which keeps its encoding, its line ends and its spacing."""

    suffix = ".txt"
    forbidden = _SEPARATORS
    prefers_full_name = False

    def _parse(self, data: bytes | None) -> None:
        if data is None:
            data = b"\n"
        # Plain ASCII goes on as UTF-8, in which any tag can be added.
        self.encoding = "utf-8" if data.isascii() else self._chosen_encoding or encoding_of(data)
        if data.startswith(codecs.BOM_UTF16_BE):
            self.encoding = "utf-16-be"  # Python's `utf-16` would write the other byte order.
        text = data.decode(self.encoding, errors="replace")
        self._byte_order_mark = "\ufeff" if text.startswith("\ufeff") else ""
        text = text.removeprefix(self._byte_order_mark)
        self._lines = text.splitlines(keepends=True) or [""]
        if "\0" in text or self.to_bytes() != data:
            raise FewtagError(f"{self._path} is not text in a known encoding. Save it as UTF-8.")
        if _YOLO_BOX.match(text):
            raise FewtagError(f"{self._path} holds YOLO boxes, not tags. Those need a data.yaml.")

    def tags(self) -> list[str]:
        """Return the tags on all lines but the notes."""
        tags = []
        for number in self._tag_line_numbers():
            tags += [match[0] for match in _TAG.finditer(self._lines[number])]
        return tags

    def lacking(self, tags: Sequence[str]) -> list[str]:
        """Return the tags that it does not have in any spelling."""
        return without(tags, self.tags())

    def add(self, tags: Sequence[str]) -> Traces:
        """Add the tags to the first line, which is the one that trainers read."""
        line = self._lines[0]
        separator = "; " if ";" in line and "," not in line else ", "
        end = max((match.end() for match in _TAG.finditer(line)), default=0)
        added = separator.join(tags)
        if end > 0:
            added = separator + added
        self._lines[0] = line[:end] + added + line[end:]
        return {}

    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        """Take each tag out once, and return those that were there."""
        numbers = self._tag_line_numbers()
        if traces is None:
            # They may stand on any line, even in a note.
            numbers = list(reversed(range(len(self._lines))))
        removed = []
        for tag in tags:
            for number in numbers:
                if self._remove_from_line(number, tag):
                    removed.append(tag)
                    break
        return removed

    def to_bytes(self) -> bytes:
        """Return the text in the encoding that it came in."""
        text = self._byte_order_mark + "".join(self._lines)
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise FewtagError(f"{self._path} cannot hold its tags. Save it as UTF-8.") from error

    def says_nothing(self) -> bool:
        """Return whether it has neither a tag nor a note."""
        return not any(map(_TAG.search, self._lines))

    def _tag_line_numbers(self) -> list[int]:
        """Return the first line, and each later one that is not indented or continues a list."""
        numbers = [0]
        for number, line in enumerate(self._lines[1:], start=1):
            follows_separator = self._lines[number - 1].rstrip().endswith(tuple(_SEPARATORS))
            continues_list = numbers[-1] == number - 1 and follows_separator
            if line.strip() and (continues_list or not line[0].isspace()):
                numbers.append(number)
        return numbers

    def _remove_from_line(self, number: int, tag: str) -> bool:
        """Remove `tag` once, with the separator to a neighbour, and return whether it was there."""
        line = self._lines[number]
        matches = list(_TAG.finditer(line))
        keys = [tag_key(match[0]) for match in matches]
        if tag_key(tag) not in keys:
            return False
        position = keys.index(tag_key(tag))
        start, end = matches[position].span()
        if position > 0:
            start = matches[position - 1].end()
        elif len(matches) > 1:
            end = matches[1].start()
        elif not any(later[:1].isspace() for later in self._lines[number + 1 :]):
            # The empty line goes too, unless a note could then become the first line.
            start = 0
            end = len(line)
        self._lines[number] = line[:start] + line[end:]
        return True
