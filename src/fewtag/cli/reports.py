"""Printing the results of `fewtag benchmark`."""

import typer

from fewtag._common.errors import listing
from fewtag.cli.console import print_table
from fewtag.papers.benchmark import MEASURES, BenchmarkProtocol, BenchmarkReport
from fewtag.papers.laso.protocol import TITLES
from fewtag.papers.laso.results import EstimateTable
from fewtag.papers.published import PaperColumn
from fewtag.papers.tables import TableResult

_SHORT = {"map": "mAP", "lc": "LC", "hard_accuracy": "hard"}


def print_report(report: BenchmarkReport, method: str, protocol: BenchmarkProtocol) -> None:
    shape = protocol.shape
    typer.echo(
        f"{_marked(method, report)}, {shape.ways}-way {shape.shots}-shot, "
        f"{protocol.classes} classes, {protocol.episodes:,} episodes\n"
    )
    intervals = {key: f"{low:.1f} to {high:.1f}" for key, (low, high) in report.intervals.items()}
    rows = [
        [name, f"{report.figures[key]:.1f}", intervals.get(key, "-")]
        for key, name in MEASURES.items()
        if key in report.figures
    ]
    print_table(["measure", "percent", "95% interval"], rows)
    typer.echo(f"\n{_sampling(report)}")


def print_table_result(result: TableResult) -> None:
    columns = result.table.columns
    typer.echo(
        f"{result.table.title}. {result.conditions}.\n"
        "Each cell: ours, half the width of its 95% interval, and any of the paper's in brackets.\n"
    )
    rows = [
        [_marked(row, reports[0]), *map(_cell, columns, reports, result.published(row))]
        for row, reports in result.reports.items()
    ]
    rows += [
        [name, *("-" if value is None else f"{value:.1f}" for value in values)]
        for name, values in result.baselines().items()
        if any(value is not None for value in values)
    ]
    headings = [_heading(column, columns) for column in columns]
    print_table(["", *headings], rows)
    notes: dict[str, list[str]] = {}
    for heading, report in zip(headings, next(iter(result.reports.values())), strict=True):
        notes.setdefault(_sampling(report), []).append(heading)
    for note, where in notes.items():
        typer.echo(f"\n{'; '.join(where)}: {note}")


def print_grids(grids: dict[str, EstimateTable]) -> None:
    for name, grid in grids.items():
        columns = list(dict.fromkeys(column for row in grid.values() for column in row))
        typer.echo(f"{TITLES[name]}\n")
        cells = {
            row: {key: _spread(one.value, one.interval) for key, one in grid[row].items()}
            for row in grid
        }
        print_table(
            ["", *columns], [[row, *(cells[row].get(key, "-") for key in columns)] for row in grid]
        )
        typer.echo()
    typer.echo("In percent; ± is half the width of the 95% interval.")


def _spread(value: float, interval: tuple[float, float] | None) -> str:
    return f"{value:.1f}" + (f" ±{(interval[1] - interval[0]) / 2:.1f}" if interval else "")


def _marked(method: str, report: BenchmarkReport) -> str:
    return f"{method} (transductive)" if report.transductive else method


def _sampling(report: BenchmarkReport) -> str:
    text = f"{report.query_images:,} query images; the intervals resample {report.resampled}."
    if report.left_out:
        text += f" Left out, with too few images: {listing(report.left_out, 20)}."
    return text


def _heading(column: PaperColumn, columns: list[PaperColumn]) -> str:
    """Names only what differs between the columns."""
    forms = {"split": "{}", "classes": "{}", "ways": "{}-way", "shots": "{}-shot"}
    parts = [
        form.format(getattr(column, name))
        for name, form in forms.items()
        if len({getattr(other, name) for other in columns}) > 1
    ]
    return " ".join([*parts, _SHORT[column.measure]])


def _cell(column: PaperColumn, report: BenchmarkReport, paper: float | None) -> str:
    if column.measure not in report.figures:
        return "-"
    text = _spread(report.figures[column.measure], report.intervals[column.measure])
    return text if paper is None else f"{text} ({paper:.1f})"
