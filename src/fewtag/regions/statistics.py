"""Background statistics: what the unlabelled pictures say of what is usual."""

import math
from functools import cached_property
from itertools import count

import numpy as np
from numpy.linalg import eigh, solve

from fewtag._common.arrays import Floats
from fewtag.encoders.features import Features
from fewtag.regions.settings import Settings
from fewtag.regions.windows import Whitening, reciprocal_root


class Statistics:
    """The background's windows, their whitening, and the spread of any probe over them."""

    def __init__(self, background: Features, settings: Settings) -> None:
        self.settings, self.layout = settings, background.layout
        means = sum(part.unit_vectors().sum(0) for part in background.blocks(16)) / len(background)
        centres = np.stack([means[run].mean(0) for run in self.layout.runs])
        sample = _spread_sample(background, centres, settings.covariance_sample)
        self._covariance = sample.T @ sample / len(sample)
        variances, directions = eigh(self._covariance)
        kept = max(min(settings.whitened_directions, len(variances) // 4, len(sample) // 4), 1)
        variances = variances[-kept:].clip(1e-12)
        shrinkage = 1 - (variances[0] / variances) ** settings.whitening_power
        self.whitening = Whitening(centres, np.ascontiguousarray(directions[:, -kept:]), shrinkage)
        self.windows = self.whitening.windows(background)
        self._usual_length = self.windows.lengths.mean()
        self.whole_scale = reciprocal_root((self.windows.wholes**2).sum(1).mean())
        """What gives whole images a length of about 1."""

    def scale(self, probe: Floats) -> Floats:
        """(labels, 1): what gives the probe's maps unit spread over the background."""
        linear = probe[0] + self.whitening.apply(probe[1]) / self._usual_length
        return reciprocal_root(((linear @ self._covariance) * linear).sum(-1, keepdims=True))

    def text_probe(self, directions: Floats) -> Floats:
        """A probe of unit spread, from (labels, dim)."""
        spread = ((directions @ self._covariance) * directions).sum(-1, keepdims=True)
        return np.stack([directions * reciprocal_root(spread), np.zeros_like(directions)])

    def visual_probe(self, directions: Floats) -> Floats:
        """A probe of unit spread, from whitened (labels, dim)."""
        probe = np.stack([np.zeros_like(directions), directions])
        return probe * self.scale(probe)

    def regress(self, targets: Floats) -> Floats:
        """(labels, dim): the direction of whole images, of unit spread, that best gives `targets`.

        `targets` is (images, labels).
        """
        directions = self._regression @ (targets - targets.mean(0))
        return (directions * reciprocal_root((self.windows.wholes @ directions).var(0))).T

    @cached_property
    def _regression(self) -> Floats:
        wholes = self.windows.wholes * self.whole_scale
        penalty = self.settings.self_training_penalty * np.eye(wholes.shape[1], dtype=wholes.dtype)
        return solve(wholes.T @ wholes + penalty, wholes.T)


def _spread_sample(images: Features, centres: Floats, most: int) -> Floats:
    """(windows, dim): up to `most` centred windows, from all images and places."""
    scales = images.layout.scales
    total = len(images) * len(scales)
    # A stride that shares no factor with the number of windows visits every place.
    stride = next(n for n in count(total // most + 1) if math.gcd(n, len(scales)) == 1)
    image, window = np.divmod(np.arange(0, total, stride), len(scales))
    vectors = images.whole[image]
    vectors[window > 0] = images.regions[image[window > 0], window[window > 0] - 1]
    return Features.of_wholes(vectors).unit_vectors()[:, 0] - centres[scales[window]]
