"""The first half of fitting, in which each label stands alone: from its answers to its probe."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize, pad

from fewtag.core.method import Names
from fewtag.regions.lexicon import IMAGES_FOR_STATISTICS, Lookup
from fewtag.regions.mixer import Mix, Mixer
from fewtag.regions.name_trust import name_evidence
from fewtag.regions.ridge import ridge
from fewtag.regions.space import Backdrop, Windows, best_windows, damp, standardised

FOLDS = 5
_LABELS_AT_ONCE = 32


@dataclass(frozen=True)
class Draft:
    """Labels come second to last in every tensor.

    probe: (2, labels, dim). blind: (folds, 2, labels, dim), each without one fold's answers.
    trust, harvest: (labels, 1). sizes: (labels, window sizes).
    """

    probe: Tensor
    blind: Tensor
    trust: Tensor
    harvest: Tensor
    sizes: Tensor

    @classmethod
    def concat(cls, drafts: Sequence["Draft"]) -> "Draft":
        return cls(
            *(torch.cat([vars(one)[part.name] for one in drafts], -2) for part in fields(cls))
        )

    def label(self, column: int) -> "Draft":
        return Draft(*(tensor[..., column : column + 1, :] for tensor in vars(self).values()))


def folds_of(examples: Windows, present: Tensor, weights: Tensor) -> Tensor:
    """Masks (folds, examples, labels) that share out each label's positives, and its negatives.

    They go by the pictures, so that the order of the examples does not matter.
    """
    order = examples.wholes[:, 0].argsort()
    yes, known = present[order] > 0, weights[order] > 0
    rank = torch.where(yes, yes.cumsum(0), (known & ~yes).cumsum(0))[order.argsort()]
    return torch.stack([rank % FOLDS == fold for fold in range(FOLDS)])


class Drafting:
    """One task. `names` are directions as the lexicon's are, or zero."""

    def __init__(
        self, mixer: Mixer, backdrop: Backdrop, examples: Windows, lookup: Lookup, names: Names
    ) -> None:
        self.mixer, self.backdrop, self.examples, self.lookup = mixer, backdrop, examples, lookup
        self.belief, self.name = names.belief, backdrop.text_probe(names.vectors)
        self.name_maps = examples.maps(self.name)
        usual, shown = (
            best_windows(one, backdrop.levels)
            for one in (backdrop.windows[:IMAGES_FOR_STATISTICS].maps(self.name), self.name_maps)
        )
        self.usual_by_name, self.by_name = standardised(usual, usual), standardised(shown, usual)

    def draft(self, present: Tensor, weights: Tensor) -> Draft:
        """`present` (0 or 1) and `weights` are (examples, labels)."""
        probe, mix = self._probe(present, weights)
        with torch.no_grad():
            kept = ~folds_of(self.examples, present, weights)
            blind = torch.stack([self._probe(present * one, weights * one)[0] for one in kept])
        return Draft(probe, blind, mix.trust, mix.harvest, mix.sizes.T)

    def _probe(self, present: Tensor, weights: Tensor) -> tuple[Tensor, Mix]:
        """The name, the looked-up words and the examples' own windows, mixed."""
        backdrop, absent, shots = self.backdrop, weights * (1 - present), present.sum(0)
        looked_up = self.lookup.directions(present, absent)
        words = backdrop.text_probe(looked_up)
        word_maps = self.examples.maps(words)
        evidence = name_evidence(self.by_name.sum(1), self.usual_by_name.sum(1), present, absent)
        agreement = [looked_up.norm(dim=1), cosine_similarity(looked_up, self.name[0])]
        by_words = best_windows(word_maps, backdrop.levels) / 2
        shares = normalize(present, p=1, dim=0)[:, None]
        stands_out = torch.stack([(self.by_name * shares).sum(0), (by_words * shares).sum(0)])
        mix = self.mixer(
            self.belief, evidence, shots, torch.stack(agreement, 1).detach(), stands_out.detach()
        )

        hints = self.mixer["text_attention"] * word_maps.lerp(self.name_maps, mix.trust.T)
        parts = torch.arange(len(shots)).split(_LABELS_AT_ONCE)
        shared = torch.cat(
            [self._shared(hints[..., at], present[:, at], weights[:, at]) for at in parts]
        )
        probe = (
            mix.name * self.name + mix.words * words + mix.regions * backdrop.region_probe(shared)
        )
        return probe * backdrop.scale(probe), mix

    def _shared(self, hints: Tensor, present: Tensor, weights: Tensor) -> Tensor:
        """(labels, dim): what the positives' windows share and the negatives' lack.

        `hints` (examples, windows, labels) says where to look first.
        """
        examples = self.examples
        signs = normalize(present, p=1, dim=0) - normalize(weights * (1 - present), p=1, dim=0)
        parts = examples.each(hints.softmax(1)) * signs.T[..., None]
        contrast = parts.sum(1, keepdim=True)
        scale = self.backdrop.scale(torch.stack([torch.zeros_like(contrast[:, 0]), contrast[:, 0]]))
        # Each example looks for what the others show. In a negative, that is its hardest window.
        of_others = damp(examples.space, (contrast - parts) * scale[..., None]).permute(1, 2, 0)
        telling = examples.centred @ of_others / examples.lengths
        pooled = examples.each((hints + self.mixer["shared_attention"] * telling).softmax(1))
        # The usual image, which is the origin, is one more negative.
        one_more = (0, 0, 0, 1)
        known = pad(weights * present.any(0), one_more, value=1.0)
        return ridge(
            pad(pooled, one_more), pad(present, one_more), known, self.mixer["region_penalty"]
        )
