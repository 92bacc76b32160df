"""Fitting the default method. Every step is differentiable, so that episodes can train it."""

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize, pad

from fewtag.methods.base import Lesson, Names, State
from fewtag.methods.regions.lexicon import IMAGES_FOR_STATISTICS, Lookup
from fewtag.methods.regions.mixer import Mix, Mixer
from fewtag.methods.regions.name_trust import name_evidence
from fewtag.methods.regions.scoring import by_size, contested
from fewtag.methods.regions.space import Backdrop, Windows, best_windows, damp, reciprocal_root
from fewtag.methods.ridge import logistic_correction, ridge

FOLDS = 5
_HARVESTED_SHARE = 0.04
_ENOUGH_TO_HARVEST = 200
_LIKELY_FROM, _LIKELY_SLOPE = 1.0, 4.0
# Labels that always come together in the examples keep half their rivalry.
_COMPANIONSHIP = 0.5
_LABELS_AT_ONCE = 32


class Fitting:
    """One task. `names` are directions as the lexicon's are, or zero."""

    def __init__(
        self, mixer: Mixer, backdrop: Backdrop, examples: Windows, lookup: Lookup, names: Names
    ) -> None:
        self.mixer, self.backdrop, self.examples, self.lookup = mixer, backdrop, examples, lookup
        self.belief, self.name = names.belief, backdrop.text_probe(names.vectors)
        self.usual = backdrop.windows[:IMAGES_FOR_STATISTICS]
        self.name_maps = examples.maps(self.name)
        usual, shown = (
            best_windows(one, backdrop.levels)
            for one in (self.usual.maps(self.name), self.name_maps)
        )
        self.usual_by_name, self.by_name = _standardised(usual, usual), _standardised(shown, usual)

    def learn(self, present: Tensor, weights: Tensor) -> Lesson:
        """`present` (0 or 1) and `weights` are (examples, labels)."""
        backdrop, mixer, levels = self.backdrop, self.mixer, self.backdrop.levels
        together = present.T @ present
        fewer = together.diag()[:, None].minimum(together.diag()).clamp_min(1)
        rivals = (1 - _COMPANIONSHIP * together / fewer).fill_diagonal_(0)
        state = backdrop.space | {"rivals": rivals, "rivalry": mixer["rivalry"].clamp_max(0.9)}
        probe, mix = self._probe(present, weights)
        maps = backdrop.windows.maps(probe)
        sizes = by_size(state, maps, levels)
        size_weights, offsets = _pooling(sizes, mix.sizes)

        # Examples are scored without their answers, and before the harvest, which saw them all.
        folds = self._folds(present, weights)
        held_out = torch.zeros_like(present)
        for hidden in folds if len(present) else []:
            with torch.no_grad():
                blind, _ = self._probe(present * ~hidden, weights * ~hidden)
                scores = (by_size(state, self.examples.maps(blind), levels) * size_weights).sum(1)
            held_out = torch.where(hidden, scores + offsets.detach(), held_out)

        harvest = self._harvest(state, maps, (sizes * size_weights).sum(1)) * mix.harvest
        scale = backdrop.scale(probe + harvest)
        sizes = by_size(state, (maps + backdrop.windows.maps(harvest)) * scale.T, levels)
        size_weights, offsets = _pooling(sizes, mix.sizes)
        scores = (sizes * size_weights).sum(1) + offsets

        # Whole images learn what the regions get wrong, which grows with the examples.
        say, wholes = mixer["region_say"], self.examples.wholes * backdrop.whole_unit
        views = torch.cat([weights[None], weights * ~folds]) * present.any(0)
        logits = say * held_out
        directions = (
            logistic_correction(wholes, present, views, logits, mixer["whole_penalty"]) / say
        )
        held_out = held_out + (wholes @ directions[1:].mT * folds).sum(0)
        # They also learn from the folder's own likely labels, which matters with few examples.
        likely = (_LIKELY_SLOPE * (scores.detach() - _LIKELY_FROM)).sigmoid()
        heed = mixer["self_training"] * _ample(scores) * present.sum(0).clamp_min(1).rsqrt()
        whole = (directions[0] * backdrop.whole_unit + heed[:, None] * backdrop.regress(likely)) / (
            1 + heed[:, None]
        )
        state |= {
            "probe": (probe + harvest) * scale,
            "size_weights": size_weights / (1 + heed),
            "whole": whole,
            "offsets": offsets / (1 + heed),
            "trust": mix.trust[:, 0],
        }
        return Lesson(state, held_out, scores / (1 + heed) + backdrop.windows.wholes @ whole.T)

    def _folds(self, present: Tensor, weights: Tensor) -> Tensor:
        """Masks (folds, examples, labels) that share out each label's positives, and its negatives.

        They go by the pictures, so that the order of the examples does not matter.
        """
        order = self.examples.wholes[:, 0].argsort()
        yes, known = present[order] > 0, weights[order] > 0
        rank = torch.where(yes, yes.cumsum(0), (known & ~yes).cumsum(0))[order.argsort()]
        return torch.stack([rank % FOLDS == fold for fold in range(FOLDS)])

    def _probe(self, present: Tensor, weights: Tensor) -> tuple[Tensor, Mix]:
        """The name, the looked-up words and the examples' own windows, mixed."""
        backdrop, absent, shots = self.backdrop, weights * (1 - present), present.sum(0)
        looked_up = self.lookup.directions(present, absent)
        words = backdrop.text_probe(looked_up)
        word_maps = self.examples.maps(words)
        evidence = name_evidence(self.by_name.sum(1), self.usual_by_name.sum(1), present, absent)
        agreement = [looked_up.norm(dim=1), cosine_similarity(looked_up, self.name[0])]
        by_words = best_windows(word_maps, backdrop.levels)
        by_words = _standardised(by_words, by_words) if len(by_words) else by_words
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

    def _harvest(self, state: State, maps: Tensor, scores: Tensor) -> Tensor:
        """A probe from the best windows of the images with the best `scores` (images, labels)."""
        best = scores.topk(max(int(_HARVESTED_SHARE * len(scores)), 1), dim=0).indices
        fading = torch.linspace(1, 0.2, len(best))[:, None].expand_as(best)
        chosen = torch.zeros_like(scores).scatter(0, best, fading) * (
            scores.std(0, correction=0) > 0
        )
        attention = (self.mixer["harvest_attention"] * contested(state, maps)).softmax(1)
        found = self.backdrop.windows.total(attention * chosen[:, None])
        return self.backdrop.region_probe(found) * _ample(scores)


def _ample(background: Tensor) -> float:
    """From 0 to 1: how far a background (images, ...) is large enough to learn from."""
    return min(len(background) / _ENOUGH_TO_HARVEST, 1)


def _standardised(scores: Tensor, usual: Tensor) -> Tensor:
    """`scores` (images, ...), by the mean and spread of `usual`."""
    variance, mean = torch.var_mean(usual, 0, correction=0)
    return (scores - mean) * reciprocal_root(variance)


def _pooling(sizes: Tensor, say: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (sizes, labels) and offsets (labels,) that standardise the sum over `sizes`."""
    weights = reciprocal_root(sizes.var(0, correction=0)) * say
    variance, mean = torch.var_mean((sizes * weights).sum(1), 0, correction=0)
    return weights * reciprocal_root(variance), -mean * reciprocal_root(variance)
