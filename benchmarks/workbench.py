"""Fitting the default method many times on one set, with the work on its folder done once."""

from dataclasses import dataclass
from pathlib import Path

import torch
from accuracy import Draw, read_draw
from torch import Tensor

from fewtag._common.progress import silent
from fewtag.core.method import State, Task
from fewtag.core.thresholds import Evidence
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.images.collection import collect
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer
from fewtag.regions.lexicon import Glossary, Lookup
from fewtag.regions.method import Regions
from fewtag.regions.packed import Packed
from fewtag.regions.space import Backdrop
from fewtag.tagging.background import sample_folder
from fewtag.tagging.fitting import answer_weights, evidence_of
from fewtag.tagging.naming import read_names


@dataclass(frozen=True)
class Fitted:
    """`scores` is (images, labels), for the set's `query/`."""

    state: State
    evidence: Evidence
    scores: Tensor


class Workbench:
    """Gives the scores that `fewtag tag SET/query` does."""

    def __init__(self, root: Path, method: Regions, encoder: CachedEncoder) -> None:
        self.root, self.encoder = root, encoder
        self.background = sample_folder(collect(root / "query"), encoder, silent)
        self.backdrop = Backdrop(self.background)
        self.glossary = Glossary(method.lexicon, self.backdrop)
        self.generic = self.backdrop.see(generic_photos(encoder.encoder))
        self.images = self.features(read_draw(root, 1, 0).images)
        self.packed = Packed(self.images, self.backdrop)
        self._examples: list[Path] = []

    def features(self, paths: list[Path]) -> Features:
        return Features.concat([block.features for block in self.encoder.blocks(paths)])

    def task(self, draw: Draw, named: bool) -> Task:
        if draw.examples != self._examples:
            self._examples, self._features = draw.examples, self.features(draw.examples)
            self._words = self.glossary.matches(self.backdrop.see(self._features))
        present = torch.from_numpy(draw.present)
        answers = torch.where(present, Answer.YES, Answer.UNLISTED)
        answers[~present.any(1)] = Answer.NO
        labels = draw.labels if named else [f"K{at}" for at in range(len(draw.labels))]
        names = read_names(Vocabulary(labels), self.encoder, silent)
        return Task(self._features, present, answer_weights(answers), self.background, names)

    def fit(self, method: Regions, draw: Draw, named: bool) -> Fitted:
        task, count = self.task(draw, named), len(method.lexicon.words)
        lookup = Lookup(method.lexicon, self.glossary.usual[:, :count], self._words[:, :count])
        lesson = method.learn(task, self.backdrop, self.backdrop.see(task.examples), lookup)
        generic, scores = (
            method.score_windows(lesson.state, one) for one in (self.generic, self.packed)
        )
        return Fitted(
            lesson.state, evidence_of(task, lesson.held_out, lesson.background, generic), scores
        )
