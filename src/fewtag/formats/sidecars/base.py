"""What the kinds of sidecar share."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from fewtag._common.errors import FewtagError
from fewtag.images.find import SUFFIXES

MAX_SIDECAR_BYTES = 20_000_000


class Sidecar(ABC):
    """One sidecar's content. `data` is None for a file that does not exist yet."""

    suffix: ClassVar[str]
    forbidden: ClassVar[str]
    """Characters that the format gives a meaning to."""
    prefers_full_name: ClassVar[bool]
    """Whether a new file is `a.jpg.suffix`, and not `a.suffix`."""

    @abstractmethod
    def __init__(self, data: bytes | None, path: Path, image: Path) -> None: ...

    @abstractmethod
    def tags(self) -> list[str]: ...

    @abstractmethod
    def add(self, tags: Sequence[str]) -> None: ...

    @abstractmethod
    def remove(self, tags: Sequence[str]) -> None: ...

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def says_nothing(self) -> bool:
        """Whether nothing would be lost with the file."""


def load(kind: type[Sidecar], path: Path, image: Path) -> Sidecar:
    if not path.exists():
        return kind(None, path, image)
    if not path.is_file() or path.stat().st_size > MAX_SIDECAR_BYTES:
        raise FewtagError(f"{path} is no file, or is over the limit of 20 MB for a sidecar.")
    return kind(path.read_bytes(), path, image)


class Finder:
    """Finds the sidecar of each image. One instance is one run."""

    def __init__(self, kind: type[Sidecar]) -> None:
        self._kind = kind
        self._stems = lru_cache(maxsize=64)(_stems)

    def existing(self, image: Path) -> Path | None:
        """`a.jpg.xmp`, or else `a.xmp`, which is an error if two pictures are called `a`."""
        suffixes = (self._kind.suffix, self._kind.suffix.upper())
        for stem in (image.name, image.stem):
            for path in (image.with_name(stem + suffix) for suffix in suffixes):
                if os.path.lexists(path):
                    return path if stem == image.name else self._unshared(path, image)
        return None

    def new(self, image: Path) -> Path:
        if self._kind.prefers_full_name:
            return image.with_name(image.name + self._kind.suffix)
        return self._unshared(image.with_suffix(self._kind.suffix), image)

    def _unshared(self, path: Path, image: Path) -> Path:
        if self._stems(image.parent)[image.stem.casefold()] > 1:
            raise FewtagError(
                f"{path} could belong to {image.name} or to another picture of that name. "
                "Rename one of the pictures."
            )
        return path


def _stems(folder: Path) -> Counter[str]:
    images = (one for one in folder.iterdir() if one.suffix.lower() in SUFFIXES)
    return Counter(one.stem.casefold() for one in images)
