"""Matching a path, as somebody wrote it, to the files that exist."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def spelling(path: Path | str) -> tuple[str, ...]:
    """A path's parts, alike for either slash, either letter case and either form of accents."""
    text = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


class PathIndex:
    """Looks paths up by how they end."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            for name in {*spelling(path.name)[-1:], *spelling(path.stem)[-1:]}:
                self._by_name[name].append(path)

    def ending_in(self, reference: Path | str) -> list[Path]:
        """Every path whose last parts are the whole of `reference`, with or without the suffix."""
        tail = spelling(reference)
        named = self._by_name.get(tail[-1], []) if tail else []
        exact = [path for path in named if spelling(path)[-len(tail) :] == tail]
        return exact or [
            one for one in named if spelling(one.with_suffix(""))[-len(tail) :] == tail
        ]
