"""What the kinds of sidecar share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from fewtag._common.errors import FewtagError
from fewtag.labels.names import label_key

MAX_SIDECAR_BYTES = 20_000_000
Traces = dict[str, list[str]]
"""What a kind must remember of an addition, besides the tags, to take back exactly that."""


def no_keywords() -> list[str]:
    """Return the keywords inside a picture that has none, or is not looked at."""
    return []


class Sidecar(ABC):
    """One sidecar's content. A tag in a tree is written `Animals|Dog`."""

    suffix: ClassVar[str]
    forbidden: ClassVar[str]
    """Characters that no tag can hold."""
    prefers_full_name: ClassVar[bool]
    """Whether a new file is `a.jpg.suffix`, and not `a.suffix`."""

    def __init__(
        self,
        data: bytes | None,
        path: Path,
        embedded: Callable[[], list[str]] = no_keywords,
        encoding: str | None = None,
    ) -> None:
        """Parse `data`, which is None for a file that does not exist yet.

        `embedded` gives the keywords inside the picture, and `encoding` is a user's choice.
        """
        self._path = path
        self._embedded = embedded
        self._chosen_encoding = encoding
        self._parse(data)

    @abstractmethod
    def _parse(self, data: bytes | None) -> None:
        """Read the content, or start an empty one."""

    @abstractmethod
    def tags(self) -> list[str]:
        """Return its tags, in its own spelling."""

    @abstractmethod
    def lacking(self, tags: Sequence[str]) -> list[str]:
        """Return those of `tags` that it does not have."""

    @abstractmethod
    def add(self, tags: Sequence[str]) -> Traces:
        """Add tags that it lacks, and return what `remove` needs to know."""

    @abstractmethod
    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        """Undo `add` in a file that was edited since, and return the tags that were still there.

        Without traces, it is not known how they were added.
        """

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Return the file's content."""

    @abstractmethod
    def says_nothing(self) -> bool:
        """Return whether nothing would be lost with the file."""


def read_sidecar(path: Path) -> bytes | None:
    """Return a sidecar's bytes, or None if there is no such file."""
    if not os.path.lexists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_SIDECAR_BYTES:
        raise FewtagError(f"{path} is no file, or is over the limit of 20 MB for a sidecar.")
    return path.read_bytes()


def tag_key(tag: str) -> str:
    """Return a text that is equal for all spellings of a tag, such as `long_hair`, `Long hair`."""
    return label_key(tag.replace("_", " ")) or tag


def tag_keys(tags: Iterable[str]) -> set[str]:
    """Return the keys of these tags."""
    return set(map(tag_key, tags))


def among(tags: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return the tags that are in `others`, in any spelling."""
    keys = tag_keys(others)
    return [tag for tag in tags if tag_key(tag) in keys]


def without(tags: Iterable[str], others: Iterable[str]) -> list[str]:
    """Return the tags that are not in `others`, in any spelling."""
    keys = tag_keys(others)
    return [tag for tag in tags if tag_key(tag) not in keys]


def distinct(tags: Iterable[str]) -> list[str]:
    """Return each tag once, in its first spelling."""
    by_key: dict[str, str] = {}
    for tag in tags:
        by_key.setdefault(tag_key(tag), tag)
    return list(by_key.values())
