"""The papers' course of training: N-way episodes, or LaSO's pairs."""

import logging
from dataclasses import replace

import torch
from torch import Tensor

from fewtag._common.errors import listing
from fewtag._common.progress import Progress
from fewtag.encoders.cached import CachedEncoder
from fewtag.labels.table import LabelTable
from fewtag.papers.batches import stacks
from fewtag.papers.episodes import PairSampler, Sampler, Shape, usable_supports
from fewtag.papers.learner import Learner, trains_encoder
from fewtag.training.datasets import Dataset
from fewtag.training.pools import Loaded, load_features, load_pixels
from fewtag.training.recipe import Recipe
from fewtag.training.team import Team
from fewtag.training.trainable import Step

log = logging.getLogger(__name__)
_VALIDATION_EPISODES = 500
_MOST_BYTES_ON_DEVICE = 2_000_000_000


class EpisodeCourse:
    def __init__(
        self, dataset: Dataset, recipe: Recipe, encoder: CachedEncoder, team: Team
    ) -> None:
        self.dataset, self.recipe, self.encoder, self.team = dataset, recipe, encoder, team
        self.on_pixels = trains_encoder(recipe, encoder.main)
        # LaSO first trains its backbone as a classifier, then tunes it with the operations.
        self.warms_up = recipe.on_pairs and self.on_pixels
        self.learner = Learner(recipe, encoder.main, len(dataset.split.train), team)

    @staticmethod
    def check(dataset: Dataset, recipe: Recipe) -> None:
        """Refuse data that the recipe's episodes cannot be drawn from."""
        sampler_for(dataset.training_pool(recipe.on_pairs), recipe)

    def load(self, resumed: bool, progress: Progress) -> None:
        recipe, device = self.recipe, self.team.device
        self.training = self._load(self.dataset.training_pool(recipe.on_pairs), progress)
        self.sampler = sampler_for(self.training.table, recipe)
        self.classes = torch.from_numpy(self.training.table.present).to(device, torch.float32)
        self.validation = self._load(self.dataset.validation_pool(), progress)
        self.validation_stacks = []
        if shape := _validation_shape(self.validation.table, recipe.shape):
            # LaSO fits a classifier in each episode, which takes a hundred times as long.
            count = _VALIDATION_EPISODES // (5 if recipe.on_pairs else 1)
            sampler = Sampler(self.validation.table, shape, recipe.seed)
            self.validation_stacks = list(stacks(sampler, range(count), device))
        self.validates, self.images = bool(self.validation_stacks), len(self.training.digests)
        self.digests = [*self.training.digests, *self.validation.digests]
        if not resumed:
            self.learner.start_from(self.training.inputs)
        if self.team.leads:
            log.info("Training on %s.", self.training.table.summary())
            if self.sampler.left_out:
                log.info("Left out, with too few images: %s.", listing(self.sampler.left_out))

    def step(self, step: Step) -> Tensor:
        team = self.team
        own = stacks(self.sampler, step.episodes[team.rank :: team.size], team.device)
        return self.learner.step(own, self.training.inputs, self.classes, step)

    def validate(self) -> float:
        return self.learner.validate(self.validation_stacks, self.validation.inputs)

    def _load(self, pool: LabelTable, progress: Progress) -> Loaded[Tensor]:
        if self.on_pixels:
            pixels = load_pixels(pool, self.encoder.main.preprocessing, progress)
            loaded = Loaded(pixels.table, pixels.digests, torch.from_numpy(pixels.inputs))
        else:
            features = load_features(pool, self.encoder, progress)
            loaded = Loaded(
                features.table, features.digests, torch.from_numpy(features.inputs.whole)
            )
        if loaded.inputs.nbytes > _MOST_BYTES_ON_DEVICE:
            return loaded
        return replace(loaded, inputs=loaded.inputs.to(self.team.device))


def sampler_for(pool: LabelTable, recipe: Recipe) -> Sampler | PairSampler:
    if recipe.on_pairs:
        return PairSampler(pool, recipe.seed)
    return Sampler(pool, recipe.shape, recipe.seed)


def _validation_shape(pool: LabelTable, training: Shape) -> Shape | None:
    """Labels first, as few images show two validation classes; as many ways as there can be."""
    shape = replace(training, sampler="labels-first", supports="any", queries=training.n_query)
    ways = min(int(usable_supports(pool, shape)[1].sum()), training.ways)
    return replace(shape, ways=ways) if ways >= 2 else None
