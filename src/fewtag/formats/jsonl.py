"""JSON Lines, one object per image: results, Hugging Face metadata, and lists of records."""

import functools
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.references import References, references_in, row_at
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.cells import is_file_name
from fewtag.formats.tables.headings import role_of
from fewtag.formats.tables.lists import literal
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tables.sheet import Sheet
from fewtag.formats.text import open_text, read_json, unique_keys, writing
from fewtag.labels.names import differences
from fewtag.labels.results import Box, Result
from fewtag.labels.table import Answer, LabelTable, Row

_LONGEST_FIRST_LINE = 1_000_000
_DOCUMENT: Any = list[dict[str, Any]] | dict[str, Any]
_NumberedRecords = list[tuple[int, dict[str, Any]]]


class _ResultLine(msgspec.Struct):
    image: str
    labels: list[str] | None = None
    scores: dict[str, float] = {}
    boxes: dict[str, Box] = {}
    doubts: list[str] = []
    answered: list[str] = []
    groups: dict[str, str | None] = {}
    chosen: list[str] | None = None
    source: Any = None
    error: Any = None


def is_lines(path: Path) -> bool:
    """Return whether a file is JSON Lines, which pandas and Hugging Face write as .json too."""
    if path.suffix.lower() != ".json":
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first_line = file.readline(_LONGEST_FIRST_LINE)
        following = file.read(100)
    return following.lstrip().startswith("{") and isinstance(literal(first_line), dict)


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Return the labels in JSON Lines, a list of records, {image: labels} or {label: images}."""
    if is_lines(path):
        return _from_records(path, _read_lines(path), "line", reading)
    document = read_json(path, _DOCUMENT, "a list of records")
    if isinstance(document, list):
        return _from_records(path, list(enumerate(document, 1)), "record", reading)
    if _lists_images_by_label(document):
        return _from_images_by_label(path, document)

    records = []
    for image, value in document.items():
        if isinstance(value, dict):
            records.append({"image": image} | value)
        elif value is not None:
            records.append({"image": image, "labels": value})
    return _from_records(path, list(enumerate(records, 1)), "record", reading)


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    """Yield the results in a file, line by line."""
    folder = real(path.parent)
    for number, text in _lines(path):
        origin = f"{path}, line {number}"
        line = _result_line_in(text, origin)
        row = row_at(folder, origin, line.image)
        if _is_error(line.error):
            yield row, Result(row.image, source="error", error=line.error)
            continue
        if line.labels is None:
            raise _malformed(origin)
        result = Result(
            row.image,
            line.labels,
            line.scores,
            "given" if line.source == "given" else "predicted",
            boxes=line.boxes,
            doubts=line.doubts,
            answered=line.answered,
            groups=line.groups,
            corrected=[] if line.chosen is None else differences(line.labels, line.chosen),
        )
        yield row, result


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Write a line for each result, as the results come."""
    references = references_in(real(path).parent)
    with writing(path) as file:
        for result in results:
            file.write(result_line(result, references) + "\n")


def result_line(result: Result, references: References) -> str:
    """Return one line of a result file, without its end.

    `chosen` repeats the tags, so that a reader can tell what a person has changed under `labels`.
    """
    if result.source == "error":
        return _line(result.image, references, {"error": result.error})
    fields: dict[str, object] = {
        "labels": result.labels,
        "scores": result.scores,
        "boxes": result.boxes,
        "doubts": result.doubts,
        "source": result.source,
    }
    if result.answered:
        fields["answered"] = result.answered
    if result.groups:
        fields["groups"] = result.groups
    fields["chosen"] = result.chosen
    return _line(result.image, references, fields)


def write_table(path: Path, table: LabelTable) -> None:
    """Write a label table, with the columns of the plain table as keys."""
    references = references_in(real(path).parent)
    with writing(path) as file:
        for entry in table.entries():
            file.write(_line(entry.row.image, references, entry.cells()) + "\n")


def _line(image: Path, references: References, fields: Mapping[str, object]) -> str:
    return json.dumps({"image": references(image), **fields}, ensure_ascii=False)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not empty, with its number."""
    with open_text(path) as file:
        for number, text in enumerate(file, 1):
            if not text.isspace():
                yield number, text


def _read_lines(path: Path) -> _NumberedRecords:
    """Return each line's object, but for those of pictures that could not be read."""
    records = []
    for number, text in _lines(path):
        origin = f"{path}, line {number}"
        hook = functools.partial(unique_keys, origin=origin)
        try:
            record = json.loads(text, object_pairs_hook=hook)
        except (ValueError, RecursionError) as error:
            raise _malformed(origin) from error
        if not isinstance(record, dict):
            raise _malformed(origin)
        if not _is_error(record.get("error")):
            records.append((number, record))
    return records


def _result_line_in(text: str, origin: str) -> _ResultLine:
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text, type=_ResultLine)
    # That quick parser refuses some sound lines, such as one with a file name that is not UTF-8.
    try:
        record = json.loads(text)
        if isinstance(record, dict) and "scores" not in record:
            # That is a label table, whose boxes are a person's and no evidence.
            record.pop("boxes", None)
        return msgspec.convert(record, _ResultLine)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise _malformed(origin) from error


def _from_records(path: Path, records: _NumberedRecords, unit: str, reading: Reading) -> LabelTable:
    folder = real(path.parent)
    if path.stem == "metadata":
        # Hugging Face has such a file in the folder of each split.
        split = split_of_folder(folder)
        records = [(number, {"split": split} | record) for number, record in records]
    sheet = Sheet.of_objects(str(path), folder, records, unit)

    if reading.labels:
        label_keys = [key for key in sheet.headings if key == reading.labels]
    else:
        label_keys = [key for key in sheet.headings if role_of(key) == "labels"]
    if len(label_keys) == 1:
        # A record that lacks the key would pass for one with no labels, which is a firm no.
        key = label_keys[0]
        outer_key = key.partition(".")[0]
        for number, record in records:
            if key not in record and outer_key not in record:
                raise FewtagError(f"{path}, {unit} {number} has no {key!r}. For none, write [].")
    return table_from(sheet, reading)


def _lists_images_by_label(document: dict[str, Any]) -> bool:
    for key, value in document.items():
        if is_file_name(key) or not isinstance(value, list) or not all(map(is_file_name, value)):
            return False
    return True


def _from_images_by_label(path: Path, document: dict[str, list[str]]) -> LabelTable:
    """{"cat": ["a.jpg"]} says as much as a folder per label does."""
    folder = real(path.parent)
    listed = []
    for label, references in document.items():
        for reference in references:
            listed.append((row_at(folder, f"{path}, label {label!r}", reference), [label]))
    return LabelTable.from_lists(listed, Answer.UNFILED, labels=document)


def _is_error(reason: Any) -> bool:
    """A key `error` that holds no text is some label's answer."""
    return isinstance(reason, str) and reason != ""


def _malformed(origin: str) -> FewtagError:
    return FewtagError(
        f"{origin} is not a record of an image. Each line is one JSON object, such as "
        '{"image": "a.jpg", "labels": ["cat"]}.'
    )
