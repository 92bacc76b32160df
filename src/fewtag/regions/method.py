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
from fewtag.core.task import Background, Task
from fewtag.regions.calibrator import calibrate
from fewtag.regions.calibrator_features import label_features
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.folder import Folder
from fewtag.regions.migrations import upgrade_weights
from fewtag.regions.model import RegionsModel
from fewtag.regions.scorers import fit_scorers
from fewtag.regions.settings import Settings
from fewtag.regions.stacking import total

CONCEPT_BANK = Format("concept bank", version=1, made_by="benchmarks/words.py")
CALIBRATOR = Format("calibrator", version=1, made_by="benchmarks/calibrator.py")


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
        scorers = fit_scorers(task, prepared)
        evidence = total(scorers.fits, task)
        features = label_features(task, prepared, scorers)
        calibration = calibrate(self.calibrator, features, evidence.background)
        return RegionsModel(
            [fit.scorer for fit in scorers.fits], calibration, check_labels(evidence)
        )

    def restore(self, state: Arrays, checks: Sequence[Check]) -> RegionsModel:
        return RegionsModel.of_state(state, checks)


@functools.cache
def _shipped(kind: Format, name: str) -> tuple[dict[str, Any], Arrays]:
    with as_file(files(__package__).joinpath(name)) as path, kind.open(path) as found:
        return found
