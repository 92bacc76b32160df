"""The records of an answers file. An edit sets one cell, and a change is edits made together."""

from collections.abc import Container
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from fewtag.labels.table import Answer

Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Corners: TypeAlias = tuple[Fraction, Fraction, Fraction, Fraction]
Word: TypeAlias = Literal["unknown", "unfiled", "unlisted", "no", "yes"]
WORDS: tuple[Word, ...] = ("unknown", "unfiled", "unlisted", "no", "yes")
"""Each `Answer`, as it is written."""
UNSEEN = "?"
"""Starts the key of a picture that version 1 knew by its path, and that has not been seen since."""


class _Record(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class _Edit(_Record, frozen=True, tag_field="set"):
    """The fields without a default name the cell, and the defaults mean that it is empty."""


class Name(_Edit, frozen=True, tag="label"):
    """A label is its number, so it keeps its answers under any name, and while it has none."""

    label: int
    written: str = ""


class Said(_Edit, frozen=True, tag="answer"):
    """`picture` is the SHA-256 of its file."""

    label: int
    picture: str
    answer: Word = "unknown"
    boxes: tuple[Corners, ...] = ()
    skipped: bool = False

    @property
    def value(self) -> Answer:
        return Answer(WORDS.index(self.answer))


class Cut(_Edit, frozen=True, tag="cut"):
    label: int
    cut: Fraction | None = None


class Audit(_Edit, frozen=True, tag="audit"):
    """Each stratum's size, and its pictures in the order drawn. `cut` is the one audited."""

    label: int
    cut: float = 0.0
    sizes: tuple[int, ...] = ()
    drawn: tuple[tuple[str, ...], ...] = ()


class Grouping(_Edit, frozen=True, tag="group"):
    group: str
    labels: tuple[int, ...] = ()
    required: bool = True

    def among(self, labels: Container[int]) -> "Grouping":
        """Without its other labels. Their pictures show none of the rest, so none need apply."""
        left = tuple(label for label in self.labels if label in labels)
        if len(left) < 2:
            return Grouping(self.group)
        return Grouping(self.group, left, self.required and left == self.labels)


class Place(_Edit, frozen=True, tag="place"):
    """Where a picture, the "folder" or the "tagger" was last seen, relative to the file."""

    of: str
    path: str = ""


class Imported(_Edit, frozen=True, tag="imported"):
    """Examples with this digest have been taken in."""

    digest: str
    done: bool = False


Edit: TypeAlias = Name | Said | Cut | Audit | Grouping | Place | Imported


class Change(_Record, frozen=True):
    """One line. `did` tells a person what it was, and is empty for what cannot be undone."""

    number: int
    edits: tuple[Edit, ...]
    time: str = ""
    did: str = ""
    undoes: int | None = None
    redoes: int | None = None


def cell_of(edit: Edit) -> Edit:
    """The edit that empties the same cell. It also serves as that cell's key."""
    fields = edit.__struct_fields__[: -len(edit.__struct_defaults__)]
    return type(edit)(*(getattr(edit, field) for field in fields))
