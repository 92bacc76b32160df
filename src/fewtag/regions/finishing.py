"""The second half of fitting, in which labels meet each other and the folder."""

import torch
from torch import Tensor

from fewtag.core.method import Lesson
from fewtag.regions.drafting import Draft, folds_of
from fewtag.regions.mixer import Mixer
from fewtag.regions.ridge import logistic_correction
from fewtag.regions.scoring import by_size, contested
from fewtag.regions.space import Backdrop, Windows, reciprocal_root

_HARVESTED_SHARE = 0.04
_ENOUGH_TO_LEARN_FROM = 200
_LIKELY_FROM, _LIKELY_SLOPE = 1.0, 4.0
# Labels that always come together in the examples keep half their rivalry.
_COMPANIONSHIP = 0.5


def finish(
    mixer: Mixer,
    backdrop: Backdrop,
    examples: Windows,
    draft: Draft,
    present: Tensor,
    weights: Tensor,
) -> Lesson:
    """`present` (0 or 1) and `weights` are (examples, labels)."""
    folder, levels, folds = backdrop.windows, backdrop.levels, folds_of(examples, present, weights)
    state = backdrop.space | {
        "rivals": _rivals(present),
        "rivalry": mixer["rivalry"].clamp_max(0.9),
    }
    maps = folder.maps(draft.probe)
    sizes = by_size(state, maps, levels)
    size_weights, offsets = _pooling(sizes, draft.sizes.T)
    # Examples are scored without their answers, and before the harvest, which saw them all.
    with torch.no_grad():
        blind = torch.stack([by_size(state, examples.maps(one), levels) for one in draft.blind])
        held_out = ((blind * size_weights).sum(2) * folds).sum(0) + offsets

    ample = min(len(folder) / _ENOUGH_TO_LEARN_FROM, 1)
    attention = (mixer["harvest_attention"] * contested(state, maps)).softmax(1)
    found = folder.total(attention * _best_images((sizes * size_weights).sum(1))[:, None])
    harvest = backdrop.region_probe(found) * draft.harvest * ample
    scale = backdrop.scale(draft.probe + harvest)
    sizes = by_size(state, (maps + folder.maps(harvest)) * scale.T, levels)
    size_weights, offsets = _pooling(sizes, draft.sizes.T)
    scores = (sizes * size_weights).sum(1) + offsets

    # Whole images learn what the regions get wrong, which grows with the examples.
    say, wholes = mixer["region_say"], examples.wholes * backdrop.whole_unit
    views = torch.cat([weights[None], weights * ~folds]) * present.any(0)
    corrections = (
        logistic_correction(wholes, present, views, say * held_out, mixer["whole_penalty"]) / say
    )
    held_out = held_out + (wholes @ corrections[1:].mT * folds).sum(0)
    # They also learn from the folder's own likely labels, which matters with few examples.
    likely = backdrop.regress((_LIKELY_SLOPE * (scores.detach() - _LIKELY_FROM)).sigmoid())
    heed = mixer["self_training"] * ample * present.sum(0).clamp_min(1).rsqrt()
    whole = (corrections[0] * backdrop.whole_unit + heed[:, None] * likely) / (1 + heed[:, None])
    state |= {
        "probe": (draft.probe + harvest) * scale,
        "size_weights": size_weights / (1 + heed),
        "whole": whole,
        "offsets": offsets / (1 + heed),
        "trust": draft.trust[:, 0],
    }
    return Lesson(state, held_out, scores / (1 + heed) + folder.wholes @ whole.T)


def _rivals(present: Tensor) -> Tensor:
    """(labels, labels), from (examples, labels)."""
    together = present.T @ present
    fewer = together.diag()[:, None].minimum(together.diag()).clamp_min(1)
    return (1 - _COMPANIONSHIP * together / fewer).fill_diagonal_(0)


def _best_images(scores: Tensor) -> Tensor:
    """(images, labels) to weights of that shape: 1 for a label's best image, fading to 0."""
    best = scores.topk(max(int(_HARVESTED_SHARE * len(scores)), 1), dim=0).indices
    fading = torch.linspace(1, 0.2, len(best))[:, None].expand_as(best)
    return torch.zeros_like(scores).scatter(0, best, fading) * (scores.std(0, correction=0) > 0)


def _pooling(sizes: Tensor, say: Tensor) -> tuple[Tensor, Tensor]:
    """Weights (sizes, labels) and offsets (labels,) that standardise the sum over `sizes`."""
    weights = reciprocal_root(sizes.var(0, correction=0)) * say
    variance, mean = torch.var_mean((sizes * weights).sum(1), 0, correction=0)
    return weights * reciprocal_root(variance), -mean * reciprocal_root(variance)
