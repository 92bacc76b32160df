"""Per-label probes: each label's name, concepts and examples, mixed into one linear probe."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, softmax
from fewtag.core.task import Names, Task
from fewtag.encoders.features import Features
from fewtag.regions.concepts import Concepts
from fewtag.regions.linear import ridge
from fewtag.regions.names import name_posterior
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, project, standardised

_LABELS_AT_ONCE = 32
_WINDOWS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Probes:
    """probe: (2, labels, dim). by_fold: (folds, 2, labels, dim), each without one fold's answers.

    name_posterior: (labels,), the chance that the name describes the pictures.
    """

    probe: Floats
    by_fold: Floats
    name_posterior: Floats


def fit_probes(
    task: Task, examples: Features, names: Names, statistics: Statistics, concepts: Concepts
) -> Probes:
    found = []
    for rows, labels in _batches(task, examples, statistics.settings.examples_per_answer):
        windows, cells = statistics.whitening.windows(examples[rows]), np.ix_(rows, labels)
        batch = _Batch(windows, names.vectors[labels], names.prior[labels], statistics, concepts)
        present, weights = task.present[cells].astype(np.float32), task.weights[cells]
        probe, posterior = batch.fit(present, weights)
        kept = [~fold[cells] for fold in task.folds]
        by_fold = np.stack([batch.fit(present * one, weights * one)[0] for one in kept])
        found.append((probe, by_fold, posterior[:, None]))
    probe, by_fold, posterior = (np.concatenate(part, -2) for part in zip(*found, strict=True))
    return Probes(probe, by_fold, posterior[:, 0])


def _batches(task: Task, examples: Features, most: int) -> Iterator[tuple[Indices, Indices]]:
    """Runs of labels with the examples that they learn from, few enough to hold as floats."""
    order, room = examples.whole[:, 0].argsort(), _WINDOWS_AT_ONCE // (1 + examples.layout.regions)
    rows, labels = np.zeros(0, np.intp), list[int]()
    for label, (yes, no) in enumerate(zip(task.present.T, task.absent.T, strict=True)):
        firm_first = order[np.argsort(-no[order], kind="stable")][: np.count_nonzero(no)]
        own = np.concatenate([order[yes[order]][:most], firm_first[:most]])
        if labels and (len(labels) == _LABELS_AT_ONCE or len(np.union1d(rows, own)) > room):
            yield rows, np.array(labels)
            rows, labels = rows[:0], []
        rows, labels = np.union1d(rows, own), [*labels, label]
    yield rows, np.array(labels)


class _Batch:
    """Some labels and their examples, with all that does not depend on the answers."""

    def __init__(
        self,
        examples: Windows,
        names: Floats,
        prior: Floats,
        statistics: Statistics,
        concepts: Concepts,
    ) -> None:
        self.examples, self.statistics, self.concepts = examples, statistics, concepts
        self.prior, self.settings = prior, statistics.settings
        self.evidence = concepts.evidence(examples)
        # All texts share one large direction, which says nothing of any label.
        self.name = statistics.text_probe((names - concepts.bank.mean) * (prior > 0)[:, None])
        self.name_maps = project(examples.centred, self.name[0].T)
        background = statistics.windows[: self.settings.images_for_concepts]
        usual = best_by_scale(project(background.centred, self.name[0].T), examples.layout)
        self.by_name = standardised(best_by_scale(self.name_maps, examples.layout), usual).sum(1)
        self.usual_by_name = standardised(usual, usual).sum(1)

    def fit(self, present: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A probe and the name posterior, from `present` and `weights` (examples, labels)."""
        settings, statistics, absent = self.settings, self.statistics, weights * (1 - present)
        posterior = name_posterior(
            self.prior, self.by_name, self.usual_by_name, present, absent, settings
        )
        concept = self.concepts.posterior_mean(self.evidence, present, absent)
        concept = statistics.text_probe(concept)
        concept_maps = project(self.examples.centred, concept[0].T)
        by_text = posterior * self.name_maps + (1 - posterior) * concept_maps
        shared = self._shared_direction(settings.text_attention * by_text, present, weights)

        shots, named = present.sum(0)[:, None], posterior[:, None]
        alone = settings.visual_weight * shots**settings.visual_growth
        beside_name = settings.visual_weight_beside_name * shots**settings.visual_growth_beside_name
        visual = statistics.visual_probe(shared)
        probe = named * (self.name + beside_name * visual)
        probe += (1 - named) * (settings.concept_weight * concept + alone * visual)
        return probe * statistics.scale(probe), posterior

    def _shared_direction(self, hints: Floats, present: Floats, weights: Floats) -> Floats:
        """(labels, dim): what the positives' windows share and the negatives' lack.

        `hints` (examples, windows, labels) says where to look first.
        """
        examples, absent = self.examples, weights * (1 - present)
        signs = present / present.sum(0).clip(1e-12) - absent / absent.sum(0).clip(1e-12)
        own = examples.pooled(softmax(hints, 1)) * signs[..., None]
        contrast = own.sum(0)
        scale = self.statistics.scale(np.stack([np.zeros_like(contrast), contrast]))
        # Each example looks for what the others show. In a negative, that is its hardest window.
        of_others = examples.whitening.apply((contrast - own) * scale).swapaxes(1, 2)
        telling = examples.centred @ of_others / examples.lengths
        pooled = examples.pooled(softmax(hints + self.settings.shared_attention * telling, 1))
        # The usual image, which is the origin, is one more negative.
        one_more = [(0, 1), (0, 0)]
        return ridge(
            np.pad(pooled, [*one_more, (0, 0)]),
            np.pad(present, one_more),
            np.pad(weights * present.any(0), one_more, constant_values=1),
            self.settings.ridge_penalty,
        )
