"""`fewtag evaluate`."""

from collections import deque
from pathlib import Path
from typing import Annotated

import typer

from fewtag.cli import options
from fewtag.cli.console import percent, print_table, say

_FIGURES = ("precision", "recall", "f1", "average_precision")


def evaluate(
    results: Annotated[Path, typer.Argument(help="A .csv or .jsonl file from `fewtag tag`.")],
    truth: Annotated[Path, typer.Option(help=options.LABEL_FILE)],
    read: options.Read = None,
    report: options.Report = None,
) -> None:
    """Compare tags with the truth, label by label, in percent."""
    from fewtag.evaluation import metrics as evaluation
    from fewtag.evaluation.report import Report
    from fewtag.formats.reading import Reading
    from fewtag.formats.registry import read_results

    reading = Reading.of(options.pairs(read, "--read"))
    page = report and Report(report, [results, truth])
    found = evaluation.evaluate(results, truth, reading)
    if page:
        deque(page.watch(result for _, result in read_results(results)), 0)
        page.write(found)
        say(f"Wrote {report}.")
    rows = [
        [one.label, str(one.positives), *(percent(getattr(one, name)) for name in _FIGURES)]
        for one in found.labels
    ]
    rows.append(["mean", "", *(percent(found.mean(name)) for name in _FIGURES)])
    print_table(["label", "positives", "precision", "recall", "F1", "AP"], rows)
    typer.echo(
        f"\nCompared {found.compared:,} images. Left out: {found.given:,} given as examples, "
        f"{found.errors:,} unreadable, {found.without_truth:,} not in the truth."
    )
