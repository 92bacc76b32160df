"""JSON Lines, one object per image: results, Hugging Face metadata, and lists of records."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.reading import Reading
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tables.grid import Grid, is_file_name
from fewtag.formats.tables.headings import role_of
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tables.structure import literal
from fewtag.formats.text import References, read_json, read_text, references_in, row_at, writing
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable, Row

_LONGEST_FIRST_LINE = 1_000_000
_RECORDS: Any = list[dict[str, Any]] | dict[str, Any]


def is_lines(path: Path) -> bool:
    """pandas and Hugging Face write JSON Lines under the suffix .json too."""
    if path.suffix.lower() != ".json":
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        first, rest = file.readline(_LONGEST_FIRST_LINE), file.read(100)
    return rest.lstrip().startswith("{") and isinstance(literal(first), dict)


def read_table(path: Path, reading: Reading) -> LabelTable:
    folder = real(path.parent)
    if is_lines(path):
        unit, objects = "line", [one for one in read_objects(path) if not _failed(one[1])]
    else:
        records = read_json(path, _RECORDS, "a list of records")
        if isinstance(records, dict):
            if not any(map(is_file_name, records)) and _only_lists(records):
                return _by_label(path, records)
            records = [
                {"image": key} | _fields(value)
                for key, value in records.items()
                if value is not None
            ]
        unit, objects = "record", list(enumerate(records, 1))
    split = {"split": split_of_folder(folder)} if path.stem == "metadata" else {}
    grid = Grid.of_objects(str(path), folder, ((line, split | one) for line, one in objects), unit)
    keys = [
        key
        for key in grid.headings
        if (key == reading.labels if reading.labels else role_of(key) == "labels")
    ]
    for line, one in objects:
        if len(keys) == 1 and keys[0] not in one and keys[0].partition(".")[0] not in one:
            raise FewtagError(f"{grid.origin(line)} has no {keys[0]!r}. For none, write [].")
    return table_from(grid, reading)


def _fields(value: Any) -> dict[str, Any]:
    """The record for what {"a.jpg": value} says."""
    return value if isinstance(value, dict) else {"labels": value}


def _only_lists(records: dict[str, Any]) -> bool:
    lists = records.values()
    return all(isinstance(one, list) and all(map(is_file_name, one)) for one in lists)


def _by_label(path: Path, images: dict[str, list[str]]) -> LabelTable:
    """{"cat": ["a.jpg"]} says as much as a folder per label does."""
    listed = (
        (row_at(real(path.parent), f"{path}, label {label!r}", name), [label])
        for label, names in images.items()
        for name in names
    )
    return LabelTable.from_lists(listed, Answer.UNFILED, images)


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise _malformed(path, number)
            yield number, record


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    folder = real(path.parent)
    for number, record in read_objects(path):
        if not _is_result(record):
            raise _malformed(path, number)
        row = row_at(folder, f"{path}, line {number}", record["image"])
        if _failed(record):
            yield row, Result(row.image, source="error", error=str(record["error"]))
        else:
            # Without scores it is a label table, where a label has a list of boxes.
            boxes = record.get("boxes", {}) if "scores" in record else {}
            result = Result(
                row.image,
                record["labels"],
                record.get("scores", {}),
                "given" if record.get("source") == "given" else "predicted",
                boxes={name: tuple(box) for name, box in boxes.items()},
                doubts=record.get("doubts", []),
                answered=record.get("answered", []),
                groups=record.get("groups", {}),
            )
            yield row, result


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    references = references_in(real(path).parent)
    with writing(path) as file:
        file.writelines(result_line(one, references) + "\n" for one in results)


def result_line(result: Result, references: References) -> str:
    """One line, without its end, of a result file in the resolved `folder`."""
    if result.source == "error":
        return _line(result.image, references, {"error": result.error})
    keys = ["labels", "scores", "boxes", "doubts", "source"]
    keys += [key for key in ("answered", "groups") if getattr(result, key)]
    return _line(result.image, references, {key: getattr(result, key) for key in keys})


def write_table(path: Path, table: LabelTable) -> None:
    references = references_in(real(path).parent)
    with writing(path) as file:
        file.writelines(
            _line(one.row.image, references, one.cells()) + "\n" for one in table.entries()
        )


def _line(image: Path, references: References, fields: Mapping[str, object]) -> str:
    return json.dumps({"image": references(image), **fields}, ensure_ascii=False)


def _malformed(path: Path, line: int) -> FewtagError:
    return FewtagError(
        f"{path}, line {line} is not a record of an image. Each line is one JSON object, such as "
        '{"image": "a.jpg", "labels": ["cat"]}.'
    )


def _failed(record: dict[str, Any]) -> bool:
    return bool(record.get("error")) and isinstance(record["error"], str)


def _is_result(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("image"), str):
        return False
    labels, scores = record.get("labels"), record.get("scores", {})
    boxes = record.get("boxes", {})
    return _failed(record) or (
        isinstance(labels, list)
        and all(isinstance(label, str) for label in labels)
        and isinstance(scores, dict)
        and all(isinstance(score, int | float) for score in scores.values())
        and isinstance(boxes, dict)
        and all(isinstance(box, list) for box in boxes.values())
    )
