"""The neural label count (Simon et al. 2022, Eq. 10-15)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot, pad

_HIDDEN = 64
_MOST_COUNTED = 8


class LabelCount(nn.Module):
    """The paper's module: it predicts how many labels a query and a support image have in sum."""

    def __init__(self, dim: int, ways: int) -> None:
        super().__init__()
        # One layer over the three vectors side by side, in parts, so no pair is ever stacked.
        self.of_support = nn.Linear(dim, _HIDDEN)
        self.of_query = nn.Linear(dim, _HIDDEN, bias=False)
        self.of_context = nn.Linear(dim, _HIDDEN, bias=False)
        self.output = nn.Linear(_HIDDEN, 2 * ways + 1)

    def forward(self, support: Tensor, query: Tensor) -> Tensor:
        """Eq. 10: logits (episodes, queries, supports, 2 * ways + 1).

        support: (episodes, supports, dim); query: (episodes, queries, dim).
        """
        known = self.of_support(support) + self.of_context(support.mean(1, keepdim=True))
        return self.output((self.of_query(query)[:, :, None] + known[:, None]).relu())

    def loss(self, support: Tensor, targets: Tensor, query: Tensor, truth: Tensor) -> Tensor:
        """Eq. 12, summed over the support. `targets` and `truth` are (episodes, images, ways)."""
        sums = (truth.sum(-1)[:, :, None] + targets.sum(-1)[:, None]).long()
        losses = cross_entropy(self(support, query).movedim(-1, 1), sums, reduction="none")
        return losses.sum(-1).mean()

    def predict(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """(episodes, queries): a count from 1 to the number of ways."""
        chances = self(support, query).softmax(-1)
        return vote(chances, targets.sum(-1).long(), lowest=1, highest=targets.shape[-1])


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
