"""A folder of images with their tags, as a table. An image with no tags anywhere is unknown.

fewtag's own guesses are left out, or it would learn from its mistakes.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import Finder
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.journal import Journal, Kind
from fewtag.formats.sidecars.layers import KINDS as KINDS
from fewtag.formats.sidecars.layers import Layers
from fewtag.images.find import distinct_images
from fewtag.labels.names import Vocabulary, label_key
from fewtag.labels.table import LabelTable, Row

log = logging.getLogger(__name__)
_MOST_NAMED = 10


def read_table(root: Path, kind: str, keep_guesses: bool = False) -> LabelTable:
    """`kind` is txt, xmp or embedded."""
    reader = _Reader(kind, keep_guesses, warn=True)
    found = list(reader.tagged(root))
    reader.report(root)
    listed = [
        (Row(image.absolute(), str(image), str(image.relative_to(root))), tags)
        for image, tags in found
        if tags is not None
    ]
    if not listed:
        raise FewtagError(f"No picture in {root} has tags that a person gave it. Tag a few.")
    if untagged := len(found) - len(listed):
        log.info("Left out %d images of %s that have no tags from a person.", untagged, root)
    return LabelTable.from_lists(listed)


def has_tags(
    root: Path,
    kind: str,
    among: int | None = None,
    keep_guesses: bool = False,
    copied_answers: bool = True,
) -> bool:
    """Whether any image has some, or any `among` the first ones.

    `copied_answers` are those that fewtag wrote, having read them elsewhere. The ones that it
    read from the names of the folders never count.
    """
    reader = _Reader(kind, keep_guesses, warn=False)

    def counts(image: Path, tags: list[str]) -> bool:
        if set(tags) - set(reader.answers.get(image, ())):
            return True
        folders = set(map(label_key, image.relative_to(root).parent.parts))
        return copied_answers and folders.isdisjoint(map(label_key, tags))

    if any(tags and counts(image, tags) for image, tags in islice(reader.tagged(root), among)):
        return True
    if kind in KINDS and copied_answers:
        reader.report(root)
    return False


@dataclass
class _Reader:
    kind: str
    keep_guesses: bool
    warn: bool
    faults: dict[str, None] = field(default_factory=dict)
    answers: dict[Path, list[str]] = field(default_factory=dict)
    guesses: dict[Path, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._sidecar_kind: Kind = "txt" if self.kind == "txt" else "xmp"
        self._finder = Finder(KINDS[self._sidecar_kind])
        self._journal = lru_cache(maxsize=8)(Journal)

    def tagged(self, root: Path) -> Iterator[tuple[Path, list[str] | None]]:
        """Each image with its tags, or with None if nobody has said."""
        for image in distinct_images(root):
            try:
                said = [self._tags(one) for one in self._finder.shot(image)]
            except (FewtagError, OSError) as error:
                self.faults[str(error)], said = None, []
            tags = dict.fromkeys(tag for one in said for tag in one or [])
            usable = [tag for tag in tags if self._is_label(tag, image)]
            # Photo tools write a sidecar for any edit, so only an empty .txt file says "none".
            says_none = self.kind == "txt" and not tags and [] in said
            yield image, usable if usable or says_none else None

    def report(self, root: Path) -> None:
        for fault in islice(self.faults, _MOST_NAMED):
            log.warning("Not read: %s", fault)
        if len(self.faults) > _MOST_NAMED:
            log.warning("Not read: %d more.", len(self.faults) - _MOST_NAMED)
        if count := sum(self.guesses.values()):
            log.info(
                "Left out %d tags in %s that fewtag guessed. --read guesses=keep takes them too.",
                count,
                root,
            )

    def _tags(self, image: Path) -> list[str] | None:
        shot = self._finder.shot(image)
        try:
            path = self._finder.place(image)
        except FewtagError:
            if self.kind == "embedded":
                return embedded_keywords(image, self.warn)
            if self._finder.existing(image):
                raise
            return None
        with self._journal(image.parent).locked() as lines:
            line = None if self.keep_guesses else lines.get(path.name)
            layers = Layers(self._sidecar_kind, path, shot, line, self.warn)
        if self.kind == "embedded":
            return layers.embedded()
        self.answers[image] = layers.answers
        self.guesses[path] = len(layers.ours) - len(layers.answers)
        if self.kind == "txt" and layers.theirs is None and not layers.answers:
            return None
        # Lightroom keeps a JPEG's keywords inside it, whatever its raw file's sidecar says.
        inside = layers.embedded() if self.kind == "xmp" and len(shot) > 1 else []
        return [*layers.their_sidecar().tags(), *layers.answers, *inside]

    def _is_label(self, tag: str, image: Path) -> bool:
        try:
            Vocabulary([tag])
        except FewtagError as error:
            self.faults[f"a tag of {image}. {error}"] = None
            return False
        return True
