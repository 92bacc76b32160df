"""Background statistics: what the unlabelled pictures say of what is usual."""

import math
from functools import cached_property
from itertools import count

import numpy as np
from numpy.linalg import eigh, solve

from fewtag._common.arrays import Floats
from fewtag.encoders.features import Features
from fewtag.regions.settings import Settings
from fewtag.regions.windows import Whitening, Windows, project, reciprocal_root


class Statistics:
    """The background's windows, their whitening, and the spread of any probe over them."""

    def __init__(self, background: Features, settings: Settings, of_flaws: bool = False) -> None:
        """`of_flaws`: whether what is rare in the background is where to look first."""
        self.settings, self.layout, self._of_flaws = settings, background.layout, of_flaws
        sums = [part.unit_vectors().sum(0) for part in background.blocks(16)]
        means = np.sum(sums, 0) / len(background)
        centres = np.stack([means[run].mean(0) for run in self.layout.runs])
        sample = _spread_sample(background, centres, settings.covariance_sample)
        self._covariance = sample.T @ sample / len(sample)
        variances, directions = eigh(self._covariance)
        self._spectrum = variances.clip(0), directions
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

    @cached_property
    def sample(self) -> Windows:
        """The part of the background that standardises names and concepts."""
        return self.windows[: max(self.settings.concept_sample // len(self.layout.scales), 32)]

    def rarity(self, images: Windows) -> Floats | float:
        """(images, windows, 1): attention by Mahalanobis distance, standardised by scale."""
        if not self._of_flaws:
            return 0.0
        mean, spread = self._usual_distance
        return self.settings.rarity_attention * (self._distance(images) - mean) / spread

    def sphering(self, shrinkage: float) -> Floats:
        """(dim, dim): whitens centred windows, with `shrinkage` times the mean variance added."""
        variances, directions = self._spectrum
        return directions * reciprocal_root(variances + shrinkage * variances.mean())

    def regress(self, targets: Floats) -> Floats:
        """(labels, dim): the direction of whole images, of unit spread, that best gives `targets`.

        `targets` is (images, labels).
        """
        directions = self._regression @ (targets - targets.mean(0))
        return (directions * reciprocal_root((self.windows.wholes @ directions).var(0))).T

    def _distance(self, images: Windows) -> Floats:
        sphering = self.sphering(self.settings.rarity_shrinkage)
        return np.linalg.norm(project(images.centred, sphering), axis=-1, keepdims=True)

    @cached_property
    def _usual_distance(self) -> Floats:
        """(2, windows, 1): the mean and the spread at each window's scale."""
        usual = self._distance(self.sample)
        moments = [(usual[:, run].mean(), usual[:, run].std() + 1e-6) for run in self.layout.runs]
        return np.array(moments, np.float32).T[:, self.layout.scales, None]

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
