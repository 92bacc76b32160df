"""Choosing one of the paper's tables, and the results of running it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, listing
from fewtag.papers.benchmark import BenchmarkReport
from fewtag.papers.published import TABLES, PaperTable
from fewtag.tagging.registry import DEFAULT_METHOD, method_name
from fewtag.training.plots import Panel, plot
from fewtag.training.splits import PUBLISHED_SPLITS

WITH_COUNT = "+count"
UNTRAINED_PROTOTYPES = "untrained prototypes"
DEFAULT_WITH_NAMES = f"{DEFAULT_METHOD}, with names"
DEFAULT_WITH_CODES = f"{DEFAULT_METHOD}, with codes"
BASELINES = {
    "blind": {"map": "blind"},
    "random": {"map": "random"},
    "commonest count": {"lc": "lc_commonest", "hard_accuracy": "hard_accuracy_commonest"},
}
"""The rows under the methods: for a column's measure, the figure of a report that they show."""


@dataclass(frozen=True)
class TableResult:
    """A table as it was run.

    conditions: the encoder and the numbers of episodes, in words.
    reports: for each row, the report behind each of the table's columns.
    """

    table: PaperTable
    conditions: str
    reports: dict[str, list[BenchmarkReport]]

    def published(self, row: str) -> list[float | None]:
        """Return the paper's figure in each column of a row, where it has one."""
        return self.table.rows.get(row, _no_figures(self.table))

    def baselines(self) -> dict[str, list[float | None]]:
        """Return each baseline's figure in each column, where it has one."""
        rows = {}
        for baseline in BASELINES:
            positions = range(len(self.table.columns))
            rows[baseline] = [self._baseline(baseline, position) for position in positions]
        return rows

    def to_json(self) -> dict[str, Any]:
        """Return the title, and each cell with its setting and its whole report."""
        cells = []
        for row, reports in self.reports.items():
            for column, report, figure in zip(
                self.table.columns, reports, self.published(row), strict=True
            ):
                cells.append({"row": row, **asdict(column), "paper": figure, **report.to_json()})
        return {"title": self.table.title, "cells": cells}

    def _baseline(self, baseline: str, position: int) -> float | None:
        measure = BASELINES[baseline].get(self.table.columns[position].measure)
        if measure is None:
            return None
        # Every row ran on the same episodes. A baseline that uses scores takes the best row's.
        return max(reports[position].figures[measure] for reports in self.reports.values())


def choose_table(name: str, split: str | None = None, method: str | None = None) -> PaperTable:
    """Return the table to run, with the columns of `split`.

    A split that is not the papers' stands in for the table's own. A researcher's `method` adds a
    row, and the default method's two rows take the place of the paper's.
    """
    if name not in TABLES:
        raise FewtagError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    table = TABLES[name]
    if name == "3" and split is None:
        split = "coco-simon"  # Its two halves are on different data sets.
    if split in PUBLISHED_SPLITS:
        table = _only_columns_of(table, split)
    elif split is not None:
        table = _with_stand_in(table, split)

    if method is None:
        return table
    if method == DEFAULT_METHOD:
        return _of_default_method(table)
    return _with_row_for(table, method)


def plot_shots(result: TableResult) -> bytes:
    """Return a PNG of each measure against the number of shots."""
    titles = {"map": "per-image mAP (%)", "lc": "LC (%)"}
    columns = result.table.columns
    panels = []
    for measure in dict.fromkeys(column.measure for column in columns):
        panels.append(_panel(result, measure, titles[measure]))
    return plot("shots", sorted({column.shots for column in columns}), panels)


def _panel(result: TableResult, measure: str, title: str) -> Panel:
    columns = result.table.columns
    positions = [position for position, column in enumerate(columns) if column.measure == measure]
    lines = {}
    for row, reports in result.reports.items():
        if measure in reports[0].figures:
            lines[row] = [reports[position].figures[measure] for position in positions]
    baselines = {}
    for baseline, figures in result.baselines().items():
        if measure in BASELINES[baseline]:
            baselines[baseline] = [figures[position] or 0.0 for position in positions]
    return Panel(title, lines, baselines)


def _only_columns_of(table: PaperTable, split: str) -> PaperTable:
    positions = [position for position, column in enumerate(table.columns) if column.split == split]
    if not positions:
        splits = dict.fromkeys(column.split for column in table.columns)
        raise FewtagError(f"This table is measured on {listing(splits)}. Leave --split out.")
    rows = {}
    for row, figures in table.rows.items():
        rows[row] = [figures[position] for position in positions]
    return PaperTable(table.title, [table.columns[position] for position in positions], rows)


def _with_stand_in(table: PaperTable, split: str) -> PaperTable:
    """Return the table's protocol on another split, without the paper's figures."""
    columns = [replace(column, split=split) for column in table.columns]
    distinct_columns = list(dict.fromkeys(columns))
    title = f"{table.title}, with {Path(split).name} as a stand-in"
    stand_in = PaperTable(title, distinct_columns, {})
    return replace(stand_in, rows={row: _no_figures(stand_in) for row in table.rows})


def _of_default_method(table: PaperTable) -> PaperTable:
    """Return the table's mAP columns, with a row for names and a row for codes."""
    columns = [column for column in table.columns if column.measure == "map"]
    if not columns:
        raise FewtagError(
            f"This table measures the label count, and {DEFAULT_METHOD} has none. Choose another."
        )
    table = replace(table, columns=columns)
    rows = {DEFAULT_WITH_NAMES: _no_figures(table), DEFAULT_WITH_CODES: _no_figures(table)}
    return replace(table, rows=rows)


def _with_row_for(table: PaperTable, method: str) -> PaperTable:
    method_name(method)  # This refuses a misspelt method, before the other rows are trained.
    needs_count = any(column.measure != "map" for column in table.columns)
    row = method + WITH_COUNT if needs_count else method
    return replace(table, rows=table.rows | {row: _no_figures(table)})


def _no_figures(table: PaperTable) -> list[float | None]:
    return [None] * len(table.columns)
