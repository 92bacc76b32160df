"""`fewtag train --method regions`: the shipped calibrator goes on learning, on new pictures."""

import logging
from pathlib import Path
from typing import cast

import numpy as np
import torch

from fewtag._common.arrays import Arrays, nest
from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.core.method import Space
from fewtag.encoders.base import CONV4
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.generic import generic_photos
from fewtag.formats.text import read_text
from fewtag.labels.table import LabelTable
from fewtag.regions.concepts import ConceptBank
from fewtag.regions.method import Regions
from fewtag.tagging.model import Design, Model, method_weights
from fewtag.tagging.naming import PROMPT
from fewtag.tagging.registry import DEFAULT_METHOD
from fewtag.training.datasets import Dataset
from fewtag.training.meta.episodes import EPISODES_PER_FOLDER, Episode, FolderEpisodes
from fewtag.training.meta.learner import CalibratorLearner
from fewtag.training.meta.migrations import upgrade_snapshot
from fewtag.training.meta.pools import FEWEST_PER_LABEL, Pool
from fewtag.training.pools import load_features
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe
from fewtag.training.tensors import to_arrays
from fewtag.training.trainer import Step, Trainer

log = logging.getLogger(__name__)
MAX_WORDS = 20_000
_DEFAULT_EPISODES = 1_500


class RegionsLearner:
    """The model and its calibrator's learner, as the training loop wants them."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.method = cast(Regions, model.method)
        self.calibrator = CalibratorLearner(self.method.calibrator)

    def weights(self) -> Arrays:
        self.method.calibrator = to_arrays(self.calibrator.weights)
        return nest("model.method", self.method.weights())

    def snapshot(self) -> Arrays:
        return self.weights() | self.calibrator.snapshot()

    def restore(self, arrays: Arrays) -> None:
        self.method.load_weights(method_weights(arrays))
        self.calibrator = CalibratorLearner(self.method.calibrator)
        self.calibrator.restore(upgrade_snapshot(arrays, self.method.calibrator))


class CalibratorTrainer(Trainer):
    """The calibrator does not change the ranking, so there is no mAP to validate by."""

    learner: RegionsLearner

    def __init__(
        self, dataset: Dataset, recipe: Recipe, encoder: CachedEncoder, processes: Processes
    ) -> None:
        super().__init__(dataset, recipe, encoder, processes)
        if processes.count > 1:
            raise FewtagError("This method trains in one process. Run it without torchrun.")
        frozen = encoder.main
        self.words = _read_words(Path(recipe.words)) if recipe.words else []
        if self.words and not frozen.reads_text:
            raise FewtagError("This encoder cannot read words. Leave --words out.")
        space = Space(frozen.dim, frozen.grid, words=len(self.words))
        model = Model.build(Design(DEFAULT_METHOD, frozen.identity, space))
        model.method.use_shipped_weights(frozen.identity.fingerprint)
        self.learner = RegionsLearner(model)

    @staticmethod
    def check(dataset: Dataset, recipe: Recipe) -> None:
        if recipe.count or recipe.fine_tune or recipe.encoder == CONV4:
            raise FewtagError(
                f"{DEFAULT_METHOD} trains on a frozen encoder, and has its own count. "
                "Leave out --count, --fine-tune and conv4."
            )
        if (dataset.folder_pool().present.sum(0) >= FEWEST_PER_LABEL).sum() < 2:
            raise FewtagError(
                f"{DEFAULT_METHOD} trains on at least 2 labels with {FEWEST_PER_LABEL} images each."
            )

    @staticmethod
    def pools(dataset: Dataset, recipe: Recipe) -> list[LabelTable]:
        return [dataset.folder_pool()]

    def load(self, resumed: bool, progress: Progress) -> None:
        loaded = load_features(self.dataset.folder_pool(), self.encoder, progress, regions=True)
        self.digests = loaded.digests
        self._pool = Pool.of(loaded.table, loaded.inputs, self.encoder, progress)
        self._generic = generic_photos(self.encoder.main)
        if self.words and not resumed:
            prompts = [PROMPT.format(word) for word in self.words]
            self.learner.method.bank = ConceptBank.of(self.encoder.texts(prompts, progress))
        log.info("Training on %s.", loaded.table.summary())

    def step(self, step: Step) -> float:
        """A new folder's episodes are played as they fall due, and each brings one update."""
        calibrator = self.learner.calibrator
        losses = []
        for number in step.episodes:
            random = np.random.default_rng([self.recipe.seed, number])
            if number % EPISODES_PER_FOLDER == 0 or not calibrator.memory:
                self._play_a_folder(random)
            generator = torch.Generator().manual_seed(int(random.integers(2**62)))
            losses.append(calibrator.update(step.rate, generator))
        return float(np.mean(losses))

    def _play_a_folder(self, random: np.random.Generator) -> None:
        """Draw folders until one gives an episode, and remember its episodes."""
        episodes: list[Episode] = []
        while not episodes:
            folder = FolderEpisodes(self.learner.method, self._pool, [], self._generic, random)
            episodes = list(folder.of_all_kinds())
        self.learner.calibrator.remember(episodes)

    def default_episodes(self) -> int:
        return _DEFAULT_EPISODES


def _read_words(path: Path) -> list[str]:
    """Return the distinct words of a file that has one to a line."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    words = list(dict.fromkeys(line for line in lines if line))
    if not 1 < len(words) <= MAX_WORDS:
        raise FewtagError(f"{path} must hold 2 to {MAX_WORDS:,} words, one to a line.")
    return words
