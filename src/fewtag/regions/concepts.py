"""The concept bank: common words, embedded ahead of time, that stand in for a missing name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Floats, softmax, unit
from fewtag.regions.statistics import Statistics
from fewtag.regions.windows import Windows, best_by_scale, standardised

_REMEMBERED_IMAGES = 5_000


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


class Concepts:
    """A bank's words as probes for one background."""

    def __init__(self, bank: ConceptBank, statistics: Statistics) -> None:
        self.bank, self._settings = bank, (settings := statistics.settings)
        probes = statistics.text_probe(bank.directions)[0]
        self._probes = np.ascontiguousarray(settings.concept_sharpness * probes.T)
        self._known: dict[bytes, Floats] = {}
        self._usual = self._scores(statistics.windows[: settings.images_for_concepts])
        usual = standardised(self._usual, self._usual)
        self._usual_odds = np.log(np.exp(self._capped(usual)).mean(0))
        # A word for something that is there in a few images has a long upper tail.
        skew = (usual * usual * usual).mean(0).clip(-1, 2)
        ranks = np.arange(len(bank.words), dtype=np.float32) + settings.concept_rank_offset
        self._prior = settings.concept_skew_prior * skew - settings.concept_rank_prior * np.log(
            ranks
        )

    def evidence(self, images: Windows) -> Floats:
        """(images, words): the log likelihood ratio that each image shows each word."""
        return self._capped(standardised(self._scores(images), self._usual)) - self._usual_odds

    def posterior_mean(self, evidence: Floats, present: Floats, absent: Floats) -> Floats:
        """(labels, dim): the mean word under the posterior, which is short where that is vague.

        `present` and `absent` are weights (examples, labels).
        """
        settings, shots = self._settings, present.sum(0)[:, None]
        against = settings.concept_penalty * np.log1p(np.exp(evidence - settings.concept_tolerance))
        total = present.T @ evidence - absent.clip(max=settings.concept_negative_weight).T @ against
        tempered = total / shots.clip(1) ** settings.concept_tempering
        # Denormal numbers would slow the product a hundredfold.
        posterior = softmax(tempered + self._prior, 1)
        return (posterior * (posterior > 1e-12)) @ self.bank.directions * (shots > 0)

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
