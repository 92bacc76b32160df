"""Background statistics: what the unlabelled pictures say of what is usual."""

import math
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, squared_lengths
from fewtag.encoders.features import Features
from fewtag.regions.settings import Settings
from fewtag.regions.standardising import reciprocal_spread
from fewtag.regions.windows import TINY, Windows, blocks_of, project

# Enough for a covariance, and for the mean and spread of a word's scores.
_SAMPLED_WINDOWS = 11_000
_FEWEST_SAMPLED_PICTURES = 32


class Statistics:
    """The background's windows, their whitening, and the spread of any probe over them."""

    def __init__(self, background: Features, settings: Settings) -> None:
        self.settings = settings
        self.layout = background.layout
        self.centres = _centres(background)
        self.windows = Windows.of(background, self.centres)
        self._usual_length = self.windows.lengths.mean()

        sample = _spread_sample(self.windows)
        self._covariance = sample.T @ sample / len(sample)
        variances, self._directions = np.linalg.eigh(self._covariance)
        self._variances = variances.clip(TINY)

        # The strongest directions, which come last, shrink towards the weakest of them.
        count = min(settings.whitened_directions, len(variances) // 4, len(sample) // 4)
        count = max(count, 1)
        factors = (self._variances[-count] / self._variances) ** settings.whitening_power
        factors[:-count] = 1
        self._whitened_directions = np.ascontiguousarray(self._directions[:, -count:])
        self._shrinkage = 1 - factors[-count:]
        self._gain = np.sqrt(self._variances.sum() / (self._variances * factors**2).sum())

    @cached_property
    def sample(self) -> Windows:
        """Return the part of the background that standardises names and concepts."""
        pictures = _SAMPLED_WINDOWS // len(self.layout.scales)
        return self.windows[: max(pictures, _FEWEST_SAMPLED_PICTURES)]

    def windows_of(self, bags: Features) -> Windows:
        """Return other pictures' windows, centred as the background's are."""
        return Windows.of(bags, self.centres)

    def whiten(self, vectors: Floats) -> Floats:
        """Return centred `vectors` (..., dim), partly whitened and on average as long as before."""
        lost = project(vectors, self._whitened_directions) * self._shrinkage
        return self._gain * (vectors - project(lost, self._whitened_directions.T))

    @cached_property
    def sphering(self) -> Floats:
        """Return (dim, dim), which whitens centred windows fully."""
        added = self.settings.covariance_shrinkage * self._variances.mean()
        return self._directions * reciprocal_spread(self._variances + added)

    def unit_spread(self, probe: Floats) -> Floats:
        """Return `probe` (2, labels, dim), scaled so that its maps have a spread of 1."""
        return probe * self.scale_of(probe[0] + probe[1] / self._usual_length)

    def scale_of(self, directions: Floats) -> Floats:
        """Return (labels, 1): what gives windows a spread of 1 along `directions` (labels, dim)."""
        variance = ((directions @ self._covariance) * directions).sum(-1, keepdims=True)
        return reciprocal_spread(variance)

    def text_probe(self, directions: Floats) -> Floats:
        """Return a probe of unit spread that has only the text `directions` (labels, dim)."""
        return self.unit_spread(np.stack([directions, np.zeros_like(directions)]))

    def visual_probe(self, directions: Floats) -> Floats:
        """Return a probe of unit spread from `directions` (labels, dim) among whitened windows."""
        return self.unit_spread(np.stack([np.zeros_like(directions), self.whiten(directions)]))

    def rarity(self, windows: Windows) -> Floats:
        """Return (pictures, windows, 1): the Mahalanobis distance, standardised at each scale."""
        mean, spread = self._usual_distance
        return (self._distance(windows) - mean) / spread

    def _distance(self, windows: Windows) -> Floats:
        return np.sqrt(squared_lengths(project(windows.centred, self.sphering)))

    @cached_property
    def _usual_distance(self) -> tuple[Floats, Floats]:
        """Return the mean and the spread, each (windows, 1), at each window's scale."""
        distances = self._distance(self.sample)
        means = np.array([distances[:, run].mean() for run in self.layout.runs])
        spreads = np.array([distances[:, run].std() for run in self.layout.runs]).clip(1e-6)
        return means[self.layout.scales, None], spreads[self.layout.scales, None]


def _centres(background: Features) -> Floats:
    """Return (scales, dim): the mean unit vector of each scale's windows."""
    totals = np.zeros((len(background.layout.scales), background.whole.shape[1]), np.float32)
    for rows in blocks_of(background):
        totals += background[rows].unit_vectors().sum(0)
    means = totals / len(background)
    return np.stack([means[run].mean(0) for run in background.layout.runs])


def _spread_sample(windows: Windows) -> Floats:
    """Return (windows, dim): a bounded sample from all pictures and all places in them."""
    pictures, places, dim = windows.centred.shape
    stride = pictures * places // _SAMPLED_WINDOWS + 1
    # A stride that shares no factor with the number of places visits every one.
    while math.gcd(stride, places) > 1:
        stride += 1
    return np.ascontiguousarray(windows.centred.reshape(-1, dim)[::stride])
