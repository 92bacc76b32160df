"""Training the papers' methods: on N-way episodes, or for LaSO on pairs of images."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.table import LabelTable
from fewtag.papers.batches import StackedEpisodes, stack_episodes
from fewtag.papers.episodes import PAIRS_PER_EPISODE, PairSampler, Sampler, usable_labels
from fewtag.papers.learner import EpisodicLearner
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.tagging.registry import DEFAULT_METHOD, method_class
from fewtag.training.datasets import Dataset
from fewtag.training.pools import LoadedPool, load_features, load_pixels
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe
from fewtag.training.trainer import Step, Trainer

log = logging.getLogger(__name__)
PAPERS_EPISODES = 100_000
_GPU_BATCH = 16
_VALIDATION_EPISODES = 500
_MAX_BYTES_ON_DEVICE = 2_000_000_000

# LaSO's schedule. A plateau is this many logged losses in a row that bring too little gain.
_LASO_EPOCHS = 10
_PLATEAU_LENGTH = 2
_PLATEAU_FACTOR = 0.3
_MIN_GAIN = 0.01


class EpisodicTrainer(Trainer):
    """Trains any `EpisodicMethod`, and validates it on episodes of the validation classes."""

    learner: EpisodicLearner

    def __init__(
        self, dataset: Dataset, recipe: Recipe, encoder: CachedEncoder, processes: Processes
    ) -> None:
        super().__init__(dataset, recipe, encoder, processes)
        self.on_pairs = _trains_on_pairs(recipe)
        self.learner = EpisodicLearner(recipe, encoder.main, len(dataset.split.train), processes)

    @staticmethod
    def check(dataset: Dataset, recipe: Recipe) -> None:
        """Refuse settings that do not apply, and data that episodes cannot be drawn from."""
        on_pairs = _trains_on_pairs(recipe)
        if on_pairs and recipe.count:
            raise FewtagError(
                "The label count trains on N-way episodes, and LaSO has none. Leave --count out."
            )
        if recipe.words:
            raise FewtagError(f"--words goes with --method {DEFAULT_METHOD}.")
        _training_sampler(dataset.training_pool(hide_only=on_pairs), recipe)

    @staticmethod
    def pools(dataset: Dataset, recipe: Recipe) -> list[LabelTable]:
        """Return the training pool and the validation pool."""
        training_pool = dataset.training_pool(hide_only=_trains_on_pairs(recipe))
        return [training_pool, dataset.validation_pool()]

    def load(self, resumed: bool, progress: Progress) -> None:
        """Read both pools, and draw the validation episodes."""
        training_pool, validation_pool = self.pools(self.dataset, self.recipe)
        self.training = self._load_pool(training_pool, progress)
        self.sampler = _training_sampler(self.training.table, self.recipe)
        present = torch.from_numpy(self.training.table.present)
        self.training_classes = present.to(self.processes.device, torch.float32)

        self.validation = self._load_pool(validation_pool, progress)
        self.validation_episodes = self._draw_validation_episodes()
        self.digests = [*self.training.digests, *self.validation.digests]

        if not resumed:
            self.learner.start_from(self.training.inputs)
        if self.processes.is_main:
            self._log_data()

    def step(self, step: Step) -> Tensor:
        """Learn from the step's episodes, of which the processes take one each in turn."""
        processes = self.processes
        indices = step.episodes[processes.rank :: processes.count]
        stacks = stack_episodes(self.sampler, indices, processes.device)
        return self.learner.step(stacks, self.training.inputs, self.training_classes, step)

    def validate(self) -> float | None:
        """Return the per-image mAP on the validation episodes, if there are any."""
        if not self.validation_episodes:
            return None
        return self.learner.validate(self.validation_episodes, self.validation.inputs)

    def default_episodes(self) -> int:
        """Return the number of episodes that the method's paper trains for."""
        if self.on_pairs:
            return math.ceil(_LASO_EPOCHS * len(self.training.digests) / PAIRS_PER_EPISODE)
        return PAPERS_EPISODES

    def default_batch(self) -> int:
        """Return 16 on a GPU, unless an encoder is fine-tuned, which fills it with one episode."""
        if self.processes.device.type == "cpu" or self.recipe.fine_tune:
            return 1
        return _GPU_BATCH

    def warm_up_episodes(self, episodes: int) -> int:
        """Return the first half if LaSO trains a backbone, which starts as a plain classifier."""
        if self.on_pairs and self.learner.trains_encoder:
            return episodes // 2
        return 0

    def learning_rate(self, episode: int, losses: Sequence[float]) -> float:
        """Return a rate that halves at fixed intervals or, for LaSO, falls on plateaus."""
        if self.on_pairs:
            return rate_after_plateaus(self.recipe.rate, losses)
        return self.recipe.halved_rate(episode)

    def _load_pool(self, pool: LabelTable, progress: Progress) -> LoadedPool[Tensor]:
        """Return pixels if the encoder trains, and whole-image vectors if it is frozen."""
        if self.learner.trains_encoder:
            pixels = load_pixels(pool, self.encoder.main.preprocessing, progress)
            loaded = LoadedPool(pixels.table, pixels.digests, torch.from_numpy(pixels.inputs))
        else:
            features = load_features(pool, self.encoder, progress)
            vectors = torch.from_numpy(features.inputs.whole)
            loaded = LoadedPool(features.table, features.digests, vectors)
        if loaded.inputs.nbytes > _MAX_BYTES_ON_DEVICE:
            return loaded
        return replace(loaded, inputs=loaded.inputs.to(self.processes.device))

    def _draw_validation_episodes(self) -> list[StackedEpisodes]:
        """Return episodes with up to the training's ways, or none if there are not even two."""
        pool = self.validation.table
        shape = self.recipe.shape
        # Labels come first, as few images show two validation classes.
        shape = replace(shape, sampler="labels-first", supports="any", queries=shape.n_query)
        ways = min(int(usable_labels(pool, shape).sum()), shape.ways)
        if ways < 2:
            return []
        episodes = _VALIDATION_EPISODES
        if self.on_pairs:
            episodes //= 5  # LaSO fits a classifier in each, which takes far longer.
        sampler = Sampler(pool, replace(shape, ways=ways), self.recipe.seed)
        return list(stack_episodes(sampler, range(episodes), self.processes.device))

    def _log_data(self) -> None:
        log.info("Training on %s.", self.training.table.summary())
        if self.sampler.left_out:
            log.info("Left out, with too few images: %s.", listing(self.sampler.left_out))
        if not self.validation_episodes:
            log.info("There are too few validation classes, so the last weights will be kept.")


def rate_after_plateaus(rate: float, losses: Sequence[float]) -> float:
    """Return the learning `rate`, lowered once for each plateau in `losses`."""
    lowest_loss = math.inf
    losses_without_gain = 0
    for loss in losses:
        if loss < lowest_loss * (1 - _MIN_GAIN):
            lowest_loss = loss
            losses_without_gain = 0
        else:
            losses_without_gain += 1
        if losses_without_gain == _PLATEAU_LENGTH:
            rate *= _PLATEAU_FACTOR
            losses_without_gain = 0
    return rate


def _trains_on_pairs(recipe: Recipe) -> bool:
    method = method_class(recipe.method)
    if not issubclass(method, EpisodicMethod):
        raise FewtagError(
            f"{method.__name__} cannot train on episodes. "
            "Make it a subclass of fewtag.research.EpisodicMethod."
        )
    return method.on_pairs


def _training_sampler(pool: LabelTable, recipe: Recipe) -> Sampler | PairSampler:
    if _trains_on_pairs(recipe):
        return PairSampler(pool, recipe.seed)
    return Sampler(pool, recipe.shape, recipe.seed)
