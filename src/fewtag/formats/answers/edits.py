"""The lines of an answers file.

A review is a set of cells, such as one label's name or one answer. An edit sets one cell, and a
change is a line of edits that were made together.

A picture is known by its *key*. That is the digest of its pixels, so that it keeps its answers
when it is moved or its metadata is edited. Where only the SHA-256 of the file is known, as for a
saved tagger's examples, the key is that with `FILE_KEY` before it, until the file turns up.
"""

from collections.abc import Callable, Container
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct
from msgspec.structs import replace

from fewtag.labels.table import Answer

Fraction: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Corners: TypeAlias = tuple[Fraction, Fraction, Fraction, Fraction]
AnswerWord: TypeAlias = Literal["unknown", "unfiled", "unlisted", "no", "yes"]
ANSWER_WORDS: tuple[AnswerWord, ...] = ("unknown", "unfiled", "unlisted", "no", "yes")
"""How each `Answer` is written."""
FILE_KEY = "file:"
FOLDER = "folder"
TAGGER = "tagger"


class _Edit(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="set"):
    """The fields without a default name the cell. The defaults mean that the cell is empty."""


class LabelEdit(_Edit, frozen=True, tag="label"):
    """A label is its number, so it keeps its answers when it is renamed or removed."""

    label: int
    written: str = ""


class AnswerEdit(_Edit, frozen=True, tag="answer"):
    """`checked`: the answer looked wrong, and the person has given it again."""

    label: int
    picture: str
    answer: AnswerWord = "unknown"
    boxes: tuple[Corners, ...] = ()
    skipped: bool = False
    checked: bool = False

    @property
    def value(self) -> Answer:
        """Return the answer as a label table holds it."""
        return Answer(ANSWER_WORDS.index(self.answer))

    @property
    def is_firm(self) -> bool:
        """Return whether the answer is a yes or a no."""
        return self.answer in ("yes", "no")


class AskedEdit(_Edit, frozen=True, tag="asked"):
    """fewtag chose this picture for this label. That stays so if the answer is corrected."""

    label: int
    picture: str
    asked: bool = False


class CutEdit(_Edit, frozen=True, tag="cut"):
    """The cut that a person has set in place of the tagger's."""

    label: int
    cut: Fraction | None = None


class ShareEdit(_Edit, frozen=True, tag="share"):
    """The share of the folder that a cut let pass when it was set. New fits keep to that."""

    label: int
    cut: Fraction
    share: Fraction | None = None


class UnlabelledEdit(_Edit, frozen=True, tag="unlabelled"):
    """The examples list this picture as showing no label at all, as they would a sound part."""

    picture: str
    unlabelled: bool = False


class AuditEdit(_Edit, frozen=True, tag="audit"):
    """A random sample of the pictures that were unanswered when the audit began.

    sizes: how many pictures each stratum had. drawn: each stratum's sample, in the order drawn.
    confirmed: how many of the folder's pictures already had a yes.
    """

    label: int
    cut: float = 0.0
    sizes: tuple[int, ...] = ()
    drawn: tuple[tuple[str, ...], ...] = ()
    confirmed: int = 0


class GroupEdit(_Edit, frozen=True, tag="group"):
    """Labels that exclude each other. If `required`, one of them always applies."""

    group: str
    labels: tuple[int, ...] = ()
    required: bool = True

    def among(self, labels: Container[int]) -> "GroupEdit":
        """Return the group with only these of its labels, or an empty one if few are left.

        A picture may show a label that was left out, so then none of the rest need apply.
        """
        remaining = tuple(label for label in self.labels if label in labels)
        if len(remaining) < 2:
            return GroupEdit(self.group)
        return GroupEdit(self.group, remaining, self.required and remaining == self.labels)


class InspectionEdit(_Edit, frozen=True, tag="inspection"):
    """The label for whatever is unusual, and the share of sound pictures that may be rejected."""

    unusual: int | None = None
    false_rejects: Fraction | None = None


class PlaceEdit(_Edit, frozen=True, tag="place"):
    """Where a picture, the `FOLDER` or the `TAGGER` was last seen, relative to the file."""

    of: str
    path: str = ""


class PixelsEdit(_Edit, frozen=True, tag="pixels"):
    """The picture with the key `of` has turned up. From the first line on, read it as `pixels`."""

    of: str
    pixels: str = ""


class ImportEdit(_Edit, frozen=True, tag="imported"):
    """Opens a change that copies in what the command named. `digest` sums that up.

    files: the example files that it came from. tagger: whether it came from a saved tagger.
    """

    digest: str
    done: bool = False
    files: tuple[str, ...] = ()
    tagger: bool = False


Edit: TypeAlias = (
    LabelEdit
    | AnswerEdit
    | AskedEdit
    | CutEdit
    | ShareEdit
    | UnlabelledEdit
    | AuditEdit
    | GroupEdit
    | InspectionEdit
    | PlaceEdit
    | PixelsEdit
    | ImportEdit
)


class Change(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One line. `did` tells a person what it was, and is empty for what cannot be undone."""

    number: int
    edits: tuple[Edit, ...]
    time: str = ""
    did: str = ""
    undoes: int | None = None
    redoes: int | None = None

    @property
    def imported(self) -> ImportEdit | None:
        """Return the note that opens this change, if it is an import."""
        if self.edits and isinstance(self.edits[0], ImportEdit):
            return self.edits[0]
        return None


def cell_of(edit: Edit) -> Edit:
    """Return the edit that empties the same cell. It also serves to name that cell."""
    naming_fields = edit.__struct_fields__[: -len(edit.__struct_defaults__)]
    return type(edit)(*(getattr(edit, field) for field in naming_fields))


def with_keys(change: Change, new_key: Callable[[str], str]) -> Change:
    """Return the change with each picture's key passed through `new_key`."""
    edits = []
    for edit in change.edits:
        if isinstance(edit, AnswerEdit | AskedEdit | UnlabelledEdit):
            edit = replace(edit, picture=new_key(edit.picture))
        elif isinstance(edit, PlaceEdit) and edit.of not in (FOLDER, TAGGER):
            edit = replace(edit, of=new_key(edit.of))
        elif isinstance(edit, AuditEdit):
            drawn = tuple(tuple(map(new_key, stratum)) for stratum in edit.drawn)
            edit = replace(edit, drawn=drawn)
        edits.append(edit)
    return replace(change, edits=tuple(edits))
