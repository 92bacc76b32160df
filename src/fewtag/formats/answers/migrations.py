"""Reading the answers files of earlier versions.

Version 1 was a header, then a row of the plain table for each picture's path. Version 2 was a log
as today, but it knew a picture by the SHA-256 of its file, and not which answers were asked.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fewtag._common.errors import FewtagError, ImageError, first_line
from fewtag.formats.answers.edits import (
    ANSWER_WORDS,
    FILE_KEY,
    FOLDER,
    TAGGER,
    AnswerEdit,
    AskedEdit,
    AuditEdit,
    Change,
    CutEdit,
    Edit,
    Fraction,
    ImportEdit,
    LabelEdit,
    PixelsEdit,
    PlaceEdit,
    with_keys,
)
from fewtag.formats.answers.store import AnswerStore
from fewtag.formats.references import reference_to
from fewtag.images.content import content_digest, pixel_digest
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_PATH_KEY = "?"
"""Starts the key of a picture that version 1 knew by its path, and that has not been seen since."""
_DEFAULT_ENDING = "-answers.jsonl"


class _Audit(Struct):
    cut: float
    sizes: tuple[int, ...]
    drawn: list[list[str]]
    skipped: list[str] = []


class _Label(Struct):
    name: str
    cut: Fraction | None = None
    audit: _Audit | None = None


class _Header(Struct):
    labels: list[_Label]
    imported: list[str] = []


class _Line(Struct):
    image: str
    labels: list[str]
    absent_labels: list[str] = []
    unknown_labels: list[str] = []
    other_labels: Literal["unknown", "unlisted", "no", None] = None


def from_version_1(path: Path, header_record: Any, records: Sequence[Any]) -> list[Change]:
    """Return the file as a change of version 2. A picture is whatever its path holds now."""
    try:
        header = msgspec.convert(header_record, _Header)
        lines = msgspec.convert(records, list[_Line])
    except msgspec.ValidationError as error:
        raise FewtagError(f"{path} is damaged ({first_line(error)}). Correct it.") from error
    places: dict[str, str] = {}

    @cache
    def key_of(reference: str) -> str:
        place = reference_to(path.parent / reference, path.parent)
        try:
            key = content_digest(path.parent / place)
        except ImageError:
            key = _PATH_KEY + place
        places.setdefault(key, place)
        return key

    table = _table_of(path, header, lines)
    edits: list[Edit] = []
    for column, written in enumerate(table.vocabulary.written()):
        label = column + 1
        settings = header.labels[column] if column < len(header.labels) else _Label(written)
        edits.append(LabelEdit(label, written))
        if settings.cut is not None:
            edits.append(CutEdit(label, settings.cut))

        skipped = []
        if settings.audit:
            drawn = tuple(tuple(map(key_of, stratum)) for stratum in settings.audit.drawn)
            edits.append(AuditEdit(label, settings.audit.cut, settings.audit.sizes, drawn))
            skipped = list(map(key_of, settings.audit.skipped))

        answers = dict.fromkeys(skipped, 0)
        for row, answer in zip(table.rows, table.answers[:, column].tolist(), strict=True):
            key = key_of(row.reference)
            answers[key] = max(answer, answers.get(key, 0))
        for key, answer in answers.items():
            is_skipped = key in skipped and answer < Answer.NO
            if answer or is_skipped:
                edits.append(AnswerEdit(label, key, ANSWER_WORDS[answer], skipped=is_skipped))

    edits += [PlaceEdit(key, place) for key, place in places.items()]
    edits += _folder_by_name(path, [path.parent / place for place in places.values()])
    edits += [ImportEdit(digest, done=True) for digest in header.imported]
    return [Change(1, tuple(edits))]


def from_version_2(path: Path, changes: Sequence[Change]) -> list[Change]:
    """Return the changes in version 3. Only an audit's answers are known to have been asked."""
    had_tagger = False
    for change in changes:
        had_tagger |= any(
            isinstance(edit, PlaceEdit) and edit.of == TAGGER for edit in change.edits
        )

    store = AnswerStore(path)
    # An undo or a redo repeats an audit, which must keep the count that it began with.
    counted_audits: dict[AuditEdit, AuditEdit] = {}
    migrated = []
    for old_change in changes:
        change = with_keys(old_change, _key_of_version_3)
        store = store.after(change.edits)
        edits: list[Edit] = []
        for edit in change.edits:
            if isinstance(edit, AuditEdit) and edit.sizes:
                if edit not in counted_audits:
                    counted_audits[edit] = replace(edit, confirmed=_count_confirmed(store, edit))
                edit = counted_audits[edit]
            edits.append(edit)

        has_places = any(isinstance(edit, PlaceEdit) for edit in edits)
        if change.imported and had_tagger and not has_places:
            edits[0] = replace(change.imported, tagger=True)
        edits += _asked_by_audits(store, change)
        migrated.append(replace(change, edits=tuple(edits)))
    return migrated


def is_known_by_path(key: str) -> bool:
    """Return whether nothing is known of a picture's content."""
    return key.startswith(_PATH_KEY)


def returned_pictures(store: AnswerStore) -> list[PixelsEdit]:
    """Return edits that identify the pictures known only by a path at which a file is again."""
    edits = []
    for key, place in store.picture_places.items():
        if is_known_by_path(key):
            try:
                edits.append(PixelsEdit(key, pixel_digest(place)))
            except ImageError:
                continue
    return edits


def _table_of(path: Path, header: _Header, lines: Sequence[_Line]) -> LabelTable:
    entries = []
    for line in lines:
        row = Row(Path(line.image), str(path), line.image)
        others = Answer[line.other_labels.upper()] if line.other_labels else None
        entries.append(
            ImageAnswers(row, line.labels, line.absent_labels, line.unknown_labels, others)
        )
    return LabelTable.from_entries(entries, [label.name for label in header.labels])


def _folder_by_name(path: Path, pictures: Sequence[Path]) -> list[PlaceEdit]:
    """Return where the folder is. Version 1 did not note that, but named the file after it."""
    if not path.name.endswith(_DEFAULT_ENDING):
        return []
    name = path.name.removesuffix(_DEFAULT_ENDING)
    for picture in pictures:
        for folder in picture.parents:
            if folder.name == name and folder.is_dir():
                return [PlaceEdit(FOLDER, reference_to(folder, path.parent))]
    return [PlaceEdit(FOLDER, name)]


def _key_of_version_3(key: str) -> str:
    return key if is_known_by_path(key) else FILE_KEY + key


def _count_confirmed(store: AnswerStore, audit: AuditEdit) -> int:
    """Return how many of the folder's pictures have a yes, beside those that the audit drew."""
    folder = store.place(FOLDER)
    drawn = set[str]().union(*audit.drawn)
    count = 0
    for picture, edit in store.answers(audit.label).items():
        place = store.place(picture)
        is_in_folder = place is not None and (folder is None or place.is_relative_to(folder))
        if edit.answer == "yes" and is_in_folder and picture not in drawn:
            count += 1
    return count


def _asked_by_audits(store: AnswerStore, change: Change) -> list[AskedEdit]:
    asked = []
    for edit in change.edits:
        if isinstance(edit, AnswerEdit) and edit.is_firm and not change.imported:
            strata = store.get(AuditEdit(edit.label)).drawn
            if any(edit.picture in stratum for stratum in strata):
                asked.append(AskedEdit(edit.label, edit.picture, asked=True))
    return asked
