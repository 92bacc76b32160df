"""Running one of the paper's tables: train what is missing, then measure every cell."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag.encoders.base import CONV4
from fewtag.encoders.cache import cache_key
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.papers.benchmark import Protocol, Report, benchmark, pool_to_test
from fewtag.papers.paper import TABLES, Column, PaperTable
from fewtag.tagging.model import CHECKPOINT, open_model
from fewtag.tagging.registry import METHODS, method_name
from fewtag.training.datasets import Dataset, open_dataset
from fewtag.training.loop import describe_run, train
from fewtag.training.plots import Panel, plot
from fewtag.training.recipe import Recipe
from fewtag.training.record import Record
from fewtag.training.splits import NAMED

UNTRAINED = "untrained prototypes"
_WITH_COUNT = "+count"
FLOORS = {
    "blind": {"map": "blind"},
    "random": {"map": "random"},
    "commonest count": {"lc": "lc_commonest", "hard_accuracy": "hard_accuracy_commonest"},
}


@dataclass(frozen=True)
class TableResult:
    """`reports` has, for each row, the report behind each of the table's columns."""

    table: PaperTable
    reports: dict[str, list[Report]]

    def floors(self) -> dict[str, list[float | None]]:
        """Every row ran on the same episodes. A floor that uses scores takes the best row's."""
        return {
            name: [
                max(row[at].figures[keys[column.measure]] for row in self.reports.values())
                if column.measure in keys
                else None
                for at, column in enumerate(self.table.columns)
            ]
            for name, keys in FLOORS.items()
        }

    def to_json(self) -> dict[str, Any]:
        cells = [
            {"row": row, **asdict(column), "paper": paper, **report.to_json()}
            for row, reports in self.reports.items()
            for column, report, paper in zip(
                self.table.columns, reports, self.paper(row), strict=True
            )
        ]
        return {"title": self.table.title, "cells": cells}

    def paper(self, row: str) -> list[float | None]:
        return self.table.rows.get(row, [None] * len(self.table.columns))


def choose_table(name: str, split: str | None = None, method: str | None = None) -> PaperTable:
    """The table, cut to the columns of `split`. Table 3 shows MS-COCO unless told otherwise.

    A split that is not the papers' stands in for the table's own. `method` adds a row.
    """
    if name not in TABLES:
        raise FewtagError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
    table = TABLES[name]
    if split is None or split in NAMED:
        table = _columns_of(table, split or ("coco-simon" if name == "3" else None))
    else:
        columns = list(dict.fromkeys(replace(column, split=split) for column in table.columns))
        title = f"{table.title}, with {Path(split).name} as a stand-in"
        table = PaperTable(title, columns, {row: [None] * len(columns) for row in table.rows})
    if method is None:
        return table
    method_name(method)  # A misspelt method should not cost the other rows' training.
    counts = any(column.measure != "map" for column in table.columns)
    row = method + _WITH_COUNT * counts
    return replace(table, rows=table.rows | {row: [None] * len(table.columns)})


def _columns_of(table: PaperTable, split: str | None) -> PaperTable:
    kept = [at for at, column in enumerate(table.columns) if split in (None, column.split)]
    if not kept:
        splits = listing(dict.fromkeys(column.split for column in table.columns))
        raise FewtagError(f"This table is measured on {splits}. Leave --split out.")
    rows = {row: [figures[at] for at in kept] for row, figures in table.rows.items()}
    return PaperTable(table.title, [table.columns[at] for at in kept], rows)


def run_table(
    table: PaperTable,
    sources: Sequence[Path],
    recipe: Recipe,
    protocol: Protocol,
    folder: Path,
    device: str = "auto",
    progress: Progress = silent,
    reading: Reading = AUTOMATIC,
    force: bool = False,
) -> TableResult:
    """Each row trains once per split and number of ways, at the recipe's shots, into `folder`."""
    splits = dict.fromkeys(column.split for column in table.columns)
    datasets = {split: open_dataset(sources, split, reading) for split in splits}
    settings = [(column.split, _protocol(protocol, column)) for column in table.columns]
    for split, setting in settings:
        pool_to_test(datasets[split], setting)

    trained: set[Path] = set()

    def measure(row: str, dataset: Dataset, setting: Protocol) -> Report:
        if row == UNTRAINED:
            model, encoder = open_model(None, "protonet", recipe.encoder, device)
            return benchmark(dataset, model, encoder, setting, None, progress)
        method, count = row.removesuffix(_WITH_COUNT), row.endswith(_WITH_COUNT)
        shape = replace(setting.shape, shots=recipe.shape.shots)
        form = recipe.count_form if count else Recipe.count_form
        own = replace(recipe, method=method, count=count, count_form=form, shape=shape)
        checkpoint = folder / _checkpoint_name(dataset, own)
        # A researcher's code may have changed since its checkpoint was made.
        if checkpoint not in trained and not (method in METHODS and checkpoint.exists()):
            train(dataset, own, checkpoint, device, progress, force)
            trained.add(checkpoint)
        model, encoder = open_model(checkpoint, method, None, device)
        return benchmark(dataset, model, encoder, setting, Record.read(checkpoint), progress)

    reports = {}
    for row in [*table.rows, *([] if recipe.encoder == CONV4 else [UNTRAINED])]:
        found = {one: measure(row, datasets[one[0]], one[1]) for one in dict.fromkeys(settings)}
        reports[row] = [found[one] for one in settings]
    return TableResult(table, reports)


def plot_shots(result: TableResult) -> bytes:
    """A PNG of the curves."""
    columns, floors = result.table.columns, result.floors()
    panels = []
    for measure, title in (("map", "per-image mAP (%)"), ("lc", "LC (%)")):
        places = [at for at, column in enumerate(columns) if column.measure == measure]
        lines = {
            row: [reports[at].figures[measure] for at in places]
            for row, reports in result.reports.items()
            if measure in reports[0].figures
        }
        below = {
            name: [floors[name][at] or 0.0 for at in places]
            for name in FLOORS
            if measure in FLOORS[name]
        }
        panels.append(Panel(title, lines, below))
    return plot("shots", sorted({column.shots for column in columns}), panels)


def _protocol(protocol: Protocol, column: Column) -> Protocol:
    shape = replace(protocol.shape, ways=column.ways, shots=column.shots)
    return replace(protocol, shape=shape, classes=column.classes)


def _checkpoint_name(dataset: Dataset, recipe: Recipe) -> str:
    """It ends in a digest of the run, so other settings or data never reuse a checkpoint."""
    parts = [dataset.split.name, Path(recipe.encoder).name, method_name(recipe.method)]
    parts += ["count"] if recipe.count else []
    digest = cache_key(CHECKPOINT.version, describe_run(dataset, recipe))
    parts += [f"{recipe.shape.ways}way", digest.hex()[:8]]
    return re.sub(r"[^\w-]", "_", "-".join(parts)) + ".safetensors"
