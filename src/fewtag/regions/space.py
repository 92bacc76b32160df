"""Images as windows, seen against the background, and the probes that score them.

A probe is (2, labels, dim). Its first direction meets a window as it is, which suits text. Its
second meets the window in the damped space, which suits directions made of other windows.
"""

import math
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor

from fewtag.core.method import State
from fewtag.encoders.features import Features

_DAMPED_DIRECTIONS = 64
_DAMPING_POWER = 0.25
_VECTORS_FOR_COVARIANCE = 12_000
_WHOLE_PENALTY = 1.5
_IMAGES_AT_ONCE = 32


@dataclass(frozen=True)
class Windows:
    """centred: (images, windows, dim), unit vectors less the usual one of their size.

    lengths: (images, windows, 1), their lengths once damped.
    """

    centred: Tensor
    lengths: Tensor
    space: State
    levels: tuple[int, ...]

    @classmethod
    def of(cls, units: Tensor, space: State, levels: tuple[int, ...]) -> "Windows":
        """`units` (images, windows, dim) is centred in place."""
        lost = 1 - (1 - space["damping"]).square()
        lengths = []
        for block in units.split(_IMAGES_AT_ONCE):
            block -= space["centres"]
            along = (block @ space["directions"]).square() @ lost
            lengths.append((block.norm(dim=-1).square() - along).clamp_min(1e-12).sqrt())
        return cls(units, torch.cat(lengths)[..., None], space, levels)

    def __len__(self) -> int:
        return len(self.centred)

    def __getitem__(self, images: Tensor | slice) -> "Windows":
        return Windows(self.centred[images], self.lengths[images], self.space, self.levels)

    @property
    def wholes(self) -> Tensor:
        """(images, dim): the first window, which is the whole image."""
        return self.centred[:, 0]

    def maps(self, probe: Tensor) -> Tensor:
        """(images, windows, labels): how well each window matches."""
        plain, damped = (self.centred @ columns(self.space, probe)).chunk(2, -1)
        return plain + damped / self.lengths

    def each(self, attention: Tensor) -> Tensor:
        """(labels, images, dim): each image's damped windows under (images, windows, labels)."""
        return damp(self.space, (attention / self.lengths).mT @ self.centred).transpose(0, 1)

    def total(self, attention: Tensor) -> Tensor:
        """(labels, dim): `each`, summed over the images."""
        weights = (attention / self.lengths).flatten(0, 1)
        return damp(self.space, weights.T @ self.centred.flatten(0, 1))


class Backdrop:
    """The background's windows, and the space that they define.

    Damping only the strongest directions helps; full whitening amplifies noise.
    """

    def __init__(self, background: Features) -> None:
        units, self.levels = background.unit_vectors(), background.levels
        parts = units.mean(0).split((1, *self.levels))
        centres = torch.cat([part.mean(0).expand_as(part) for part in parts])
        flat = units.flatten(0, 1)
        # A stride that shares no factor with the number of windows visits every window.
        steps = count(len(flat) // _VECTORS_FOR_COVARIANCE + 1)
        chosen = torch.arange(
            0, len(flat), next(n for n in steps if math.gcd(n, len(centres)) == 1)
        )
        sample = flat[chosen] - centres[chosen % len(centres)]
        self._covariance = sample.T @ sample / len(sample)
        variances, directions = torch.linalg.eigh(self._covariance)
        kept = max(min(_DAMPED_DIRECTIONS, len(variances) // 4, len(sample) // 4), 1)
        variances = variances[-kept:].clamp_min(1e-12)
        damping = 1 - (variances[0] / variances) ** _DAMPING_POWER
        self.space = {"centres": centres, "directions": directions[:, -kept:], "damping": damping}
        self.windows = Windows.of(units, self.space, self.levels)
        self._usual_length = self.windows.lengths.mean()
        self.whole_unit = reciprocal_root(self.windows.wholes.square().sum(1).mean())
        """What gives whole images a length of about 1."""
        wholes = self.windows.wholes * self.whole_unit
        scatter = wholes.T @ wholes + _WHOLE_PENALTY * torch.eye(wholes.shape[1])
        self._regression = torch.cholesky_solve(wholes.T, torch.linalg.cholesky(scatter))

    def see(self, images: Features) -> Windows:
        return Windows.of(images.unit_vectors(), self.space, self.levels)

    def scale(self, probe: Tensor) -> Tensor:
        """(labels, 1): what gives the probe's maps unit spread over the background."""
        return self._unit_spread(probe[0] + damp(self.space, probe[1]) / self._usual_length)

    def regress(self, targets: Tensor) -> Tensor:
        """(labels, dim): the direction of whole images, of unit spread, that best gives `targets`.

        `targets` is (images, labels).
        """
        directions = self._regression @ (targets - targets.mean(0))
        return (
            directions * reciprocal_root((self.windows.wholes @ directions).var(0, correction=0))
        ).T

    def text_probe(self, directions: Tensor) -> Tensor:
        """A probe of unit spread, from (labels, dim)."""
        scaled = directions * self._unit_spread(directions)
        return torch.stack([scaled, torch.zeros_like(scaled)])

    def region_probe(self, directions: Tensor) -> Tensor:
        """A probe of unit spread, from (labels, dim) in the damped space."""
        probe = torch.stack([torch.zeros_like(directions), directions])
        return probe * self.scale(probe)

    def _unit_spread(self, linear: Tensor) -> Tensor:
        return reciprocal_root(((linear @ self._covariance) * linear).sum(-1, keepdim=True))


def damp(space: State, vectors: Tensor) -> Tensor:
    """(..., dim) to (..., dim)."""
    return vectors - (vectors @ space["directions"] * space["damping"]) @ space["directions"].T


def columns(space: State, probe: Tensor) -> Tensor:
    """(dim, 2 * labels): what `Windows.maps` multiplies the centred windows by."""
    return torch.cat([probe[0], damp(space, probe[1])]).T


def best_windows(maps: Tensor, levels: tuple[int, ...]) -> Tensor:
    """(images, windows, labels) to (images, window sizes, labels): the best of each size."""
    return torch.stack([size.amax(1) for size in maps.split((1, *levels), 1)], 1)


def standardised(scores: Tensor, usual: Tensor) -> Tensor:
    """`scores` (images, ...), by the mean and spread of `usual` (others, ...)."""
    centred = usual - usual.mean(0)
    return (scores - usual.mean(0)) * reciprocal_root(centred.square().mean(0))


def reciprocal_root(variance: Tensor) -> Tensor:
    """What standardises; 0 for something flat."""
    return torch.where(variance > 1e-14, variance.clamp_min(1e-14).rsqrt(), 0)
