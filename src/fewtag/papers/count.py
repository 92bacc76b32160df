"""The neural label count (Simon et al. 2022, Eq. 10-15)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot, pad

_HIDDEN = 64
_MOST_COUNTED = 8


class LabelCount(nn.Module):
    """It predicts how many labels a query and a support image have in sum.

    The paper's form sees the pictures alone, so it learns the sum that is usual in training, and
    fails where support images have fewer labels. The `told` form is given the support's counts.
    """

    def __init__(self, dim: int, ways: int, told: bool = False) -> None:
        super().__init__()
        # One layer over the three vectors side by side, in parts, so no pair is ever stacked.
        self.of_support = nn.Linear(dim, _HIDDEN)
        self.of_query = nn.Linear(dim, _HIDDEN, bias=False)
        self.of_context = nn.Linear(dim, _HIDDEN, bias=False)
        self.output = nn.Linear(_HIDDEN, 2 * ways + 1)
        self.told = told
        self.of_counts = nn.Linear(3, _HIDDEN, bias=False) if told else None

    def forward(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Eq. 10: logits (episodes, queries, supports, 2 * ways + 1) of the sum, less what is told.

        support: (episodes, supports, dim); targets: (episodes, supports, ways).
        query: (episodes, queries, dim).
        """
        known = self.of_support(support) + self.of_context(support.mean(1, keepdim=True))
        if self.of_counts is not None:
            own = targets.sum(-1)
            in_play = targets.amax(1).mean(-1, keepdim=True)
            counts = torch.broadcast_tensors(own, own.mean(1, keepdim=True), 4 * in_play)
            known = known + self.of_counts(torch.stack(counts, -1))
        return self.output((self.of_query(query)[:, :, None] + known[:, None]).relu())

    def loss(self, support: Tensor, targets: Tensor, query: Tensor, truth: Tensor) -> Tensor:
        """Eq. 12, summed over the support. `truth` is (episodes, queries, ways)."""
        sums = truth.sum(-1).long()[:, :, None] + self._unknown(targets)[:, None]
        logits = self(support, targets, query)
        return cross_entropy(logits.movedim(-1, 1), sums, reduction="none").sum(-1).mean()

    def predict(self, support: Tensor, targets: Tensor, query: Tensor, lowest: int = 1) -> Tensor:
        """(episodes, queries): a count from `lowest` to the number of ways."""
        chances = self(support, targets, query).softmax(-1)
        return vote(chances, self._unknown(targets), lowest, highest=targets.shape[-1])

    def _unknown(self, targets: Tensor) -> Tensor:
        """(episodes, supports): the part of the sum that is a support image's and is not told."""
        return targets.sum(-1).long() * (not self.told)


class OpenCount(nn.Module):
    """The count for label sets of any size and for images with no label, which `tag` uses.

    It sees similarities, not the vectors, so it cannot learn the training classes. It is told
    the support image's own count, so its output is the query's share of the sum.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(_MOST_COUNTED + 2, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, _MOST_COUNTED + 1)
        )

    def forward(self, support: Tensor, targets: Tensor, query: Tensor, centre: Tensor) -> Tensor:
        """Logits (episodes, queries, supports, counts). A label with no positive does not count.

        support: (episodes, supports, dim); targets: (episodes, supports, ways).
        query: (episodes, queries, dim); centre: (episodes, 1, dim), a usual image.
        """
        pairs = 10 * normalize(query - centre, dim=-1) @ normalize(support - centre, dim=-1).mT
        to_labels = pairs @ normalize(targets, p=1, dim=1)
        to_labels = to_labels.masked_fill(targets.sum(1, keepdim=True) == 0, -3.0)
        best = pad(to_labels, (0, _MOST_COUNTED), value=-3.0).topk(_MOST_COUNTED).values
        own = targets.sum(-1)[:, None].expand_as(pairs)
        per_pair = torch.stack([pairs, own.clamp_max(_MOST_COUNTED)], -1)
        return self.layers(torch.cat([best[:, :, None].expand(*pairs.shape, -1), per_pair], -1))

    def loss(self, support: Tensor, targets: Tensor, query: Tensor, truth: Tensor) -> Tensor:
        """The mean cross-entropy over the support images that have a label."""
        logits = self(support, targets, query, support.mean(1, keepdim=True))
        counts = truth.sum(-1).long().clamp_max(_MOST_COUNTED)[:, :, None].expand(logits.shape[:3])
        losses = cross_entropy(logits.movedim(-1, 1), counts, reduction="none")
        voters = normalize(targets.amax(-1), p=1, dim=-1)[:, None]
        return (losses * voters).sum(-1).mean()

    def predict(self, support: Tensor, targets: Tensor, query: Tensor, centre: Tensor) -> Tensor:
        """(episodes, queries): a count from 0 to the number of labels."""
        chances = self(support, targets, query, centre).softmax(-1)
        voters = targets.amax(-1)
        nothing = torch.zeros_like(voters, dtype=torch.long)
        counts = vote(chances * voters[:, None, :, None], nothing, 0, _MOST_COUNTED)
        return counts.minimum(targets.amax(1).sum(-1, keepdim=True).long())


def vote(chances: Tensor, own: Tensor, lowest: int, highest: int) -> Tensor:
    """Eq. 13-15: the count (episodes, queries) that most support images vote for.

    chances: (episodes, queries, supports, sums); a row of zeros abstains.
    own: (episodes, supports), what each support image subtracts from its likeliest sum.
    A tie goes to the count with the higher summed chance.
    """
    sums = chances.shape[-1]
    ballots = one_hot(chances.argmax(-1), sums) * (chances.sum(-1, keepdim=True) > 0)
    counts = torch.arange(lowest, highest + 1, device=chances.device)
    implied = (own[:, None, :, None] + counts).clamp_max(sums).expand(*chances.shape[:3], -1)
    histogram = pad(ballots, (0, 1)).gather(-1, implied).sum(2)
    support = pad(chances, (0, 1)).gather(-1, implied).sum(2)
    leading = histogram == histogram.amax(-1, keepdim=True)
    return counts[support.masked_fill(~leading, -1).argmax(-1)]


def top_labels(scores: Tensor, counts: Tensor) -> Tensor:
    """(..., labels), bool: the `counts` (...) highest of `scores` (..., labels)."""
    return scores.argsort(dim=-1, descending=True, stable=True).argsort(-1) < counts[..., None]
