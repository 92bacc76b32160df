"""The default method's course of training, on frozen features."""

import logging
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.core.method import Space
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.generic import generic_photos
from fewtag.formats.text import read_text
from fewtag.regions.lexicon import Glossary
from fewtag.regions.space import Backdrop
from fewtag.tagging.background import FOLDER_SAMPLE
from fewtag.tagging.model import Design, Model
from fewtag.tagging.naming import PROMPT, read_names
from fewtag.training.datasets import Dataset
from fewtag.training.meta.episodes import Sampler
from fewtag.training.meta.learner import Arena, MetaLearner
from fewtag.training.pools import load_features
from fewtag.training.recipe import Recipe
from fewtag.training.trainable import Step

log = logging.getLogger(__name__)
MAX_WORDS = 20_000
_VALIDATION_EPISODES = 60


class MetaCourse:
    """Validation uses the training images, with classes that training never sees."""

    warms_up = False

    def __init__(self, dataset: Dataset, recipe: Recipe, encoder: CachedEncoder) -> None:
        self.dataset, self.recipe, self.encoder = dataset, recipe, encoder
        frozen = encoder.encoder
        self.words = _read_words(Path(recipe.words)) if recipe.words else []
        if self.words and not frozen.reads_text:
            raise FewtagError("This encoder cannot read words. Leave --words out.")
        space = Space(frozen.dim, frozen.grid, words=len(self.words))
        self.learner = MetaLearner(
            Model(Design(recipe.method, frozen.identity, space), recipe.seed), recipe.seed
        )

    def load(self, resumed: bool, progress: Progress) -> None:
        split, method, encoder = self.dataset.split, self.learner.method, self.encoder
        loaded = load_features(self.dataset.folder_pool(), encoder, progress, regions=True)
        self.digests, self.images = loaded.digests, len(loaded.digests)
        if self.words and not resumed:
            method.lexicon.fill(encoder.texts(list(map(PROMPT.format, self.words)), progress))
        # Every episode's folder comes from these images, so one background serves their words.
        backdrop = Backdrop(loaded.inputs[:FOLDER_SAMPLE])
        glossary = Glossary(method.lexicon, backdrop)
        matches = torch.cat([glossary.matches(backdrop.see(one)) for one in loaded.inputs.blocks()])

        def arena(classes: list[str]) -> Arena:
            table = loaded.table.only_labels(classes)
            names = (
                read_names(table.vocabulary, encoder, progress)
                if encoder.encoder.reads_text
                else None
            )
            sampler = Sampler(table.present, self.recipe.seed)
            return Arena(
                method, sampler, loaded.inputs, matches, names, generic_photos(encoder.encoder)
            )

        self._training = arena(split.train)
        enough = Sampler.can_use(loaded.table.only_labels(split.validation).present)
        self._validation = arena(split.validation) if enough else None
        self.validates = enough
        log.info("Training on %s.", loaded.table.only_labels(split.train).summary())

    def step(self, step: Step) -> Tensor:
        return self.learner.step(self._training, step)

    def validate(self) -> float:
        return self.learner.validate(cast(Arena, self._validation), range(_VALIDATION_EPISODES))


def _read_words(path: Path) -> list[str]:
    words = list(dict.fromkeys(filter(None, map(str.strip, read_text(path).splitlines()))))
    if not 1 < len(words) <= MAX_WORDS:
        raise FewtagError(f"{path} must hold 2 to {MAX_WORDS:,} words, one to a line.")
    return words
