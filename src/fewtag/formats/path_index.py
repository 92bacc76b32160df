"""Matching a path, as somebody wrote it, to the files that exist."""

import os
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path


def spelling(path: Path | str) -> tuple[str, ...]:
    """Return a path's parts, alike for either slash, either letter case and any form of accents."""
    text = unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/")
    return tuple(part for part in text.split("/") if part not in ("", "."))


class PathIndex:
    """Looks paths up by how they end.

    Written backwards and sorted, the paths with one ending stand together. So a look-up is a binary
    search, however many files share a name such as `front.jpg`.
    """

    def __init__(self, paths: Iterable[Path | str]) -> None:
        self._paths = list(dict.fromkeys(map(str, paths)))

    def ending_in(self, reference: Path | str) -> list[Path]:
        """Return the paths whose last parts are all of `reference`, with or without the suffix."""
        ending = _backwards(reference)
        if not ending:
            return []
        paths = _starting_with(ending, self._with_suffixes)
        return paths or _starting_with(ending, self._without_suffixes)

    @cached_property
    def _with_suffixes(self) -> list[tuple[str, str]]:
        return sorted((_backwards(path), path) for path in self._paths)

    @cached_property
    def _without_suffixes(self) -> list[tuple[str, str]]:
        pairs = []
        for path in self._paths:
            without_suffix, _ = os.path.splitext(path)  # noqa: PTH122 (it is faster)
            pairs.append((_backwards(without_suffix), path))
        return sorted(pairs)


def _backwards(path: Path | str) -> str:
    """Return `c.jpg/b/a/` for `a/b/c.jpg`."""
    return "".join(f"{part}/" for part in reversed(spelling(path)))


def _starting_with(start: str, pairs: list[tuple[str, str]]) -> list[Path]:
    """Return the paths of those sorted `pairs` whose backward spelling begins with `start`."""
    paths = []
    index = bisect_left(pairs, (start,))
    while index < len(pairs) and pairs[index][0].startswith(start):
        paths.append(Path(pairs[index][1]))
        index += 1
    return paths
