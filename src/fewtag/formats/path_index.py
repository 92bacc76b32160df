"""Matching a path, as somebody wrote it, to the files that exist."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

Spelling = tuple[str, ...]


def spelling(path: Path | str) -> Spelling:
    """Return a path's parts, alike for either slash, letter case and form of accents."""
    text = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


class PathIndex:
    """Looks paths up by how they end, in constant time even if all have the same name."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(dict.fromkeys(paths))
        self._spellings = [spelling(path) for path in self._paths]
        self._indexes: dict[tuple[int, bool], dict[Spelling, list[Path]]] = {}

    def ending_in(self, reference: Path | str) -> list[Path]:
        """Return every path that ends in the whole of `reference`, with or without the suffix."""
        ending = spelling(reference)
        if not ending:
            return []
        for with_suffix in (True, False):
            matches = self._index(len(ending), with_suffix).get(ending)
            if matches:
                return list(matches)
        return []

    def _index(self, length: int, with_suffix: bool) -> dict[Spelling, list[Path]]:
        """Return the paths by their last `length` parts. It is made when first needed."""
        if (length, with_suffix) not in self._indexes:
            index = defaultdict(list)
            for path, parts in zip(self._paths, self._spellings, strict=True):
                if len(parts) >= length:
                    name = parts[-1] if with_suffix else PurePosixPath(parts[-1]).stem
                    index[(*parts[-length:-1], name)].append(path)
            self._indexes[length, with_suffix] = index
        return self._indexes[length, with_suffix]
