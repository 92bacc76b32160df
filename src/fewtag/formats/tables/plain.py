"""Writing the plain table, `image,labels`: of results, or of a label table."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from fewtag._common.files import real
from fewtag.formats.references import references_in
from fewtag.formats.tables.delimited import path_cell, write_csv
from fewtag.formats.tables.results import result_headings, result_records
from fewtag.formats.tables.separators import joined
from fewtag.labels.results import Result
from fewtag.labels.table import LabelTable


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    """Write a row for each result, as the results come."""
    references = references_in(real(path).parent)
    groups, all_results = _groups_of(iter(results))

    def rows() -> Iterator[Sequence[str | float | None]]:
        yield result_headings(labels, groups)
        for result in all_results:
            (record,) = result_records(labels, groups, [result])
            record[0] = path_cell(result.image, references)
            yield [joined(value) if isinstance(value, list) else value for value in record]

    write_csv(path, rows())


def write_table(path: Path, table: LabelTable) -> None:
    """Write a label table. Columns beyond the first two appear only where some row needs them."""
    references = references_in(real(path).parent)
    headings = {"image": "", "labels": ""}
    records = []
    for entry in table.entries():
        record = {"image": path_cell(entry.row.image, references)}
        for heading, value in entry.cells().items():
            if isinstance(value, dict):
                record[heading] = json.dumps(value, ensure_ascii=False)
            elif isinstance(value, str):
                record[heading] = value
            else:
                record[heading] = joined(value, "spaces")
        headings.update(record)
        records.append(record)

    rows = [list(headings)]
    for record in records:
        rows.append([record.get(heading, "") for heading in headings])
    write_csv(path, rows)


def _groups_of(results: Iterator[Result]) -> tuple[list[str], Iterator[Result]]:
    """Return the groups' names, which the first readable picture shows, and all the results."""
    seen = []
    for result in results:
        seen.append(result)
        if result.source != "error":
            return list(result.groups), chain(seen, results)
    return [], iter(seen)
