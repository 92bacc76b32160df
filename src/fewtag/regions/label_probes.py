"""The probes of all labels, each from its own examples."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag.core.task import Names, Task
from fewtag.encoders.features import Features
from fewtag.regions.boxes import window_weights
from fewtag.regions.folder import UsualBags
from fewtag.regions.name_posterior import name_evidence, name_posterior
from fewtag.regions.probes import LabelExamples, fit_box_probe, fit_probe
from fewtag.regions.standardising import standardised
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, blocks_of

# These bound the memory and the time of one label.
_MOST_PER_ANSWER = 100
_MOST_BOXES = 400


@dataclass(frozen=True)
class LabelProbe:
    """probe: (2, dim). rows: (rows,), the examples that it learned from.

    held_out: (rows, windows), the map of each of them by a probe that has not seen its answer.
    """

    probe: Floats
    rows: Indices
    held_out: Floats


@dataclass(frozen=True)
class Probes:
    """probe: (2, labels, dim). taught: the details of the labels that have a positive.

    name_posterior: (labels,), the chance that the name describes the pictures.
    boxes_by_scale: (scales, labels), how much of a label's boxes falls on each scale.
    """

    probe: Floats
    taught: dict[int, LabelProbe]
    name_posterior: Floats
    boxes_by_scale: Floats

    def held_out_maps(self, examples: Windows, first_row: int) -> Floats:
        """Return (examples, windows, labels) for consecutive examples, none by its own answer."""
        maps = examples.maps(self.probe)
        for label, learned in self.taught.items():
            places = learned.rows - first_row
            inside = (places >= 0) & (places < len(examples))
            maps[places[inside], :, label] = learned.held_out[inside]
        return maps


@dataclass(frozen=True)
class _Boxes:
    """Each marked pair of an example and a label.

    examples, labels: (boxes,). weights: (boxes, windows). vectors: (boxes, dim), centred.
    """

    examples: Indices
    labels: Indices
    weights: Floats
    vectors: Floats


def fit_probes(task: Task, examples: Features, names: Names, usual: UsualBags) -> Probes:
    """Return every label's probe. `examples` are the task's, in the views of `usual`."""
    statistics = usual.statistics
    # All texts share one large direction, which says nothing of any label.
    directions = np.where(names.prior[:, None] > 0, names.vectors - usual.concepts.bank.mean, 0)
    name_probe = statistics.text_probe(directions)
    posteriors = _name_posteriors(task, examples, names.prior, name_probe, statistics)
    boxes = _boxes(task, examples, statistics)

    learner = _ProbeLearner(task, examples, boxes, usual)
    probe = name_probe.copy()
    taught = {}
    for label in np.flatnonzero(task.taught).tolist():
        taught[label] = learner.fit(label, name_probe[:, [label]], posteriors[:, label])
        probe[:, label] = taught[label].probe

    boxes_by_scale = np.zeros((len(examples.layout.runs), len(names.prior)), np.float32)
    for scale, run in enumerate(examples.layout.runs):
        np.add.at(boxes_by_scale[scale], boxes.labels, boxes.weights[:, run].sum(1))
    return Probes(probe, taught, posteriors[0], boxes_by_scale)


class _ProbeLearner:
    """Fits label after label, and spares the work that they or earlier fits have in common."""

    def __init__(self, task: Task, examples: Features, boxes: _Boxes, usual: UsualBags) -> None:
        self._task = task
        self._examples = examples
        self._boxes = boxes
        self._usual = usual
        self._last: tuple[Indices, Windows, Floats, Floats] | None = None

    def fit(self, label: int, name: Floats, posterior: Floats) -> LabelProbe:
        """Return the label's probe. `name` is (2, 1, dim), and `posterior` (fits,)."""
        task = self._task
        rows = _rows_to_learn_from(task, label)
        folds = task.folds[:, :, label].T
        seen = np.concatenate([np.ones_like(folds[:, :1]), ~folds], 1)
        present = (task.present[:, [label]] & seen).astype(np.float32)
        absent = np.where(seen, task.absent[:, [label]], 0)

        # One more answer changes one label, so the review page need not fit the others again.
        posterior = posterior.round(2)
        inputs = [self._examples.whole[rows, :8], present[rows], absent[rows], name, posterior]
        inputs += [self._boxes.vectors[:, :8], self._boxes.labels, absent[self._boxes.examples]]
        key = b"".join(array.tobytes() for array in inputs)

        def fit_and_hold_out() -> tuple[Floats, Floats]:
            probes = self._fit_all_folds(label, rows, present, absent, name, posterior)
            windows, _, _ = self._prepared(rows)
            maps_by_fold = windows.maps(probes[:, 1:])
            return probes[:, 0], maps_by_fold[np.arange(len(rows)), :, folds[rows].argmax(1)]

        probe, held_out = self._usual.last_probes.get(key, fit_and_hold_out)
        return LabelProbe(probe, rows, held_out)

    def _fit_all_folds(
        self,
        label: int,
        rows: Indices,
        present: Floats,
        absent: Floats,
        name: Floats,
        posterior: Floats,
    ) -> Floats:
        """Return a probe (2, fits, dim). `present` and `absent` are (all examples, fits)."""
        boxes = self._boxes
        statistics = self._usual.statistics
        windows, concept_evidence, hints = self._prepared(rows)
        is_own_box = boxes.labels == label
        marked = np.zeros((len(present), len(windows.layout.scales)), np.float32)
        marked[boxes.examples[is_own_box]] = boxes.weights[is_own_box]
        examples = LabelExamples(
            windows, present[rows], absent[rows], marked[rows], concept_evidence, hints
        )
        probes = fit_probe(examples, name, posterior, statistics, self._usual.concepts)
        if is_own_box.any():
            used = np.argsort(~is_own_box, kind="stable")[:_MOST_BOXES]
            own = np.where(is_own_box[used, None], present[boxes.examples[used]], 0)
            lacking = absent[boxes.examples[used]]
            probes += fit_box_probe(boxes.vectors[used], own, lacking, posterior, statistics)
        return statistics.unit_spread(probes)

    def _prepared(self, rows: Indices) -> tuple[Windows, Floats, Floats]:
        """Return the examples' windows, concept evidence and hints. Labels often share them."""
        if self._last is None or not np.array_equal(self._last[0], rows):
            windows = self._usual.statistics.windows_of(self._examples[rows])
            evidence = self._usual.concepts.evidence(windows)
            self._last = (rows, windows, evidence, self._usual.hints(windows))
        return self._last[1:]


