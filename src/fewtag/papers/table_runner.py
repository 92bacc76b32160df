"""Running one of the paper's tables: train what is missing, then measure every cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fewtag._common.progress import Progress, silent
from fewtag.encoders.base import CONV4
from fewtag.encoders.cache import cache_key
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.papers.benchmark import (
    BenchmarkProtocol,
    BenchmarkReport,
    can_read_names,
    pool_to_test,
    run_benchmark,
)
from fewtag.papers.published import PaperColumn, PaperTable
from fewtag.papers.tables import (
    DEFAULT_WITH_CODES,
    DEFAULT_WITH_NAMES,
    UNTRAINED_PROTOTYPES,
    WITH_COUNT,
    TableResult,
)
from fewtag.papers.trainer import PAPERS_EPISODES, EpisodicTrainer
from fewtag.tagging.model import CHECKPOINT, open_model
from fewtag.tagging.registry import DEFAULT_METHOD, METHODS, method_name
from fewtag.training.datasets import Dataset, open_dataset
from fewtag.training.loop import describe_run, train
from fewtag.training.recipe import Recipe
from fewtag.training.record import TrainingRecord

_METHOD_OF_UNTRAINED_ROW = {
    UNTRAINED_PROTOTYPES: "protonet",
    DEFAULT_WITH_NAMES: DEFAULT_METHOD,
    DEFAULT_WITH_CODES: DEFAULT_METHOD,
}


@dataclass
class TableRunner:
    """Trains each row once for each split and number of ways, and measures it in each column.

    recipe, protocol: the settings that all cells share. Training is at the recipe's shots.
    folder: where the checkpoints are kept, for later runs too.
    """

    recipe: Recipe
    protocol: BenchmarkProtocol
    folder: Path
    device: str = "auto"
    progress: Progress = silent
    force: bool = False
    _trained_now: set[Path] = field(default_factory=set, init=False)

    def run(
        self, table: PaperTable, sources: Sequence[Path], reading: Reading = AUTOMATIC
    ) -> TableResult:
        """Return the table, measured on the data set in `sources`."""
        datasets: dict[str, Dataset] = {}
        for column in table.columns:
            if column.split not in datasets:
                datasets[column.split] = open_dataset(sources, column.split, reading)
            # This refuses a column that the data cannot fill, before any training.
            pool_to_test(datasets[column.split], self._protocol_of(column))

        rows = self._rows_of(table)
        reports = {row: self._measure_row(row, table.columns, datasets) for row in rows}
        return TableResult(table, self._conditions(rows), reports)

    def _rows_of(self, table: PaperTable) -> list[str]:
        """Return the table's rows that the encoder allows, and the untrained prototypes."""
        rows = list(table.rows)
        if DEFAULT_WITH_NAMES in rows:
            model, encoder = open_model(None, DEFAULT_METHOD, self.recipe.encoder, self.device)
            if not can_read_names(model, encoder):
                rows.remove(DEFAULT_WITH_NAMES)
        if self.recipe.encoder != CONV4:  # It has no weights before it is trained.
            rows.append(UNTRAINED_PROTOTYPES)
        return rows

    def _protocol_of(self, column: PaperColumn) -> BenchmarkProtocol:
        shape = replace(self.protocol.shape, ways=column.ways, shots=column.shots)
        return replace(self.protocol, shape=shape, classes=column.classes)

    def _measure_row(
        self, row: str, columns: list[PaperColumn], datasets: dict[str, Dataset]
    ) -> list[BenchmarkReport]:
        """Return a report for each column. Columns that differ only in their measure share one."""
        by_setting: dict[tuple[str, BenchmarkProtocol], BenchmarkReport] = {}
        reports = []
        for column in columns:
            protocol = self._protocol_of(column)
            setting = (column.split, protocol)
            if setting not in by_setting:
                by_setting[setting] = self._measure_cell(row, datasets[column.split], protocol)
            reports.append(by_setting[setting])
        return reports

    def _measure_cell(
        self, row: str, dataset: Dataset, protocol: BenchmarkProtocol
    ) -> BenchmarkReport:
        if row in _METHOD_OF_UNTRAINED_ROW:
            method = _METHOD_OF_UNTRAINED_ROW[row]
            model, encoder = open_model(None, method, self.recipe.encoder, self.device)
            protocol = replace(protocol, names=row == DEFAULT_WITH_NAMES)
            return run_benchmark(dataset, model, encoder, protocol, None, self.progress)

        recipe = self._recipe_of(row, protocol.shape.ways)
        checkpoint = self._checkpoint_of(dataset, recipe)
        model, encoder = open_model(checkpoint, recipe.method, None, self.device)
        record = TrainingRecord.read(checkpoint)
        return run_benchmark(dataset, model, encoder, protocol, record, self.progress)

    def _recipe_of(self, row: str, ways: int) -> Recipe:
        method = row.removesuffix(WITH_COUNT)
        recipe = replace(self.recipe, method=method, shape=replace(self.recipe.shape, ways=ways))
        if row.endswith(WITH_COUNT):
            return replace(recipe, count=True)
        return replace(recipe, count=False, count_form=Recipe.count_form)

    def _checkpoint_of(self, dataset: Dataset, recipe: Recipe) -> Path:
        """Return the path of the recipe's checkpoint, after training it if need be."""
        checkpoint = self.folder / _checkpoint_name(dataset, recipe)
        # A researcher's code may have changed since an earlier run made its checkpoint.
        is_reusable = recipe.method in METHODS and checkpoint.exists()
        if not is_reusable and checkpoint not in self._trained_now:
            train(
                EpisodicTrainer, dataset, recipe, checkpoint, self.device, self.progress, self.force
            )
            self._trained_now.add(checkpoint)
        return checkpoint

    def _conditions(self, rows: list[str]) -> str:
        recipe = self.recipe
        training = "no training"
        if any(row not in _METHOD_OF_UNTRAINED_ROW for row in rows):
            episodes = recipe.episodes or PAPERS_EPISODES
            training = f"{episodes:,} training episodes at {recipe.shape.shots}-shot"
        return f"{recipe.encoder}, {training}, {self.protocol.episodes:,} test episodes"


def _checkpoint_name(dataset: Dataset, recipe: Recipe) -> str:
    """Return a name that ends in a digest of the run, so other settings never reuse the file."""
    words = [dataset.split.name, Path(recipe.encoder).name, method_name(recipe.method)]
    if recipe.count:
        words.append("count")
    words.append(f"{recipe.shape.ways}way")
    digest = cache_key(CHECKPOINT.version, describe_run(EpisodicTrainer, dataset, recipe))
    words.append(digest.hex()[:8])
    return re.sub(r"[^\w-]", "_", "-".join(words)) + ".safetensors"
