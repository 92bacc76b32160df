"""The default method: names, whole images and the regions that the examples share.

A label's score is a weighted sum of three kinds of evidence. `docs/method.md` gives the reasons.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from fewtag.encoders.features import Features
from fewtag.methods.base import Method, State, Task
from fewtag.methods.name_trust import name_trust
from fewtag.methods.region_space import best_windows, fit_space, into_space
from fewtag.methods.ridge import ridge

_NAME_PRIOR = 0.09
_NAME_PRIOR_PER_EXAMPLE = 0.01
_MOST_NAME_PRIOR = 0.14
_WHOLE_PENALTY = 1.0
_REGION_PENALTY = 2.0
_MATCH_TEMPERATURE = 0.025
_NEGATIVE_MATCHES = 1.25
_SMALLEST_WINDOWS_SAY = 4.0
_WHOLE_BESIDE_REGIONS = 0.25
# Without a text side, regions are plain means of patches and deserve no more say than the whole.
_WHOLE_BESIDE_PLAIN_REGIONS = 1.0
_REGIONS_BESIDE_NAME_PER_EXAMPLE = 0.07
_MOST_REGIONS_BESIDE_NAME = 1.0
_BORROWED_SHARE = 0.01
_BORROWED_TEMPERATURE = 0.05
_REFERENCES_PER_LABEL = 6
_MOST_REFERENCES = 256
_LABELS_AT_ONCE = 32


class Regions(Method):
    reads_names = True

    def fit(self, task: Task) -> State:
        return _Study(task).fit(task)[0]

    def fit_and_check(self, task: Task) -> tuple[State, Tensor]:
        study = _Study(task)
        held_out = torch.zeros(task.present.shape)
        for fold in task.folds():
            held_out = torch.where(fold, study.fit(task.without(fold))[1], held_out)
        return study.fit(task)[0], held_out

    def score(self, state: State, images: Features) -> Tensor:
        units = images.unit_vectors()
        by_name = best_windows(units, state["names"], images.levels)
        by_region = best_windows(into_space(state, units), state["regions"], images.levels)
        return (
            (by_name * state["name_weights"] + by_region * state["region_weights"]).sum(1)
            + (units[:, 0] - state["centres"][0]) @ state["whole"].T
            + state["offsets"]
        )


class _Study:
    """What does not depend on the answers, worked out once for every fold.

    Its tensors have a row for each example, then one for each background image.
    """

    def __init__(self, task: Task) -> None:
        self.levels, self.split = task.background.levels, len(task.examples)
        units = Features.concat([task.examples, task.background]).unit_vectors()
        self.space = fit_space(units[self.split :], self.levels)
        labels, dim = task.present.shape[1], units.shape[-1]
        self.names = task.names.vectors if task.names else torch.zeros(labels, dim)
        self.belief = task.names.belief if task.names else torch.zeros(labels)
        self.whole_say = _WHOLE_BESIDE_REGIONS if task.names else _WHOLE_BESIDE_PLAIN_REGIONS
        self.name_weights, self.by_name = self._combine(
            best_windows(units, self.names, self.levels)
        )
        self.name_offsets = self.by_name[self.split :].mean(0)
        self.by_name -= self.name_offsets
        self.wholes = units[:, 0] - self.space["centres"][0]
        for block in units.split(64):
            block.copy_(into_space(self.space, block))
        self.windows = units
        self.references = _references(task.present)
        examples = units[: self.split]
        self.matches = torch.zeros(*examples.shape[:2], len(self.references))
        """(examples, windows, references): each window's best match in a reference example."""
        for column, reference in enumerate(self.references):
            self.matches[..., column] = (examples @ examples[reference].T).amax(-1)

    def fit(self, task: Task) -> tuple[State, Tensor]:
        """The state, and its scores (examples, labels) for the examples."""
        split, present = self.split, task.present.float()
        shots = present.sum(0)
        prior = (_NAME_PRIOR + _NAME_PRIOR_PER_EXAMPLE * shots).clamp_max(_MOST_NAME_PRIOR)
        expected = prior * self.by_name
        parts = [
            self._directions(present[:, part], task.weights[:, part], expected[:split, part])
            for part in torch.arange(present.shape[1]).split(_LABELS_AT_ONCE)
        ]
        regions, plain, beyond_name = (torch.cat(kind) for kind in zip(*parts, strict=True))
        regions = self._borrow(regions, plain, shots)
        region_weights, by_region = self._by_regions(regions)

        # Two scores, for a name that means nothing and for one that is right, mixed by trust.
        by_whole = self.wholes @ plain.T
        whole_share = self.whole_say * self._scale(by_whole)
        unnamed = by_region + whole_share * by_whole
        by_both = expected + self.wholes @ beyond_name.T
        both_share = self._scale(by_both)
        region_share = (_REGIONS_BESIDE_NAME_PER_EXAMPLE * shots).clamp_max(
            _MOST_REGIONS_BESIDE_NAME
        )
        named = both_share * by_both + region_share * by_region
        trust = name_trust(self.belief, self.by_name[:split], self.by_name[split:], task)
        with_name, without = trust * self._scale(named), (1 - trust) * self._scale(unnamed)
        scores = with_name * named + without * unnamed
        mean = scores[split:].mean(0)

        of_name = with_name * both_share * prior
        state = self.space | {
            "names": self.names,
            "name_weights": of_name * self.name_weights,
            "regions": regions,
            "region_weights": (with_name * region_share + without) * region_weights,
            "whole": (with_name * both_share * beyond_name.T + without * whole_share * plain.T).T,
            "offsets": -of_name * self.name_offsets - mean,
        }
        return state, scores[:split] - mean

    def _directions(
        self, present: Tensor, weights: Tensor, expected: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each (labels, dim): for regions, for whole images, and for what the name gets wrong.

        The arguments are (examples, labels); `expected` is what the name alone predicts.
        """
        others = torch.arange(self.split)[:, None] != self.references
        positives, negatives = (
            normalize(others[..., None] * kind[self.references], p=1, dim=1)
            for kind in (present, weights * (1 - present))
        )
        # In a negative example this picks the window most like the label: the hardest one.
        telling = self.matches @ (positives - _NEGATIVE_MATCHES * negatives)
        attention = (telling / _MATCH_TEMPERATURE).softmax(1)
        pooled = (attention.mT @ self.windows[: self.split]).transpose(0, 1)
        wholes, residual = self.wholes[: self.split], present - expected
        return (
            _contrast(pooled, present, present, weights, _REGION_PENALTY),
            _contrast(wholes, present, present, weights, _WHOLE_PENALTY),
            _contrast(wholes, residual, present, weights, _WHOLE_PENALTY),
        )

    def _borrow(self, regions: Tensor, plain: Tensor, shots: Tensor) -> Tensor:
        """Turn `regions` (labels, dim) to its best background matches, less with more shots."""
        regions, background = normalize(regions, dim=-1), self.windows[self.split :]
        by_whole = self.wholes @ plain.T
        _, scores = self._by_regions(regions)
        scores += self.whole_say * self._scale(by_whole) * by_whole
        best = scores[self.split :].topk(int(_BORROWED_SHARE * len(background)), dim=0).indices
        borrowed = torch.zeros_like(regions)
        for label in shots.nonzero().flatten():
            windows = background[best[:, label]]
            attention = (windows @ regions[label] / _BORROWED_TEMPERATURE).softmax(1)
            borrowed[label] = attention.flatten() @ windows.flatten(0, 1)
        weights = len(best) / 10 / shots.clamp_min(1)[:, None].sqrt()
        return regions + weights.clamp_max(1) * normalize(borrowed, dim=-1)

    def _by_regions(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        """`_combine` for the directions `regions` (labels, dim). Small windows count for more."""
        say = torch.linspace(1, _SMALLEST_WINDOWS_SAY, 1 + len(self.levels))[:, None]
        return self._combine(best_windows(self.windows, regions, self.levels), say)

    def _combine(self, by_size: Tensor, say: Tensor | float = 1.0) -> tuple[Tensor, Tensor]:
        """Standardise each window size of `by_size` (images, sizes, labels), and give it its `say`.

        Returns the weights (sizes, labels), and their sum (images, labels), of unit spread.
        """
        weights = self._scale(by_size) * say
        weights = weights * self._scale((by_size * weights).sum(1))
        return weights, (by_size * weights).sum(1)

    def _scale(self, scores: Tensor) -> Tensor:
        """What gives `scores` (images, ...) unit spread over the background; 0 if they are flat."""
        spread = scores[self.split :].std(0, correction=0)
        return torch.where(spread > 1e-6, 1 / spread, 0)


def _contrast(
    inputs: Tensor, targets: Tensor, present: Tensor, weights: Tensor, penalty: float
) -> Tensor:
    """`ridge`, with the usual image, which is the origin, as one more negative example."""
    one_more = (0, 0, 0, 1)
    known = pad(weights * present.any(0), one_more, value=1.0)
    return ridge(pad(inputs, one_more), pad(targets, one_more), known, penalty)


def _references(present: Tensor) -> Tensor:
    """(references,): the examples that windows are matched against, some of every label."""
    rank = torch.where(present, present.cumsum(0), _REFERENCES_PER_LABEL).amin(1)
    wanted = max(int((rank < _REFERENCES_PER_LABEL).sum()), 64)
    return rank.argsort(stable=True)[: min(wanted, _MOST_REFERENCES)]
