"""Scoring images with a fitted state.

probe: (2, channels, dim). A label's score adds those of its channels: label, label + labels, ...
rivals: (channels, channels), how far one channel's claim to a window weakens another's.
rivalry: (), the strength of that. size_weights: (window sizes, channels).
whole: (labels, dim), for the whole image. offsets: (labels,).
"""

import torch
from torch import Tensor

from fewtag.core.method import State
from fewtag.regions.space import best_windows

# What a window's claim must beat where no label is a rival, in standard scores.
_NO_LABEL = 1.5
_CEILING = 30.0


def contested(state: State, maps: Tensor) -> Tensor:
    """`maps` (images, windows, channels), less what other labels explain as well."""
    claims = maps.clamp_max(_CEILING).exp() @ state["rivals"]
    return maps - state["rivalry"] * (claims + torch.tensor(_NO_LABEL).exp()).log()


def by_size(state: State, maps: Tensor, levels: tuple[int, ...]) -> Tensor:
    """(images, window sizes, channels)."""
    return torch.cat([best_windows(contested(state, part), levels) for part in maps.split(256)])


def scores_from(state: State, maps: Tensor, by_whole: Tensor, levels: tuple[int, ...]) -> Tensor:
    """(images, labels), from the probe's `maps` and the whole image's part (images, labels)."""
    channels = (by_size(state, maps, levels) * state["size_weights"]).sum(1)
    return channels.unflatten(1, (-1, by_whole.shape[1])).sum(1) + by_whole + state["offsets"]
