"""The neural label count (Simon et al. 2022, Eq. 10-15), and its form for a user's folder.

Throughout, the tensors of a batch of episodes are:

    support: (episodes, supports, dim). targets: (episodes, supports, ways), 0 or 1.
    query: (episodes, queries, dim). truth: (episodes, queries, ways), 0 or 1.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, one_hot, pad

_HIDDEN = 64
# The share of the labels in use is scaled to about the size of the counts beside it.
_SHARE_SCALE = 4
_MAX_OPEN_COUNT = 8
_COSINE_SCALE = 10
# The scaled cosine that stands in for a label with no example.
_NO_SIMILARITY = -3.0


class LabelCount(nn.Module):
    """Predicts how many labels a query and a support image have in sum.

    The paper's form sees the pictures alone, so it learns the sum that is usual in training, and
    fails where support images have fewer labels. The `told` form is given the support's counts,
    and predicts only the query's part of the sum.
    """

    def __init__(self, dim: int, ways: int, told: bool = False) -> None:
        super().__init__()
        # The paper's first layer takes three vectors side by side. This is that layer in three
        # parts, so that no tensor needs a copy of the vectors for each pair.
        self.of_support = nn.Linear(dim, _HIDDEN)
        self.of_query = nn.Linear(dim, _HIDDEN, bias=False)
        self.of_context = nn.Linear(dim, _HIDDEN, bias=False)
        self.output = nn.Linear(_HIDDEN, 2 * ways + 1)
        self.told = told
        self.of_counts = nn.Linear(3, _HIDDEN, bias=False) if told else None

    def forward(self, support: Tensor, targets: Tensor, query: Tensor) -> Tensor:
        """Return the logits (episodes, queries, supports, 2 * ways + 1) of Eq. 10."""
        support_part = self.of_support(support) + self.of_context(support.mean(1, keepdim=True))
        if self.of_counts is not None:
            support_part = support_part + self.of_counts(_count_features(targets))
        query_part = self.of_query(query)
        hidden = query_part[:, :, None] + support_part[:, None]
        return self.output(hidden.relu())

    def loss(self, support: Tensor, targets: Tensor, query: Tensor, truth: Tensor) -> Tensor:
        """Return the cross-entropy of Eq. 12: summed over the support, averaged over queries."""
        query_counts = truth.sum(-1).long()
        true_sums = query_counts[:, :, None] + self._support_part_of_sum(targets)[:, None]
        logits = self(support, targets, query)
        losses = cross_entropy(logits.movedim(-1, 1), true_sums, reduction="none")
        return losses.sum(-1).mean()

    def predict(self, support: Tensor, targets: Tensor, query: Tensor, lowest: int = 1) -> Tensor:
        """Return each query's count (episodes, queries), from `lowest` to the number of ways."""
        probabilities = self(support, targets, query).softmax(-1)
        ways = targets.shape[-1]
        return vote(probabilities, self._support_part_of_sum(targets), lowest, highest=ways)

    def _support_part_of_sum(self, targets: Tensor) -> Tensor:
        """Return what each support image adds to the predicted sum (episodes, supports)."""
        support_counts = targets.sum(-1).long()
        if self.told:
            return torch.zeros_like(support_counts)
        return support_counts


def _count_features(targets: Tensor) -> Tensor:
    """Return what the `told` form is told of each support image (episodes, supports, 3)."""
    counts = targets.sum(-1)
    mean_count = counts.mean(1, keepdim=True)
    share_in_use = targets.amax(1).mean(-1, keepdim=True)
    features = torch.broadcast_tensors(counts, mean_count, _SHARE_SCALE * share_in_use)
    return torch.stack(features, -1)


