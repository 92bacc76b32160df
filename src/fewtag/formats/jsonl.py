"""JSON Lines, one object per image: results, Hugging Face metadata, and lists of records."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag.formats.grid import Grid, role_of
from fewtag.formats.reading import Reading
from fewtag.formats.shapes import table_from
from fewtag.formats.text import read_json, read_text, reference_to, row_at, split_of_folder, writing
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable, Row

ANSWERS_VERSION = 1
_HEADER = {"fewtag": "answers"}


def read_table(path: Path, reading: Reading) -> LabelTable:
    header = read_header(path)
    if path.suffix.lower() == ".json":
        unit, objects = (
            "record",
            list(enumerate(read_json(path, list[dict[str, Any]], "a list of records"), 1)),
        )
    else:
        unit, objects = (
            "line",
            [(line, one) for line, one in read_objects(path) if not _failed(one)][bool(header) :],
        )
    folder = path.resolve().parent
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
    table = table_from(grid, reading)
    if not header:
        return table
    try:
        names = Vocabulary(one["name"] for one in header["labels"])
    except (KeyError, TypeError) as error:
        raise FewtagError(f"Line 1 of {path} is damaged: it lists no labels.") from error
    table = table.with_labels(names.written())
    return table.only_labels(list(Vocabulary([*names.names, *table.labels]).names))


def read_header(path: Path) -> dict[str, Any] | None:
    """The first line of a review's answers, which lists its labels. Other files have none."""
    with path.open("rb") as file:
        if json.dumps(_HEADER)[:-1].encode() not in file.read(40):
            return None
    _, header = next(read_objects(path))
    if header.get("version") != ANSWERS_VERSION:
        raise FewtagError(f"{path} was written by a later release. Upgrade fewtag.")
    return header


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
    folder = path.resolve().parent
    for number, record in read_objects(path):
        if not _is_result(record):
            raise _malformed(path, number)
        row = row_at(folder, f"{path}, line {number}", record["image"])
        if _failed(record):
            yield row, Result(row.image, source="error", error=str(record["error"]))
        else:
            result = Result(
                row.image,
                record["labels"],
                record.get("scores", {}),
                "given" if record.get("source") == "given" else "predicted",
                boxes={name: tuple(box) for name, box in record.get("boxes", {}).items()},
                doubts=record.get("doubts", []),
                answered=record.get("answered", []),
                groups=record.get("groups", {}),
            )
            yield row, result


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    folder = path.resolve().parent
    with writing(path) as file:
        file.writelines(result_line(one, folder) + "\n" for one in results)


def result_line(result: Result, folder: Path) -> str:
    """One line, without its end, of a result file in the resolved `folder`."""
    if result.source == "error":
        return _line(result.image, folder, {"error": result.error})
    keys = ["labels", "scores", "boxes", "doubts", "source"]
    keys += [key for key in ("answered", "groups") if getattr(result, key)]
    return _line(result.image, folder, {key: getattr(result, key) for key in keys})


def write_table(path: Path, table: LabelTable) -> None:
    folder = path.resolve().parent
    with writing(path) as file:
        file.writelines(_line(one.row.image, folder, one.cells()) + "\n" for one in table.entries())


def _line(image: Path, folder: Path, fields: Mapping[str, object]) -> str:
    return json.dumps({"image": reference_to(image, folder), **fields}, ensure_ascii=False)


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
    return _failed(record) or (
        isinstance(labels, list)
        and all(isinstance(label, str) for label in labels)
        and isinstance(scores, dict)
        and all(isinstance(score, int | float) for score in scores.values())
    )
