"""The concept bank: common words, embedded ahead of time, that stand in for a missing name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, softmax, unit
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, project, standardised

_REMEMBERED_IMAGES = 5_000
_BEST_WORDS = 5


@dataclass(frozen=True, eq=False)
class ConceptBank:
    """words: (words, dim), commonest first, less their `mean` (dim,). There may be none."""

    words: NDArray[np.int8]
    mean: Floats

    @classmethod
    def of(cls, vectors: Floats) -> "ConceptBank":
        """From the text side's `vectors` (words, dim)."""
        mean = unit(vectors).sum(0) / max(len(vectors), 1)
        centred = unit(vectors) - mean
        scale = 127 / np.abs(centred).max(1, keepdims=True)
        return cls(np.rint(centred * scale).astype(np.int8), mean)

    @cached_property
    def directions(self) -> Floats:
        """(words, dim), of unit length."""
        return unit(self.words.astype(np.float32))

    @cached_property
    def vectors(self) -> Floats:
        """(words, dim): the unit vectors that the text side gave."""
        along = self.directions @ self.mean
        lengths = np.sqrt(along**2 + 1 - self.mean @ self.mean) - along
        return self.mean + self.directions * lengths[:, None]

    def best_cosine(self, windows: Floats) -> Floats:
        """(...,): the mean cosine of the few best words, for unit `windows` (..., dim)."""
        cosines = project(windows, self.vectors.T)
        best = min(_BEST_WORDS, len(self.words))
        return np.partition(cosines, -best)[..., -best:].mean(-1) if best else cosines.sum(-1)


class Concepts:
    """A bank's words as probes for one background. Names alone need none of this work."""

    def __init__(self, bank: ConceptBank, statistics: Statistics) -> None:
        self.bank, self._statistics, self._settings = bank, statistics, statistics.settings
        self._known: dict[bytes, Floats] = {}

    def evidence(self, images: Windows) -> Floats:
        """(images, words): the log likelihood ratio that each image shows each word."""
        usual = np.log(np.exp(self._capped(standardised(self._usual, self._usual))).mean(0))
        return self._capped(standardised(self._scores(images), self._usual)) - usual

    def against(self, evidence: Floats) -> Floats:
        """(images, words): what that evidence says against each word, where the image is a no."""
        settings = self._settings
        return settings.concept_penalty * np.log1p(np.exp(evidence - settings.concept_tolerance))

    def box_evidence(self, boxes: Floats) -> Floats:
        """(boxes, words): `evidence` from the centred vectors (boxes, dim) of boxes alone."""
        return self._settings.concept_gain / self._settings.concept_sharpness * boxes @ self._probes

    def posterior_mean(self, evidence: Floats, shots: Floats) -> Floats:
        """(labels, dim): the mean word under the posterior, which is short where that is vague.

        evidence: (labels, words), summed over the examples. shots: (labels, 1).
        """
        tempered = evidence / shots.clip(1) ** self._settings.concept_tempering
        posterior = softmax(tempered + self._prior, 1)
        # Denormal numbers would slow the product a hundredfold.
        return (posterior * (posterior > 1e-12)) @ self.bank.directions * (shots > 0)

    @cached_property
    def _probes(self) -> Floats:
        """(dim, words)."""
        probes = self._statistics.text_probe(self.bank.directions)[0]
        return np.ascontiguousarray(self._settings.concept_sharpness * probes.T)

    @cached_property
    def _usual(self) -> Floats:
        return self._scores(self._statistics.sample)

    @cached_property
    def _prior(self) -> Floats:
        """(words,). A word for something that is there in a few images has a long upper tail."""
        settings, usual = self._settings, standardised(self._usual, self._usual)
        skew = (usual * usual * usual).mean(0).clip(-1, 2)
        ranks = np.arange(len(self.bank.words), dtype=np.float32) + settings.concept_rank_offset
        return settings.concept_skew_prior * skew - settings.concept_rank_prior * np.log(ranks)

    def _capped(self, standard: Floats) -> Floats:
        cap = self._settings.concept_cap
        return self._settings.concept_gain * cap * np.tanh(standard / cap)

    def _scores(self, images: Windows) -> Floats:
        """(images, words). Words compete for each window; each scale's best window counts."""
        scores = np.zeros((len(images), len(self.bank.words)), np.float32)
        if len(self._known) > _REMEMBERED_IMAGES:
            self._known = {}
        for row, windows in enumerate(images.centred if scores.size else []):
            if (key := windows[0, :32].tobytes()) not in self._known:
                logits = windows @ self._probes
                logits -= logits.max(1, keepdims=True)
                logits -= np.log(np.exp(logits).sum(1, keepdims=True))
                self._known[key] = best_by_scale(logits[None], images.layout)[0].sum(0)
            scores[row] = self._known[key]
        return scores