def _rows_to_learn_from(task: Task, label: int) -> Indices:
    """Return a bounded number of positives and of the firmest negatives, in content order."""
    order = task.content_order
    positives = order[task.present[order, label]]
    firmest_first = order[np.argsort(-task.absent[order, label], kind="stable")]
    negatives = firmest_first[: np.count_nonzero(task.absent[:, label])]
    chosen = np.concatenate([positives[:_MOST_PER_ANSWER], negatives[:_MOST_PER_ANSWER]])
    return order[np.isin(order, chosen)]


def _name_posteriors(
    task: Task, examples: Features, prior: Floats, name_probe: Floats, statistics: Statistics
) -> Floats:
    """Return (fits, labels). Asked answers lie near the cut by choice, so they are left out."""
    settings = statistics.settings
    volunteered = np.flatnonzero(task.volunteered.any(1))

    def best_windows(windows: Windows) -> Floats:
        return best_by_scale(windows.along(name_probe[0]), windows.layout)

    bags = examples[volunteered]
    shown = [best_windows(statistics.windows_of(bags[rows])) for rows in blocks_of(bags)]
    usual = best_windows(statistics.sample)
    example_scores = standardised(np.concatenate(shown), usual).sum(1)
    usual_scores = standardised(usual, usual).sum(1)

    posteriors = []
    for seen in [task.volunteered, *(task.volunteered & ~task.folds)]:
        present = (task.present & seen)[volunteered].astype(np.float32)
        absent = np.where(seen, task.absent, 0)[volunteered]
        evidence = name_evidence(example_scores, usual_scores, present, absent, settings)
        posteriors.append(name_posterior(prior, evidence, settings))
    return np.stack(posteriors)


def _boxes(task: Task, examples: Features, statistics: Statistics) -> _Boxes:
    """Return the boxes of the positives, each as a mix of its example's windows."""
    marks_by_pair: dict[tuple[int, int], list[tuple[float, float, float, float]]] = {}
    for mark in task.marks:
        if task.present[mark.example, mark.label]:
            marks_by_pair.setdefault((mark.example, mark.label), []).append(mark.box)

    weights = np.zeros((len(marks_by_pair), len(examples.layout.scales)), np.float32)
    vectors = np.zeros((len(marks_by_pair), examples.whole.shape[1]), np.float32)
    for number, ((example, _), boxes) in enumerate(marks_by_pair.items()):
        weights[number] = window_weights(boxes, examples.layout, statistics.settings.point_side)
        windows = statistics.windows_of(examples[example : example + 1])
        vectors[number] = weights[number] @ windows.centred[0]
    pairs = np.array(list(marks_by_pair), np.intp).reshape(-1, 2)
    return _Boxes(pairs[:, 0], pairs[:, 1], weights, vectors)
