"""The default method. `docs/method.md` explains its steps."""

import functools
from collections.abc import Sequence
from importlib.resources import as_file, files
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.storage import Format
from fewtag.core.checks import Check
from fewtag.core.method import Method, Space
from fewtag.core.task import Background, Task
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.migrations import upgrade_weights
from fewtag.regions.model import RegionsModel
from fewtag.regions.posterior import fit_posterior
from fewtag.regions.prior import fit_prior
from fewtag.regions.settings import Settings
from fewtag.regions.tasks import with_parents, with_parts, without_repeats

CONCEPT_BANK = Format("concept bank", version=1, made_by="benchmarks/words.py")
CALIBRATOR = Format("calibrator", version=2, made_by="benchmarks/calibrator.py")


class Regions(Method[PreparedFolder]):
    """Multiple-instance learning with linear probes on the windows of a frozen encoder."""

    reads_names = True
    weights_only_fit = True

    def __init__(self, space: Space, settings: Settings | None = None) -> None:
        super().__init__(space)
        self.settings = settings or Settings()
        self.bank = ConceptBank.of(np.zeros((0, space.dim), np.float32))
        _, self.calibrator = _shipped(CALIBRATOR, "calibrator.safetensors")

    def use_shipped_weights(self, fingerprint: str | None) -> None:
        """Take the concept bank, if this is the encoder that embedded it."""
        header, bank = _shipped(CONCEPT_BANK, "concepts.safetensors")
        if fingerprint == header["encoder"]:
            self.bank = ConceptBank(**bank)

    def weights(self) -> Arrays:
        bank: Arrays = {"words": self.bank.words, "mean": self.bank.mean}
        return nest("concepts", bank) | nest("calibrator", self.calibrator)

    def load_weights(self, weights: Arrays) -> None:
        weights = self.weights() | upgrade_weights(weights, self.calibrator)
        self.bank = ConceptBank(**unnest("concepts", weights))
        self.calibrator = unnest("calibrator", weights)

    def prepare(self, background: Background) -> PreparedFolder:
        return PreparedFolder(background, self.bank, self.settings)

    def fit(self, task: Task, prepared: PreparedFolder) -> RegionsModel:
        yeses = task.present.sum(0).tolist()
        task = with_parents(task)
        task = without_repeats(task, prepared.background.distinct)
        task = with_parts(task)
        prior = fit_prior(task, prepared, self.calibrator)
        return fit_posterior(task, prepared, prior, yeses)

    def restore(self, state: Arrays, checks: Sequence[Check]) -> RegionsModel:
        return RegionsModel.of_state(state, checks)


@functools.cache
def _shipped(kind: Format, name: str) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the arrays of a file that comes with the package."""
    with as_file(files(__package__).joinpath(name)) as path, kind.open(path) as contents:
        return contents
