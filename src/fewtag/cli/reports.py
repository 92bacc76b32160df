"""Printing the results of `fewtag benchmark`."""

import typer

from fewtag._common.errors import listing
from fewtag.cli.console import print_table
from fewtag.papers.benchmark import MEASURES, BenchmarkProtocol, BenchmarkReport
from fewtag.papers.laso.protocol import TITLES
from fewtag.papers.laso.results import Estimate, EstimateTable
from fewtag.papers.published import PaperColumn
from fewtag.papers.tables import TableResult

_MEASURE_HEADINGS = {"map": "mAP", "lc": "LC", "hard_accuracy": "hard"}
_EMPTY_CELL = "-"


def print_report(report: BenchmarkReport, method: str, protocol: BenchmarkProtocol) -> None:
    """Print one method's figures on test episodes."""
    shape = protocol.shape
    typer.echo(
        f"{_row_title(method, report)}, {shape.ways}-way {shape.shots}-shot, "
        f"{protocol.classes} classes, {protocol.episodes:,} episodes\n"
    )
    rows = []
    for measure, title in MEASURES.items():
        if measure not in report.figures:
            continue
        interval = _EMPTY_CELL
        if measure in report.intervals:
            low, high = report.intervals[measure]
            interval = f"{low:.1f} to {high:.1f}"
        rows.append([title, f"{report.figures[measure]:.1f}", interval])
    print_table(["measure", "percent", "95% interval"], rows)
    typer.echo(f"\n{_sampling_note(report)}")


def print_table_result(result: TableResult) -> None:
    """Print one of the tables of Simon et al., with their figures beside ours."""
    typer.echo(
        f"{result.table.title}. {result.conditions}.\n"
        "Each cell: ours, half the width of its 95% interval, and any of the paper's in brackets.\n"
    )
    columns = result.table.columns
    headings = [_heading(column, columns) for column in columns]
    rows = []
    for method, reports in result.reports.items():
        cells = map(_method_cell, columns, reports, result.published(method))
        rows.append([_row_title(method, reports[0]), *cells])
    for baseline, figures in result.baselines().items():
        if any(figure is not None for figure in figures):
            rows.append([baseline, *map(_baseline_cell, figures)])
    print_table(["", *headings], rows)

    # Every row ran on the same episodes, so the first can speak for all.
    first_row = next(iter(result.reports.values()))
    headings_of_note: dict[str, list[str]] = {}
    for heading, report in zip(headings, first_row, strict=True):
        headings_of_note.setdefault(_sampling_note(report), []).append(heading)
    for note, its_headings in headings_of_note.items():
        typer.echo(f"\n{'; '.join(its_headings)}: {note}")


def print_laso_tables(tables: dict[str, EstimateTable]) -> None:
    """Print the tables of LaSO's tests, which are under the keys of `TITLES`."""
    for test, table in tables.items():
        columns: list[str] = []
        for estimates in table.values():
            columns += [column for column in estimates if column not in columns]
        rows = []
        for row, estimates in table.items():
            cells = [_estimate_cell(estimates.get(column)) for column in columns]
            rows.append([row, *cells])
        typer.echo(f"{TITLES[test]}\n")
        print_table(["", *columns], rows)
        typer.echo()
    typer.echo("In percent; ± is half the width of the 95% interval.")


def _row_title(method: str, report: BenchmarkReport) -> str:
    return f"{method} (transductive)" if report.transductive else method


def _sampling_note(report: BenchmarkReport) -> str:
    note = f"{report.query_images:,} query images; the intervals resample {report.resampled}."
    if report.left_out:
        note += f" Left out, with too few images: {listing(report.left_out, 20)}."
    return note


def _heading(column: PaperColumn, columns: list[PaperColumn]) -> str:
    """Return a column's measure, after those of its settings that differ between the columns."""
    words = []
    if any(other.split != column.split for other in columns):
        words.append(column.split)
    if any(other.classes != column.classes for other in columns):
        words.append(column.classes)
    if any(other.ways != column.ways for other in columns):
        words.append(f"{column.ways}-way")
    if any(other.shots != column.shots for other in columns):
        words.append(f"{column.shots}-shot")
    words.append(_MEASURE_HEADINGS[column.measure])
    return " ".join(words)


def _method_cell(column: PaperColumn, report: BenchmarkReport, published: float | None) -> str:
    measure = column.measure
    if measure not in report.figures:
        return _EMPTY_CELL
    cell = _estimate_cell(Estimate(report.figures[measure], report.intervals[measure]))
    if published is not None:
        cell += f" ({published:.1f})"
    return cell


def _baseline_cell(figure: float | None) -> str:
    return _EMPTY_CELL if figure is None else f"{figure:.1f}"


def _estimate_cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return _EMPTY_CELL
    if estimate.interval is None:
        return f"{estimate.value:.1f}"
    low, high = estimate.interval
    return f"{estimate.value:.1f} ±{(high - low) / 2:.1f}"
