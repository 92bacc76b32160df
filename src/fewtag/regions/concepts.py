"""The concept bank: common words, embedded ahead of time, that stand in for a missing name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, softmax, unit
from fewtag.regions.standardising import reciprocal_spread, standardised
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, project, slices

_REMEMBERED_PICTURES = 5_000
_WINDOWS_AT_ONCE = 1_024
_BEST_WORDS = 5
_SIMILAR_WORDS = 48


@dataclass(frozen=True, eq=False)
class ConceptBank:
    """words: (words, dim), commonest first, less their `mean` (dim,). There may be none."""

    words: NDArray[np.int8]
    mean: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "ConceptBank":
        """Return the bank of the text side's `vectors` (words, dim)."""
        mean = unit(vectors).sum(0) / max(len(vectors), 1)
        centred = unit(vectors) - mean
        scale = 127 / np.abs(centred).max(1, keepdims=True)
        return cls(np.rint(centred * scale).astype(np.int8), mean)

    @cached_property
    def directions(self) -> Floats:
        """Return the centred words (words, dim), of unit length."""
        return unit(self.words.astype(np.float32))

    @cached_property
    def vectors(self) -> Floats:
        """Return (words, dim): the unit vectors that the text side gave."""
        along = self.directions @ self.mean
        # Each word lies as far from the mean as gives it a length of 1.
        distances = np.sqrt(along**2 + 1 - self.mean @ self.mean) - along
        return self.mean + self.directions * distances[:, None]

    def similar_words(self, name: Floats) -> Floats:
        """Return the vectors (count, dim) of the words that are most like `name` (dim,)."""
        most_similar_first = np.argsort(-self.directions @ (name - self.mean))
        return self.vectors[most_similar_first[:_SIMILAR_WORDS]]

    def best_cosine(self, windows: Floats) -> Floats:
        """Return (...,): the mean cosine of the few best words, for unit `windows` (..., dim)."""
        count = min(_BEST_WORDS, len(self.words))
        if not count:
            return np.zeros(windows.shape[:-1], np.float32)
        cosines = project(windows, self.vectors.T)
        return np.partition(cosines, -count)[..., -count:].mean(-1)


class Concepts:
    """A bank's words as probes for one background. Names alone need none of this work."""

    def __init__(self, bank: ConceptBank, statistics: Statistics) -> None:
        self.bank = bank
        self._statistics = statistics
        self._settings = statistics.settings
        self._remembered: dict[bytes, Floats] = {}

    def evidence(self, pictures: Windows) -> Floats:
        """Return (pictures, words): the log likelihood ratio that each shows each word."""
        mean, factor, normaliser = self._usual_moments
        return self._capped((self._scores(pictures) - mean) * factor) - normaliser

    def against(self, evidence: Floats) -> Floats:
        """Return (pictures, words): what `evidence` says against each word, where it is a no."""
        return np.log1p(np.exp(evidence - self._settings.concept_tolerance))

    def box_evidence(self, boxes: Floats) -> Floats:
        """Return (boxes, words): `evidence` from the centred vectors (boxes, dim) of boxes."""
        return self._settings.concept_gain * boxes @ self._probes

    def posterior_mean(self, evidence: Floats, shots: Floats) -> Floats:
        """Return (fits, dim): the mean word under the posterior, or zeros without an example.

        evidence: (fits, words), summed over the examples. shots: (fits, 1).
        """
        # The examples are not independent witnesses, so their evidence is tempered.
        posterior = softmax(evidence / np.sqrt(shots.clip(1)) + self._prior, 1)
        # Denormal numbers would slow the product a hundredfold.
        posterior[posterior < 1e-12] = 0
        return np.where(shots > 0, posterior @ self.bank.directions, 0)

    @cached_property
    def _probes(self) -> Floats:
        """Return (dim, words), each of unit spread."""
        directions = self.bank.directions
        return np.ascontiguousarray((directions * self._statistics.scale_of(directions)).T)

    @cached_property
    def _usual(self) -> Floats:
        """Return the scores (pictures, words) of the background's sample."""
        return self._scores(self._statistics.sample)

    @cached_property
    def _usual_moments(self) -> Floats:
        """Return (3, words): the mean, the standardising factor, and the log of the mean ratio."""
        ratios = np.exp(self._capped(standardised(self._usual, self._usual)))
        factor = reciprocal_spread(self._usual.var(0))
        return np.stack([self._usual.mean(0), factor, np.log(ratios.mean(0))])

    @cached_property
    def _prior(self) -> Floats:
        """Return (words,). A word for something that a few pictures show has a long upper tail."""
        usual = standardised(self._usual, self._usual)
        skew = (usual * usual * usual).mean(0)
        return skew.clip(-1, 2)

    def _capped(self, standard_scores: Floats) -> Floats:
        cap = self._settings.concept_cap
        return self._settings.concept_gain * cap * np.tanh(standard_scores / cap)

    def _scores(self, pictures: Windows) -> Floats:
        """Return (pictures, words). Words compete for a window; each scale's best window counts."""
        if not len(pictures) or not len(self.bank.words):
            return np.zeros((len(pictures), len(self.bank.words)), np.float32)
        if len(self._remembered) > _REMEMBERED_PICTURES:
            self._remembered = {}
        keys = [whole[:32].tobytes() for whole in pictures.wholes]
        new_rows = np.flatnonzero([key not in self._remembered for key in keys])
        for part in slices(len(new_rows), _WINDOWS_AT_ONCE // len(pictures.layout.scales)):
            rows = new_rows[part]
            sharpened = self._settings.concept_sharpness * pictures.centred[rows]
            for row, logits in zip(rows, project(sharpened, self._probes), strict=True):
                logits -= logits.max(1, keepdims=True)
                logits -= np.log(np.exp(logits).sum(1, keepdims=True))
                by_scale = best_by_scale(logits[None], pictures.layout)[0]
                self._remembered[keys[row]] = by_scale.sum(0)
        return np.stack([self._remembered[key] for key in keys])
