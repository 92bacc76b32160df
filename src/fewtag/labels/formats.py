"""Choosing the reader or writer for a path."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fewtag.errors import FewtagError
from fewtag.files import replacing
from fewtag.labels import folders, jsonl, plain
from fewtag.labels.table import LabelTable, Row
from fewtag.results import Result

_WRITERS = {".csv": plain.write_results, ".jsonl": jsonl.write_results}


def read_labels(path: Path) -> LabelTable:
    """Read a label table, a result file, or a folder per label."""
    if path.is_dir():
        return folders.read_table(path)
    table = (jsonl if _is_jsonl(path) else plain).read_table(path)
    if not table.rows:
        raise FewtagError(f"{path} lists no images. Add a row such as: photo.jpg,cat;dog")
    return table


def read_results(path: Path) -> list[tuple[Row, Result]]:
    return list((jsonl if _is_jsonl(path) else plain).read_results(path))


def check_result_suffix(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise FewtagError(f"Cannot write results to {path}. End its name in .csv or .jsonl.")


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    check_result_suffix(path)
    with (
        replacing(path) as scratch,
        # A file name that is not UTF-8 is written with escapes, which JSON reads back.
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        _WRITERS[path.suffix.lower()](file, scratch.parent, labels, results)


def _is_jsonl(path: Path) -> bool:
    if not path.is_file():
        raise FewtagError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise FewtagError(f"{path} is a workbook. Save its sheet as 'CSV UTF-8'.")
    return path.suffix.lower() == ".jsonl"
