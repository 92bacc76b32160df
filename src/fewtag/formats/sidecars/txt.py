"""`.txt` sidecars: one line of tags, joined by commas or semicolons."""

import re
from collections.abc import Sequence
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import Sidecar
from fewtag.labels.names import label_key

_BOX = re.compile(r"\s*\d+( +[\d.e-]+){4,}\s*$", re.MULTILINE)
_BYTE_ORDER_MARK = "\ufeff"


class TextSidecar(Sidecar):
    suffix, forbidden, prefers_full_name = ".txt", ",", False

    def __init__(self, data: bytes | None, path: Path, image: Path) -> None:
        try:
            text = "\n" if data is None else data.decode()
        except UnicodeDecodeError as error:
            raise FewtagError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
        self._start = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK)
        self._line = text.removeprefix(_BYTE_ORDER_MARK).rstrip()
        self._end = text[len(self._start + self._line) :]
        if _BOX.match(self._line):
            raise FewtagError(f"{path} holds YOLO boxes, not tags. Those need a data.yaml.")

    def tags(self) -> list[str]:
        return [tag.strip() for tag in re.split(r"[,;\r\n]", self._line) if tag.strip()]

    def add(self, tags: Sequence[str]) -> None:
        separator = " " if self._line.endswith(",") else ", " * bool(self._line)
        self._line += separator + ", ".join(tags)

    def remove(self, tags: Sequence[str]) -> None:
        keys = set(map(label_key, tags))
        lines = [
            ",".join(tag for tag in line.split(",") if label_key(tag) not in keys).strip(" ")
            for line in re.split(r"(\r?\n)", self._line)
        ]
        self._line = "".join(lines).strip()

    def to_bytes(self) -> bytes:
        return (self._start + self._line + self._end).encode()

    def says_nothing(self) -> bool:
        return not self.tags()