class OpenCount(nn.Module):
    """The count that `tag` uses: it takes any number of labels, and may answer zero.

    It sees similarities and not the vectors, so it cannot learn the training classes. It is told
    each support image's count, and predicts the query's. `centre` (episodes, 1, dim) is a usual
    image, from which the similarities are measured.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(_MAX_OPEN_COUNT + 2, _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _MAX_OPEN_COUNT + 1),
        )

    def forward(self, support: Tensor, targets: Tensor, query: Tensor, centre: Tensor) -> Tensor:
        """Return logits (episodes, queries, supports, counts).

        For each query and support image, the layers see the query's similarity to its eight best
        labels, its similarity to that image, and that image's count.
        """
        query_directions = normalize(query - centre, dim=-1)
        support_directions = normalize(support - centre, dim=-1)
        image_similarities = _COSINE_SCALE * query_directions @ support_directions.mT

        label_similarities = image_similarities @ normalize(targets, p=1, dim=1)
        has_no_example = targets.sum(1, keepdim=True) == 0
        label_similarities = label_similarities.masked_fill(has_no_example, _NO_SIMILARITY)
        padded = pad(label_similarities, (0, _MAX_OPEN_COUNT), value=_NO_SIMILARITY)
        best_labels = padded.topk(_MAX_OPEN_COUNT).values
        query_features = best_labels[:, :, None].expand(*image_similarities.shape, -1)

        support_counts = targets.sum(-1).clamp_max(_MAX_OPEN_COUNT)
        support_counts = support_counts[:, None].expand_as(image_similarities)
        pair_features = torch.stack([image_similarities, support_counts], -1)
        return self.layers(torch.cat([query_features, pair_features], -1))

    def loss(self, support: Tensor, targets: Tensor, query: Tensor, truth: Tensor) -> Tensor:
        """Return the mean cross-entropy over the support images that have a label."""
        logits = self(support, targets, query, support.mean(1, keepdim=True))
        true_counts = truth.sum(-1).long().clamp_max(_MAX_OPEN_COUNT)
        true_counts = true_counts[:, :, None].expand(logits.shape[:3])
        losses = cross_entropy(logits.movedim(-1, 1), true_counts, reduction="none")
        has_a_label = targets.amax(-1)
        weights = normalize(has_a_label, p=1, dim=-1)
        return (losses * weights[:, None]).sum(-1).mean()

    def predict(self, support: Tensor, targets: Tensor, query: Tensor, centre: Tensor) -> Tensor:
        """Return each query's count (episodes, queries), at most the labels with examples."""
        probabilities = self(support, targets, query, centre).softmax(-1)
        has_a_label = targets.amax(-1)
        # A support image with no label abstains.
        probabilities = probabilities * has_a_label[:, None, :, None]
        nothing_to_subtract = torch.zeros_like(has_a_label, dtype=torch.long)
        counts = vote(probabilities, nothing_to_subtract, lowest=0, highest=_MAX_OPEN_COUNT)
        labels_with_examples = targets.amax(1).sum(-1, keepdim=True).long()
        return counts.minimum(labels_with_examples)


def vote(probabilities: Tensor, support_counts: Tensor, lowest: int, highest: int) -> Tensor:
    """Return the count (episodes, queries) that most support images vote for (Eq. 13-15).

    Each votes for its likeliest sum less its own count. A tie goes to the count with the higher
    summed probability.

    probabilities: (episodes, queries, supports, sums); a row of zeros abstains.
    support_counts: (episodes, supports).
    """
    n_sums = probabilities.shape[-1]
    abstains = probabilities.sum(-1, keepdim=True) == 0
    ballots = one_hot(probabilities.argmax(-1), n_sums).masked_fill(abstains, 0)

    # For each support image and candidate count, the sum that would make it vote for that count.
    # Sums out of range point at one more column, of zeros.
    candidates = torch.arange(lowest, highest + 1, device=probabilities.device)
    sums = (support_counts[:, None, :, None] + candidates).clamp_max(n_sums)
    sums = sums.expand(*probabilities.shape[:3], -1)
    votes = pad(ballots, (0, 1)).gather(-1, sums).sum(2)
    summed_probabilities = pad(probabilities, (0, 1)).gather(-1, sums).sum(2)

    has_most_votes = votes == votes.amax(-1, keepdim=True)
    winners = summed_probabilities.masked_fill(~has_most_votes, -1).argmax(-1)
    return candidates[winners]


def top_labels(scores: Tensor, counts: Tensor) -> Tensor:
    """Return a mask (..., labels) of the `counts` (...) highest of `scores` (..., labels)."""
    order = scores.argsort(dim=-1, descending=True, stable=True)
    ranks = order.argsort(-1)
    return ranks < counts[..., None]
