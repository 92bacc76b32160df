"""The default method's steps, in order."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Floats, Mask, nest, unnest
from fewtag._common.storage import Format
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import Method, Space
from fewtag.core.task import Background, Task
from fewtag.core.thresholds import Evidence
from fewtag.regions.calibrator import calibrate, inputs_of
from fewtag.regions.calibrator_features import label_features
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.migrations import upgrade_weights
from fewtag.regions.model import RegionsModel
from fewtag.regions.scorer import Scorer
from fewtag.regions.scorers import fit_scorers
from fewtag.regions.settings import Settings
from fewtag.regions.skipping import with_gate
from fewtag.regions.stacking import total

CONCEPT_BANK = Format("concept bank", version=1, made_by="benchmarks/words.py")
CALIBRATOR = Format("calibrator", version=1, made_by="benchmarks/calibrator.py")


@dataclass(frozen=True)
class UncalibratedFit:
    """All of a fit that comes before the calibrator, which trains on these.

    features: (labels, features), the calibrator's inputs.
    """

    scorers: list[Scorer]
    evidence: Evidence
    features: Floats

    @classmethod
    def fit(cls, task: Task, folder: PreparedFolder) -> "UncalibratedFit":
        chosen = fit_scorers(task, folder)
        features = inputs_of(label_features(task, folder, chosen))
        return cls([fit.scorer for fit in chosen.fits], total(chosen.fits, task), features)

    def calibrated(self, calibrator: Arrays) -> RegionsModel:
        calibration = calibrate(calibrator, self.features, self.evidence.background)
        return RegionsModel(self.scorers, calibration, check_labels(self.evidence))


class Regions(Method[PreparedFolder]):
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

    def prepare(self, background: Background) -> PreparedFolder:
        return PreparedFolder(background, self.bank, self.settings)

    def fit(self, task: Task, prepared: PreparedFolder) -> RegionsModel:
        return with_gate(self._fit_ungated(task, prepared), task, prepared)

    def _fit_ungated(self, task: Task, prepared: PreparedFolder) -> RegionsModel:
        """A few yeses for pictures that a name already tags, and ranks first, change nothing.

        They say what is true at the top of the ranking, and not where the cut belongs.
        """
        shots, settings = task.present.sum(0), self.settings
        confirming = task.taught & (task.absent.sum(0) == 0) & (shots <= settings.most_confirming)
        confirming &= task.names is not None and task.names.prior > 0
        confirming[[mark.label for mark in task.marks]] = False
        if not confirming.any() or not prepared.background.is_enough_alone:
            return UncalibratedFit.fit(task, prepared).calibrated(self.calibrator)
        ranking = UncalibratedFit.fit(_without(task, confirming), prepared)
        model = ranking.calibrated(self.calibrator)
        scores = model.uncalibrated(task.examples)[0]
        top = np.quantile(ranking.evidence.background, 1 - settings.confirming_share, 0)
        foreseen = (scores >= top) & (model.calibration.probabilities(scores) >= model.cuts)
        confirmed = confirming & (foreseen | ~task.present).all(0)
        if (confirmed != confirming).any():
            model = UncalibratedFit.fit(_without(task, confirmed), prepared).calibrated(
                self.calibrator
            )
        present = task.present.astype(np.float32)
        by_name = check_labels(replace(ranking.evidence, out_of_fold=scores, present=present))
        pairs = zip(confirmed, by_name, model.checks, strict=True)
        return replace(model, checks=[named if kept else own for kept, named, own in pairs])

    def restore(self, state: Arrays, checks: Sequence[Check]) -> RegionsModel:
        return RegionsModel.of_state(state, checks)


def _without(task: Task, labels: Mask) -> Task:
    """With no answers for `labels` (labels,)."""
    return replace(task, answers=task.answers * ~labels)


@functools.cache
def _shipped(kind: Format, name: str) -> tuple[dict[str, Any], Arrays]:
    with as_file(files(__package__).joinpath(name)) as path, kind.open(path) as found:
        return found
