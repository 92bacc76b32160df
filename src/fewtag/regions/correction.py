"""What the asked answers teach: a correction to the prior's log odds, by Bayes' rule.

A picture was asked about because of its score, and not because of its label. So the likelihood of
its answer is unbiased, and one Bayesian update mends the ranking and the calibration at once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, sigmoid, weighted_mean
from fewtag.core.task import Task
from fewtag.regions.folder import PreparedFolder
from fewtag.regions.laplace import fit_weights
from fewtag.regions.scorer import ScorerFit
from fewtag.regions.settings import Settings
from fewtag.regions.standardising import reciprocal_spread, standardiser
from fewtag.regions.statistics import Statistics

_PICTURES_FOR_SCALE = 32
# The cost grows with the cube of the number of answers.
_MOST_ANSWERS = 1_000
_MOST_ANSWERS_FOR_EXCLUSION = 400


@dataclass(frozen=True, eq=False)
class Correction:
    """A linear function of the prior and the picture, and then one of the other labels' chances.

    offsets, slopes: (labels,), the latter on the label's own prior log odds.
    directions: for each scorer (2, labels, dim), on the whole picture and on the attended windows.
    exclusion: (2, labels), an offset and a slope on the expected number of other labels.
    """

    offsets: Floats
    slopes: Floats
    directions: list[Floats]
    exclusion: Floats

    @classmethod
    def zero(cls, probes: Sequence[Floats]) -> "Correction":
        """Return a correction that adds nothing, for scorers with these `probes`."""
        labels = probes[0].shape[1]
        return cls(
            offsets=np.zeros(labels, np.float32),
            slopes=np.zeros(labels, np.float32),
            directions=[np.zeros_like(probe) for probe in probes],
            exclusion=np.zeros((2, labels), np.float32),
        )

    @property
    def used_scorers(self) -> list[int]:
        """Return the numbers of the scorers whose vectors it looks at."""
        return [number for number, directions in enumerate(self.directions) if directions.any()]

    def linear_shifts(self, prior: Floats, pooled: Mapping[int, Floats]) -> Floats:
        """Return what the linear part adds to the `prior` log odds (pictures, labels).

        pooled: `Responses.pooled` by the scorer's number, at least for the `used_scorers`.
        """
        shifts = self.offsets + self.slopes * prior
        for number, vectors in pooled.items():
            on_whole, on_attended = self.directions[number]
            shifts += vectors[:, 0] @ on_whole.T
            shifts += np.einsum("pld,ld->pl", vectors[:, 1:], on_attended)
        return shifts

    def shifts(self, prior: Floats, linear_shifts: Floats) -> Floats:
        """Return all that it adds (pictures, labels)."""
        offsets, slopes = self.exclusion
        return linear_shifts + offsets + slopes * _other_labels(prior + linear_shifts)


@dataclass(frozen=True)
class _PictureFeatures:
    """One scorer's part of the features.

    vectors: (2, asked answers, dim), the whole picture and the attended windows, whitened.
    scales: (2, labels), the factors that give each of the two its prior variance.
    """

    scorer: int
    statistics: Statistics
    vectors: Floats
    scales: Floats


class CorrectionLearner:
    """Fills in a correction, label by label."""

    def __init__(
        self,
        task: Task,
        fits: Sequence[ScorerFit],
        folder: PreparedFolder,
        example_prior: Floats,
        usual_prior: Floats,
    ) -> None:
        """The priors are log odds (pictures, labels), of the examples each without its answer."""
        self.correction = Correction.zero([fit.scorer.probe for fit in fits])
        self._task = task
        self._settings = folder.settings
        self._example_prior = example_prior
        self._prior_factors, self._prior_offsets = standardiser(usual_prior)
        self._picture_features = []
        for number, fit in enumerate(fits):
            if fit.asked_vectors is not None:
                statistics = folder.usual(task, fit.scorer.views).statistics
                self._picture_features.append(_picture_features(number, fit, statistics))

    def learn_label(self, label: int, before: Floats) -> tuple[Indices, Floats]:
        """Learn the label's linear part. Return its answers' rows, and their held-out shifts.

        before: (examples,), the label's log odds that the correction will be added to.
        """
        asked_rows, asked_labels = np.nonzero(self._task.asked_answers)
        answers = np.flatnonzero(asked_labels == label)[-_MOST_ANSWERS:]
        rows = asked_rows[answers]
        offset_scale = np.sqrt(self._settings.offset_variance)
        slope_scale = np.sqrt(self._settings.slope_variance)
        factor = self._prior_factors[label]
        standard_prior = self._example_prior[rows, label] * factor + self._prior_offsets[label]

        blocks = [np.stack([np.full(len(rows), offset_scale), slope_scale * standard_prior], 1)]
        for features in self._picture_features:
            scaled = features.scales[:, label, None, None] * features.vectors[:, answers]
            blocks.append(np.concatenate(scaled, 1))
        yes = self._task.present[rows, label]
        weights, held_out = fit_weights(np.concatenate(blocks, 1), before[rows], yes)

        # The weights are on scaled and whitened features. A picture gives plain ones.
        edges = np.cumsum([block.shape[1] for block in blocks[:-1]])
        (offset, slope), *on_pictures = np.split(weights, edges)
        slope *= slope_scale
        self.correction.slopes[label] = slope * factor
        self.correction.offsets[label] = offset_scale * offset + slope * self._prior_offsets[label]
        for features, on_picture in zip(self._picture_features, on_pictures, strict=True):
            directions = features.statistics.whiten(on_picture.reshape(2, -1))
            directions *= features.scales[:, label, None]
            self.correction.directions[features.scorer][:, label] = directions
        return rows, held_out - before[rows]

    def learn_exclusion(self, labels: Mask, held_out: Floats) -> None:
        """Learn how much less likely the `labels` (labels,) are where others are likely.

        One weight serves them all, since a label's own answers are too few to tell.
        held_out: (examples, labels), log odds with the linear part, each without its answer.
        """
        is_used = self._task.asked_answers & labels
        others = _other_labels(held_out)
        # Centred on each label's answers, it leaves their calibration as it is.
        centres = weighted_mean(others, is_used.astype(np.float32))
        scale = np.sqrt(self._settings.exclusion_variance)
        sample = slice(None, None, int(is_used.sum()) // _MOST_ANSWERS_FOR_EXCLUSION + 1)
        features = scale * (others - centres)[is_used][sample, None]
        yes = self._task.present[is_used][sample]
        (weight,), _ = fit_weights(features, held_out[is_used][sample], yes)
        slopes = np.where(labels, scale * weight, 0)
        self.correction.exclusion[:] = [-slopes * centres, slopes]


def picture_scales(whole: Floats, attended: Floats, settings: Settings) -> tuple[Floats, Floats]:
    """Return the factors that give usual vectors, each (pictures, ..., dim), their variance."""

    def scale(vectors: Floats, variance: float) -> Floats:
        return np.sqrt(variance) * reciprocal_spread((vectors**2).sum(-1).mean(0))

    return scale(whole, settings.whole_variance), scale(attended, settings.attended_variance)


def _other_labels(log_odds: Floats) -> Floats:
    """Return (pictures, labels): how many labels a picture is expected to have besides each."""
    chances = sigmoid(log_odds)
    return chances.sum(1, keepdims=True) - chances


def _picture_features(number: int, fit: ScorerFit, statistics: Statistics) -> _PictureFeatures:
    assert fit.asked_vectors is not None
    usual = statistics.windows[:_PICTURES_FOR_SCALE]
    pooled = statistics.whiten(fit.scorer.score(usual).pooled())
    scales = picture_scales(pooled[:, 0], pooled[:, 1:], statistics.settings)
    vectors = statistics.whiten(fit.asked_vectors)
    return _PictureFeatures(number, statistics, vectors, np.stack(np.broadcast_arrays(*scales)))
