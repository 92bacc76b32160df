"""What the kinds of sidecar share, and where each picture's is."""

import os
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

from fewtag._common.errors import FewtagError
from fewtag.images.find import stand_in
from fewtag.images.kinds import RAW_SUFFIXES, SUFFIXES

MAX_SIDECAR_BYTES = 20_000_000
Traces = dict[str, list[str]]
"""What a kind must remember of an addition, besides the tags, to take back exactly that."""


class Sidecar(ABC):
    """One sidecar's content. `data` is None for a file that does not exist yet.

    `embedded` gives the keywords inside the picture. A tag in a tree is `Animals|Dog`.
    """

    suffix: ClassVar[str]
    forbidden: ClassVar[str]
    """Characters that no tag can hold."""
    prefers_full_name: ClassVar[bool]
    """Whether a new file is `a.jpg.suffix`, and not `a.suffix`."""

    @abstractmethod
    def __init__(self, data: bytes | None, path: Path, embedded: Callable[[], list[str]]): ...

    @abstractmethod
    def tags(self) -> list[str]: ...

    @abstractmethod
    def lacking(self, tags: Sequence[str]) -> list[str]:
        """Those of `tags` that it does not have yet."""

    @abstractmethod
    def add(self, tags: Sequence[str]) -> Traces: ...

    @abstractmethod
    def remove(self, tags: Sequence[str], traces: Traces | None) -> list[str]:
        """Undo `add` in a file that was edited since, and return the tags that were still there.

        A journal of version 1 has no traces.
        """

    @abstractmethod
    def to_bytes(self) -> bytes: ...

    @abstractmethod
    def says_nothing(self) -> bool:
        """Whether nothing would be lost with the file."""


def read_sidecar(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_SIDECAR_BYTES:
        raise FewtagError(f"{path} is no file, or is over the limit of 20 MB for a sidecar.")
    return path.read_bytes()


class Finder:
    """Finds the sidecar of each image. One instance is one run."""

    def __init__(self, kind: type[Sidecar]) -> None:
        self._kind = kind
        self._by_stem = lru_cache(maxsize=64)(_by_stem)

    def existing(self, image: Path) -> Path | None:
        """`a.jpg.xmp`, or else `a.xmp` unless that is another picture's."""
        short = self._named(image, image.stem)
        return self._named(image, image.name) or (
            short if short and image in self._owners(image) else None
        )

    def place(self, image: Path) -> Path:
        """Where the sidecar is, or would be made. It is an error if that could be another's."""
        if path := self._named(image, image.name):
            return path
        owners, full = self._owners(image), image.with_name(image.name + self._kind.suffix)
        short = self._named(image, image.stem)
        if self._kind.prefers_full_name:
            # Lightroom reads a raw file's sidecar only under the short name.
            raws = [one for one in owners if _is_raw(one) and not self._named(one, one.name)]
            if not (short or raws) or image not in owners:
                return full
        path = short or image.with_suffix(self._kind.suffix)
        if image not in owners or any(one not in self.shot(image) for one in owners):
            raise FewtagError(
                f"{path} could belong to {image.name} or to another picture of that name. "
                f"Rename one of the pictures, or name its sidecar {full.name}."
            )
        return path

    def shot(self, image: Path) -> list[Path]:
        """The files of one exposure: raw files with their JPEG, or else `image` alone."""
        owners = self._owners(image)
        return owners if image in owners and any(map(_is_raw, owners)) else [image]

    def _owners(self, image: Path) -> list[Path]:
        """The pictures that `a.xmp` could belong to. Where there is a raw file, it is the raw's."""
        names = self._by_stem(image.parent).get(image.stem.casefold(), [])
        found = [image.with_name(name) for name in dict.fromkeys([image.name, *names])]
        if not (raws := list(filter(_is_raw, found))):
            return found
        twins = {stand_in(raw).name.casefold() for raw in raws}
        return [one for one in found if one in raws or one.name.casefold() in twins]

    def _named(self, image: Path, stem: str) -> Path | None:
        suffixes = (self._kind.suffix, self._kind.suffix.upper())
        return next(
            filter(os.path.lexists, (image.with_name(stem + one) for one in suffixes)), None
        )


def _is_raw(path: Path) -> bool:
    return path.suffix.lower() in RAW_SUFFIXES


def _by_stem(folder: Path) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in sorted(folder.iterdir()):
        if path.suffix.lower() in SUFFIXES:
            names[path.stem.casefold()].append(path.name)
    return names
