"""Running a method on test episodes. It sees the support's answers, and never the queries'."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewtag._common.arrays import Mask
from fewtag.core.method import Method
from fewtag.core.task import Background, Names, Task
from fewtag.encoders.features import Features
from fewtag.encoders.views import Encoded, Pictures
from fewtag.labels.table import Answer
from fewtag.papers.batches import StackedEpisodes
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.papers.methods.fitted import check_scores


@dataclass(frozen=True)
class EpisodeOutputs:
    """What a method says of stacked episodes.

    scores: (episodes, queries, ways).
    counts: (episodes, queries) under each of these keys, or none without a label count.
        "lc" is the label count's. "nlc_varied" is the same on the varied form of the episodes,
        and "lc_varied" is the open count's there.
    """

    scores: Tensor
    counts: dict[str, Tensor]


class EpisodicScorer:
    """Scores whole stacks of episodes with one of the papers' methods, or a researcher's own."""

    def __init__(self, method: EpisodicMethod, features: Features) -> None:
        """`features` has a row for each image of the pool."""
        self.method = method
        self.vectors = torch.from_numpy(features.whole)

    def __call__(self, stack: StackedEpisodes) -> EpisodeOutputs:
        method = self.method
        support = method.embed(self.vectors[stack.support])
        query = method.embed(self.vectors[stack.query])
        scores = method.episode_scores(support, stack.targets, query)
        check_scores(method, scores, stack.truth.shape)
        if method.count is None or method.open_count is None:
            return EpisodeOutputs(scores, {})

        varied_targets = stack.varied().targets
        centre = support.mean(1, keepdim=True)
        counts = {
            "lc": method.count.predict(support, stack.targets, query),
            "nlc_varied": method.count.predict(support, varied_targets, query, lowest=0),
            "lc_varied": method.open_count.predict(support, varied_targets, query, centre),
        }
        return EpisodeOutputs(scores, counts)


class FittingScorer:
    """Fits any method on each episode, as `tag` fits examples that come with no folder."""

    def __init__(
        self, method: Method[Any], features: Features, generic: Features, names: Names | None
    ) -> None:
        """`features` has a row for each image of the pool, and `names` for each of its labels."""
        self.method = method
        self.pictures = Encoded.of(features)
        self.names = names
        no_folder = self.pictures[:0]
        self.prepared = method.prepare(Background(no_folder, generic))

    def __call__(self, stack: StackedEpisodes) -> EpisodeOutputs:
        scores = []
        for episode in range(len(stack)):
            support = self.pictures[stack.support[episode].numpy()]
            query = self.pictures[stack.query[episode].numpy()]
            present = stack.targets[episode].numpy() > 0
            names = self._names_of(stack.labels[episode])
            model = self.method.fit(fully_labelled_task(support, present, names), self.prepared)
            scores.append(model.predict(query).scores)
        return EpisodeOutputs(torch.from_numpy(np.stack(scores)), {})

    def _names_of(self, labels: Tensor) -> Names | None:
        if self.names is None:
            return None
        columns = labels.numpy()
        return Names(self.names.vectors[columns], self.names.prior[columns])


def fully_labelled_task(support: Pictures, present: Mask, names: Names | None) -> Task:
    """Return a task in which all that is not `present` (supports, labels) is a firm no."""
    answers = np.where(present, Answer.YES, Answer.NO).astype(np.uint8)
    return Task(support, answers, names)
