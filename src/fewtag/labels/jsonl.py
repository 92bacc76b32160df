"""Results as JSON Lines: one object per image."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from fewtag.errors import FewtagError
from fewtag.labels.table import LabelTable, Row
from fewtag.labels.text import read_text, reference_to, row_at
from fewtag.results import Result


def read_table(path: Path) -> LabelTable:
    return LabelTable.from_lists(
        (row, result.labels) for row, result in read_results(path) if result.source != "error"
    )


def read_results(path: Path) -> Iterator[tuple[Row, Result]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if not _is_result(record):
            raise FewtagError(
                f"{path}, line {number} is not a result. Each line is one JSON object, such as "
                '{"image": "a.jpg", "labels": ["cat"]}.'
            )
        row = row_at(path, number, record["image"])
        if record.get("error"):
            yield row, Result(row.image, source="error", error=str(record["error"]))
        else:
            given = record.get("source") == "given"
            scores = record.get("scores", {})
            yield (
                row,
                Result(row.image, record["labels"], scores, "given" if given else "predicted"),
            )


def write_results(
    file: TextIO, folder: Path, labels: Sequence[str], results: Iterable[Result]
) -> None:
    for result in results:
        record: dict[str, object] = {"image": reference_to(result.image, folder)}
        if result.source == "error":
            record["error"] = result.error
        else:
            record |= {"labels": result.labels, "scores": result.scores, "source": result.source}
        file.write(json.dumps(record, ensure_ascii=False) + "\n")


def _is_result(record: Any) -> bool:
    if not isinstance(record, dict) or not isinstance(record.get("image"), str):
        return False
    labels, scores = record.get("labels"), record.get("scores", {})
    return bool(record.get("error")) or (
        isinstance(labels, list)
        and all(isinstance(label, str) for label in labels)
        and isinstance(scores, dict)
        and all(isinstance(score, int | float) for score in scores.values())
    )
