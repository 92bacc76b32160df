"""A folder of images with their tags, as a table. An image with no tags anywhere is unknown.

fewtag's own guesses are left out, or it would learn from its mistakes. One that a person deleted
is a firm no.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats.sidecars.base import distinct, tag_key, without
from fewtag.formats.sidecars.embedded import embedded_keywords
from fewtag.formats.sidecars.finder import Finder
from fewtag.formats.sidecars.journal import Journal
from fewtag.formats.sidecars.layers import LayeredSidecar
from fewtag.formats.sidecars.ownership import sidecar_files
from fewtag.formats.sidecars.record import KINDS, Kind
from fewtag.formats.sidecars.txt import TextSidecar
from fewtag.images.find import distinct_images
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

log = logging.getLogger(__name__)
_MOST_FAULTS_NAMED = 10


@dataclass
class _PictureTags:
    """What people have said of one picture.

    `copied` are those among `yes` that fewtag wrote, having read them elsewhere.
    """

    yes: list[str] = field(default_factory=list)
    copied: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    has_empty_file: bool = False


def read_table(
    root: Path, kind: str, keep_guesses: bool = False, encoding: str | None = None
) -> LabelTable:
    """Return the tags of the pictures below `root`. `kind` is txt, xmp or embedded."""
    reader = _Reader(kind, keep_guesses, warn=True, encoding=encoding)
    spellings: dict[str, str] = {}
    entries = []
    untagged_count = 0
    for image, tags in reader.pictures(root):
        yes = [spellings.setdefault(tag_key(tag), tag) for tag in tags.yes]
        no = [spellings.setdefault(tag_key(tag), tag) for tag in tags.deleted]
        if yes:
            others = Answer.UNLISTED
        elif no:
            others = Answer.UNKNOWN
        elif tags.has_empty_file:
            others = Answer.NO
        else:
            untagged_count += 1
            continue
        row = Row(image.absolute(), str(image), str(image.relative_to(root)))
        entries.append(ImageAnswers(row, yes, no, others=others))
    reader.report(root)
    if not entries:
        raise FewtagError(f"No picture in {root} has tags that a person gave it. Tag a few.")
    if untagged_count:
        log.info("Left out %d images of %s that have no tags from a person.", untagged_count, root)
    return LabelTable.from_entries(entries)


def has_tags(
    root: Path,
    kind: str,
    among: int | None = None,
    keep_guesses: bool = False,
    copied_answers: bool = True,
) -> bool:
    """Return whether any image has a person's tags, or any `among` the first ones.

    With `copied_answers`, deleted guesses count too, and so do the answers that fewtag wrote,
    unless it read them from the names of the folders.
    """
    reader = _Reader(kind, keep_guesses, warn=False)
    for image, tags in islice(reader.pictures(root), among):
        if without(tags.yes, tags.copied):
            return True
        folder_names = image.relative_to(root).parent.parts
        is_from_folders = without(tags.copied, folder_names) != tags.copied
        if copied_answers and (tags.deleted or (tags.copied and not is_from_folders)):
            return True
    if kind in KINDS and copied_answers:
        reader.report(root)
    return False


class _Reader:
    """Reads one kind of tags, and keeps what there is to report."""

    def __init__(self, kind: str, keep_guesses: bool, warn: bool, encoding: str | None = None):
        self._kind = kind
        self._keep_guesses = keep_guesses
        self._warn = warn
        self._encoding = encoding
        # Keywords inside a photo may be copies of the guesses in its XMP sidecar.
        self._sidecar_kind: Kind = "txt" if kind == "txt" else "xmp"
        self._finder = Finder(KINDS[self._sidecar_kind])
        self._journal_of = lru_cache(maxsize=8)(Journal)
        self._faults: list[str] = []
        self._code_pages: set[str] = set()
        self._guess_counts: dict[Path, int] = {}

    def pictures(self, root: Path) -> Iterator[tuple[Path, _PictureTags]]:
        """Yield each picture with its tags. A raw file and its JPEG each get those of both."""
        for image in distinct_images(root):
            tags = _PictureTags()
            try:
                for member in self._finder.shot(image):
                    self._collect(member, tags)
            except (FewtagError, OSError) as error:
                self._faults.append(str(error))
                tags = _PictureTags()
            if tags.yes:
                tags.has_empty_file = False
            tags.yes = [tag for tag in distinct(tags.yes) if self._is_label(tag, image)]
            tags.deleted = _not_refiled(distinct(tags.deleted), tags.yes)
            yield image, tags

    def report(self, root: Path) -> None:
        """Log what could not be read, and how many guesses were left out."""
        faults = list(dict.fromkeys(self._faults))
        for fault in faults[:_MOST_FAULTS_NAMED]:
            log.warning("Not read: %s", fault)
        if len(faults) > _MOST_FAULTS_NAMED:
            log.warning("Not read: %d more.", len(faults) - _MOST_FAULTS_NAMED)
        if self._code_pages and not self._encoding:
            log.warning(
                "Read sidecars in %s as %s. If letters look wrong, add --read encoding=NAME.",
                root,
                listing(sorted(self._code_pages)),
            )
        guess_count = sum(self._guess_counts.values())
        if guess_count:
            log.info(
                "Left out %d tags in %s that fewtag guessed. --read guesses=keep takes them too.",
                guess_count,
                root,
            )

    def _collect(self, image: Path, tags: _PictureTags) -> None:
        """Add to `tags` what is said of one file."""
        if self._kind == "embedded":
            tags.yes += self._embedded(image)
            return
        sidecars = self._sidecars(image)
        if not sidecars:
            return
        for sidecar in sidecars:
            tags.deleted += sidecar.layer.deleted
        sidecar = sidecars[0]
        layer = sidecar.layer
        theirs = sidecar.their_sidecar()
        their_tags = theirs.tags()
        if isinstance(theirs, TextSidecar) and not theirs.encoding.startswith("utf"):
            self._code_pages.add(theirs.encoding)
        if self._keep_guesses:
            tags.yes += their_tags + layer.tags
        else:
            tags.yes += without(their_tags, layer.unproven) + layer.answers
            tags.copied += layer.answers
            guesses = without(layer.tags, layer.answers) + layer.unproven
            self._guess_counts[sidecar.file.path] = len(guesses)
        # Lightroom keeps a JPEG's keywords inside it, whatever its raw file's sidecar says.
        if self._kind == "xmp" and len(sidecar.file.shot) > 1:
            tags.yes += sidecar.embedded
        # Photo tools write a sidecar for any edit, so only an empty .txt file says "none".
        if self._kind == "txt" and sidecar.theirs is not None and not their_tags:
            tags.has_empty_file = True

    def _embedded(self, image: Path) -> list[str]:
        sidecars = []
        if not self._keep_guesses:
            with suppress(FewtagError):
                sidecars = self._sidecars(image)
        if sidecars:
            return sidecars[0].embedded
        return embedded_keywords(image, self._warn, self._encoding)

    def _sidecars(self, image: Path) -> list[LayeredSidecar]:
        journal = self._journal_of(image.parent)
        with journal.locked():
            files = sidecar_files(self._sidecar_kind, image, self._finder, journal)
            return [LayeredSidecar(file, self._warn, self._encoding) for file in files]

    def _is_label(self, tag: str, image: Path) -> bool:
        try:
            Vocabulary([tag])
        except FewtagError as error:
            self._faults.append(f"a tag of {image}. {error}")
            return False
        return True


def _not_refiled(deleted: list[str], present: list[str]) -> list[str]:
    """Return the deleted tags that a person has not put back, under the same parent or another."""
    present_leaves = [tag.rpartition("|")[2] for tag in present]
    return [tag for tag in deleted if without([tag.rpartition("|")[2]], present_leaves)]
