"""The learned settings of the default method: how far to heed each source, label by label."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from fewtag.regions.networks import small_network

# Where training starts, and all that an untrained model has.
_START = {
    "name": 1.0,
    "words": 1.1,
    "regions": 0.8,
    "regions_beside_name": 0.11,
    "harvest": 0.5,
    "self_training": 0.5,
    "text_attention": 0.7,
    "shared_attention": 1.5,
    "harvest_attention": 2.0,
    "region_penalty": 2.0,
    "whole_penalty": 0.3,
    "region_say": 1.8,
    "rivalry": 0.45,
    "small_windows": 3.0,
}
_SIZES = 4
CLUES = 6 + 2 * _SIZES
_HIDDEN = 24
# Unbounded, the gate would suit its training photos and no other kind of picture.
_MOST_LOG_CHANGE = 0.33


@dataclass(frozen=True)
class Mix:
    """Each is (labels, 1), but `sizes`, the say of each window size, is (sizes, labels)."""

    trust: Tensor
    name: Tensor
    words: Tensor
    regions: Tensor
    harvest: Tensor
    sizes: Tensor


class Mixer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.logs = nn.ParameterDict(
            {key: nn.Parameter(torch.tensor(_START[key]).log()) for key in _START}
        )
        self.gate = small_network(CLUES, _HIDDEN, 5 + _SIZES)

    def __getitem__(self, setting: str) -> Tensor:
        return self.logs[setting].exp()

    def forward(
        self, belief: Tensor, evidence: Tensor, shots: Tensor, agreement: Tensor, stands_out: Tensor
    ) -> Mix:
        """belief, evidence: (labels,), for the name, from its wording and from the examples.

        shots: (labels,). agreement: (labels, 2), the words' length, and their cosine to the name.
        stands_out: (2, sizes, labels), the positives' standard scores by name and by words.
        """
        named, sizes = (belief > 0).float(), stands_out.shape[1]
        counts = [
            named,
            (shots > 0).float(),
            1 / shots.clamp_min(1),
            named * evidence / shots.clamp_min(1),
        ]
        by_size = _resized(stands_out.permute(2, 0, 1), _SIZES).flatten(1).asinh()
        change = self.gate(torch.cat([torch.stack(counts, 1), agreement, by_size], 1))
        trust = named * (belief.logit(1e-6) + evidence + 2 * change[:, 0] * (shots > 0)).sigmoid()
        factors = (_MOST_LOG_CHANGE * change[:, 1:].tanh()).exp()
        name, words, regions, harvest = factors[:, :4].T
        beside_name = self["regions_beside_name"] * shots**0.8
        regions = regions * torch.lerp(self["regions"] * shots**0.25, beside_name, trust)
        say = (
            self["small_windows"] ** torch.linspace(0, 1, sizes)
            * _resized(factors[:, None, 4:], sizes)[:, 0]
        )
        weights = [
            trust,
            trust * name * self["name"],
            (1 - trust) * words * self["words"],
            regions,
            harvest * self["harvest"] / shots.clamp_min(1),
        ]
        trust, name, words, regions, harvest = (one[:, None] for one in weights)
        return Mix(trust, name, words, regions, harvest, say.T)


def _resized(values: Tensor, size: int) -> Tensor:
    """(labels, kinds, sizes) to (labels, kinds, size). Encoders differ in their window sizes."""
    return interpolate(values, size, mode="linear", align_corners=True)
