"""The default method's steps, in order."""

import functools
from collections.abc import Sequence
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.storage import Format
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import Method, Space
from fewtag.core.task import Background, Names, Task
from fewtag.core.thresholds import Evidence
from fewtag.regions.calibrator import calibrate
from fewtag.regions.concepts import ConceptBank, Concepts
from fewtag.regions.migrations import upgrade_weights
from fewtag.regions.model import RegionsModel
from fewtag.regions.probes import fit_probes
from fewtag.regions.refine import refine
from fewtag.regions.settings import Settings
from fewtag.regions.statistics import Statistics

CONCEPT_BANK = Format("concept bank", version=1, made_by="benchmarks/ship.py")
CALIBRATOR = Format("calibrator", version=1, made_by="benchmarks/ship.py")


class Folder:
    """A background, with its statistics once they are known."""

    def __init__(self, background: Background, bank: ConceptBank, settings: Settings) -> None:
        self.background, self._bank, self._settings = background, bank, settings
        self._known: tuple[Statistics, Concepts] | None = None

    def statistics(self, task: Task) -> tuple[Statistics, Concepts]:
        """A small folder is topped up with the examples, so its statistics depend on the task."""
        if self._known is None or not self.background.is_enough_alone:
            statistics = Statistics(self.background.usual(task), self._settings)
            self._known = statistics, Concepts(self._bank, statistics)
        return self._known


class Regions(Method[Folder]):
    reads_names = True
    weights_only_fit = True

    def __init__(self, space: Space, settings: Settings | None = None) -> None:
        super().__init__(space)
        self.settings = settings or Settings()
        self.bank = ConceptBank.of(np.zeros((0, space.dim), np.float32))
        self.calibrator = _shipped(CALIBRATOR, "calibrator.safetensors")[1]

    def use_shipped_weights(self, fingerprint: str | None) -> None:
        """The concept bank belongs to the encoder that embedded it."""
        header, bank = _shipped(CONCEPT_BANK, "concepts.safetensors")
        if fingerprint == header["encoder"]:
            self.bank = ConceptBank(**bank)

    def weights(self) -> Arrays:
        bank: Arrays = {"words": self.bank.words, "mean": self.bank.mean}
        return nest("concepts", bank) | nest("calibrator", self.calibrator)

    def load_weights(self, weights: Arrays) -> None:
        weights = self.weights() | upgrade_weights(weights)
        self.bank = ConceptBank(**unnest("concepts", weights))
        self.calibrator = unnest("calibrator", weights)

    def prepare(self, background: Background) -> Folder:
        return Folder(background, self.bank, self.settings)

    def fit(self, task: Task, prepared: Folder) -> RegionsModel:
        labels, examples = task.answers.shape[1], task.examples.features()
        codes = np.zeros((labels, self.space.dim), np.float32)
        names = task.names or Names(codes, codes[:, 0])
        statistics, concepts = prepared.statistics(task)
        probes = fit_probes(task, examples, names, statistics, concepts)
        fit = refine(task, examples, probes, statistics)
        present = task.present.astype(np.float32)
        evidence = Evidence(fit.out_of_fold, present, task.absent, fit.background)
        generic = fit.scorer.scores(statistics.whitening.windows(prepared.background.generic))
        calibration = calibrate(self.calibrator, evidence, generic, probes.name_posterior)
        return RegionsModel([fit.scorer], calibration, check_labels(evidence))

    def restore(self, state: Arrays, checks: Sequence[Check]) -> RegionsModel:
        return RegionsModel.of_state(state, checks)


@functools.cache
def _shipped(kind: Format, name: str) -> tuple[dict[str, Any], Arrays]:
    with as_file(files(__package__).joinpath(name)) as path, kind.open(path) as found:
        return found
