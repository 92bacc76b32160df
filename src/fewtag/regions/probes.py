"""One label's probe: its name, its concept, its examples and its boxes, mixed into one.

The probe is fitted six times side by side: on all answers, and then without each of five folds.
That axis is called `fits`.
"""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, softmax, weighted_mean
from fewtag.regions.concepts import Concepts
from fewtag.regions.standardising import reciprocal_spread
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import TINY, Windows

# Keeps a little attention on the windows outside a box.
_OUTSIDE_A_BOX = 1e-4


@dataclass(frozen=True)
class LabelExamples:
    """The examples that one label learns from.

    present, absent: (examples, fits), the weight of each as a positive and as a negative.
    marked: (examples, windows), where its boxes lie. concept_evidence: (examples, words).
    hints: (examples, windows, 1), logits of where to look first, whatever the label.
    """

    windows: Windows
    present: Floats
    absent: Floats
    marked: Floats
    concept_evidence: Floats
    hints: Floats


def fit_probe(
    examples: LabelExamples,
    name: Floats,
    name_posterior: Floats,
    statistics: Statistics,
    concepts: Concepts,
) -> Floats:
    """Return a probe (2, fits, dim) of unit spread.

    name: (2, 1, dim), the name as a probe. name_posterior: (fits,), the chance that it is right.
    """
    settings = statistics.settings
    named = name_posterior[:, None]
    shots = examples.present.sum(0)[:, None]
    is_boxed = examples.marked.sum(1) > 0
    boxes = examples.windows[is_boxed].pooled(examples.marked[is_boxed, :, None])[:, 0]
    box_weights = examples.present[is_boxed]

    evidence = examples.present.T @ examples.concept_evidence
    evidence -= np.sign(examples.absent).T @ concepts.against(examples.concept_evidence)
    evidence += box_weights.T @ concepts.box_evidence(boxes)
    concept = statistics.text_probe(concepts.posterior_mean(evidence, shots))
    text = named * name + (1 - named) * concept

    hints = examples.hints + settings.text_attention * examples.windows.along(text[0])
    in_boxes = np.log(examples.marked[is_boxed, :, None] + _OUTSIDE_A_BOX)
    hints[is_boxed] += in_boxes * box_weights[:, None]
    visual = statistics.visual_probe(_visual_direction(examples, hints, statistics))
    beside_name = settings.visual_weight_beside_name * shots**settings.visual_growth_beside_name
    without_name = shots**settings.visual_growth
    return text + (named * beside_name + (1 - named) * without_name) * visual


def fit_box_probe(
    boxes: Floats, present: Floats, absent: Floats, name_posterior: Floats, statistics: Statistics
) -> Floats:
    """Return a weighted probe (2, fits, dim) for what sets one label's boxes apart from others'.

    boxes: (boxes, dim), centred, of all labels. name_posterior: (fits,).
    present, absent: (boxes, fits), whether a box is the label's, and whether its picture lacks it.
    """
    settings = statistics.settings
    sphered = boxes @ statistics.sphering
    sphered *= reciprocal_spread((sphered**2).sum(1).mean())
    for_each_fit = np.broadcast_to(sphered[:, None], (*present.shape, sphered.shape[1]))
    directions = ridge(for_each_fit, present, present + absent, settings.box_penalty)

    count = present.sum(0)
    beside_name = settings.box_weight_beside_name * np.sqrt(count)
    without_name = settings.box_weight * count**settings.visual_growth
    weight = name_posterior * beside_name + (1 - name_posterior) * without_name
    return weight[:, None] * statistics.text_probe(directions @ statistics.sphering.T)


def ridge(inputs: Floats, targets: Floats, weights: Floats, penalty: float) -> Floats:
    """Return (fits, dim): the ridge regression of each fit, with no intercept.

    inputs: (examples, fits, dim). targets, weights: (examples, fits).
    """
    directions = np.zeros(inputs.shape[1:], inputs.dtype)
    for fit in range(len(directions)):
        used = weights[:, fit] > 0
        roots = np.sqrt(weights[used, fit])
        rows = inputs[used, fit] * roots[:, None]
        gram = rows @ rows.T + penalty * np.eye(len(rows))
        directions[fit] = np.linalg.solve(gram, targets[used, fit] * roots) @ rows
    return directions


def _visual_direction(examples: LabelExamples, hints: Floats, statistics: Statistics) -> Floats:
    """Return (fits, dim), whitened: what the positives' windows share and the negatives' lack.

    hints: (examples, windows, fits), logits of where to look first.
    """
    settings = statistics.settings
    windows = examples.windows

    def pooled(logits: Floats) -> Floats:
        return statistics.whiten(windows.pooled(softmax(logits, 1) / windows.lengths))

    # A first guess: the mean positive less the mean negative.
    signs = examples.present / examples.present.sum(0).clip(TINY)
    signs -= examples.absent / examples.absent.sum(0).clip(TINY)
    contributions = statistics.whiten(pooled(hints)) * signs[..., None]
    contrast = contributions.sum(0)

    # Each example looks for what the others show. In a negative, that is its hardest window.
    of_others = (contrast - contributions) * statistics.scale_of(contrast)
    matches = windows.centred @ of_others.swapaxes(1, 2) * windows.lengths.mean() / windows.lengths
    inputs = pooled(hints + settings.visual_attention * matches)

    # The usual picture, which is the origin, is one more negative.
    weights = np.where(examples.present.any(0), examples.present + examples.absent, 0)
    inputs = np.concatenate([inputs, np.zeros_like(inputs[:1])])
    targets = np.concatenate([examples.present, np.zeros_like(weights[:1])])
    weights = np.concatenate([weights, np.ones_like(weights[:1])])
    targets -= weighted_mean(targets, weights)
    return ridge(inputs, targets, weights, settings.ridge_penalty)
