"""Per-label probes: each label's name, concepts and examples, mixed into one linear probe."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, softmax, weighted_mean
from fewtag.core.task import Names, Task
from fewtag.encoders.features import Features
from fewtag.regions.concepts import Concepts
from fewtag.regions.linear import ridge
from fewtag.regions.marks import window_weights
from fewtag.regions.names import name_evidence, name_posterior
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, project, reciprocal_root, standardised

_LABELS_AT_ONCE = 32
_WINDOWS_AT_ONCE = 60_000


@dataclass(frozen=True)
class Probes:
    """probe: (2, labels, dim). by_fold: (folds, 2, labels, dim), each without one fold's answers.

    name_posterior: (labels,), the chance that the name describes the pictures.
    boxes_by_scale: (scales, labels), how much of a label's boxes falls on each scale.
    """

    probe: Floats
    by_fold: Floats
    name_posterior: Floats
    boxes_by_scale: Floats


def fit_probes(
    task: Task, examples: Features, names: Names, statistics: Statistics, concepts: Concepts
) -> Probes:
    """`examples` are the task's, as bags of the same windows as the background's."""
    settings, present = statistics.settings, task.present.astype(np.float32)
    # All texts share one large direction, which says nothing of any label.
    name = statistics.text_probe((names.vectors - concepts.bank.mean) * (names.prior > 0)[:, None])
    by_name, usual = _name_scores(name[0], examples, statistics)
    shown = [np.ones_like(task.present), *~task.used_folds]
    evidence = (
        name_evidence(by_name, usual, present * one, task.absent * one, settings) for one in shown
    )
    posteriors = [name_posterior(names.prior, one, settings) for one in evidence]
    probes = np.stack([name] * len(shown))
    scales = np.zeros((len(examples.layout.runs), len(names.prior)), np.float32)
    for rows, labels in _batches(task, examples, settings.examples_per_answer):
        windows, cells = statistics.whitening.windows(examples[rows]), np.ix_(rows, labels)
        marked = window_weights(task.marks, rows, labels, examples.layout, settings)
        scales[:, labels] = np.stack([marked[:, run].sum((0, 1)) for run in examples.layout.runs])
        batch = _Batch(windows, marked, name[:, labels], statistics, concepts)
        for probe, one, posterior in zip(probes, shown, posteriors, strict=True):
            answers = present[cells] * one[cells], task.weights[cells] * one[cells]
            probe[:, labels] = batch.fit(*answers, posterior[labels])
    return Probes(probes[0], probes[1:], posteriors[0], scales)


def _name_scores(
    names: Floats, examples: Features, statistics: Statistics
) -> tuple[Floats, Floats]:
    """How well `names` (labels, dim) match the examples and the background: (images, labels)."""

    def best(images: Windows) -> Floats:
        return best_by_scale(project(images.centred, names.T), images.layout)

    usual = best(statistics.sample)
    shown = np.concatenate([best(statistics.whitening.windows(one)) for one in examples.blocks(16)])
    return standardised(shown, usual).sum(1), standardised(usual, usual).sum(1)


def _batches(task: Task, examples: Features, most: int) -> Iterator[tuple[Indices, Indices]]:
    """Runs of labels with the examples that they learn from, few enough to hold as floats.

    A label with no positive has nothing to learn, and its probe is its name.
    """
    order, room = examples.whole[:, 0].argsort(), _WINDOWS_AT_ONCE // (1 + examples.layout.regions)
    rows, labels = np.zeros(0, np.intp), list[int]()
    for label in np.flatnonzero(task.taught).tolist():
        yes, no = task.present[:, label], task.absent[:, label]
        firm_first = order[np.argsort(-no[order], kind="stable")][: np.count_nonzero(no)]
        own = np.concatenate([order[yes[order]][:most], firm_first[:most]])
        if labels and (len(labels) == _LABELS_AT_ONCE or len(np.union1d(rows, own)) > room):
            yield rows, np.array(labels)
            rows, labels = rows[:0], []
        rows, labels = np.union1d(rows, own), [*labels, label]
    if labels:
        yield rows, np.array(labels)


class _Batch:
    """Some labels and their examples, with all that does not depend on the answers."""

    def __init__(
        self,
        examples: Windows,
        marked: Floats,
        name: Floats,
        statistics: Statistics,
        concepts: Concepts,
    ) -> None:
        """`marked` is (examples, windows, labels), and `name` a probe."""
        self.examples, self.statistics, self.concepts = examples, statistics, concepts
        self.name, self.settings = name, (settings := statistics.settings)
        self.name_maps = project(examples.centred, name[0].T)
        self.evidence = concepts.evidence(examples)
        self.against = concepts.against(self.evidence)
        self.boxed = marked.sum(1) > 0
        self.boxes = (marked.swapaxes(1, 2) @ examples.centred)[self.boxed]
        self.box_evidence = concepts.box_evidence(self.boxes)
        self.box_hints = settings.box_attention * np.log(marked + 1e-4) * self.boxed[:, None]
        self.rarity = statistics.rarity(examples)

    def fit(self, present: Floats, weights: Floats, posterior: Floats) -> Floats:
        """A probe, from `present` and `weights` (examples, labels) and the name posterior."""
        settings, statistics, absent = self.settings, self.statistics, weights * (1 - present)
        shots, named = present.sum(0)[:, None], posterior[:, None]
        example, label = self.boxed.nonzero()
        own_boxes = present[example] * (label[:, None] == np.arange(len(shots)))
        evidence = present.T @ self.evidence + own_boxes.T @ self.box_evidence
        evidence -= absent.clip(max=settings.concept_negative_weight).T @ self.against
        concept = statistics.text_probe(self.concepts.posterior_mean(evidence, shots))

        concept_maps = project(self.examples.centred, concept[0].T)
        by_text = posterior * self.name_maps + (1 - posterior) * concept_maps
        hints = settings.text_attention * by_text + self.box_hints * present[:, None] + self.rarity
        visual = statistics.visual_probe(self._shared_direction(hints, present, weights))

        alone = shots**settings.visual_growth
        beside_name = settings.visual_weight_beside_name * shots**settings.visual_growth_beside_name
        probe = named * (self.name + beside_name * visual)
        probe += (1 - named) * settings.concept_weight * concept
        probe += (1 - named) * settings.visual_weight * alone * visual
        if own_boxes.any():
            count = own_boxes.sum(0)[:, None]
            share = named * settings.box_weight_beside_name * np.sqrt(count)
            share += (1 - named) * settings.box_weight * count**settings.visual_growth
            probe += share * self._box_discriminant(own_boxes, absent[example])
        return probe * statistics.scale(probe)

    def _box_discriminant(self, own: Floats, absent: Floats) -> Floats:
        """A probe for what sets a label's boxes apart from the background and from other boxes.

        Both are (boxes, labels): whether a box is the label's, and whether its picture lacks it.
        """
        sphering = self.statistics.sphering(self.settings.box_shrinkage)
        boxes = self.boxes @ sphering
        boxes *= reciprocal_root((boxes**2).sum(1).mean())
        shared = np.broadcast_to(boxes[:, None], (*own.shape, boxes.shape[1]))
        found = ridge(shared, own, own + absent, self.settings.box_penalty)
        return self.statistics.text_probe(found @ sphering.T)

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
        targets = np.pad(present, one_more)
        known = np.pad(weights * present.any(0), one_more, constant_values=1)
        targets -= weighted_mean(targets, known)
        return ridge(
            np.pad(pooled, [*one_more, (0, 0)]), targets, known, self.settings.ridge_penalty
        )
