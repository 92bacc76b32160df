"""Answers files of version 1: a header, then a row of the plain table for each picture's path."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from fewtag._common.errors import ImageError
from fewtag.formats.answers.edits import (
    UNSEEN,
    WORDS,
    Audit,
    Cut,
    Edit,
    Fraction,
    Imported,
    Name,
    Place,
    Said,
)
from fewtag.formats.text import reference_to
from fewtag.images.content import content_digest
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row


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


def edits_of_version_1(path: Path, records: Sequence[Any]) -> Iterator[Edit]:
    """All that the file's lines hold. A picture is taken to be what its path holds now."""
    header, places = msgspec.convert(records[0], _Header), dict[str, str]()

    @cache
    def key(reference: str) -> str:
        place = reference_to(path.parent / reference, path.parent)
        try:
            picture = content_digest(path.parent / place)
        except ImageError:
            picture = UNSEEN + place
        places.setdefault(picture, place)
        return picture

    entries = (
        ImageAnswers(
            Row(Path(line.image), str(path), line.image),
            line.labels,
            line.absent_labels,
            line.unknown_labels,
            Answer[line.other_labels.upper()] if line.other_labels else None,
        )
        for line in msgspec.convert(records[1:], list[_Line])
    )
    table = LabelTable.from_entries(entries, [one.name for one in header.labels])
    for column, written in enumerate(table.vocabulary.written()):
        label, answers, skipped = column + 1, dict[str, int](), list[str]()
        yield Name(label, written)
        for row, answer in zip(table.rows, table.answers[:, column].tolist(), strict=True):
            answers[key(row.reference)] = max(answer, answers.get(key(row.reference), 0))
        settings = header.labels[column] if column < len(header.labels) else _Label(written)
        if settings.cut is not None:
            yield Cut(label, settings.cut)
        if audit := settings.audit:
            drawn = tuple(tuple(map(key, stratum)) for stratum in audit.drawn)
            yield Audit(label, audit.cut, audit.sizes, drawn)
            skipped = list(map(key, audit.skipped))
        for picture, answer in (dict.fromkeys(skipped, 0) | answers).items():
            if answer or picture in skipped:
                yield Said(
                    label, picture, WORDS[answer], (), picture in skipped and answer < Answer.NO
                )
    yield from (Place(picture, place) for picture, place in places.items())
    yield from (Imported(digest, True) for digest in header.imported)
