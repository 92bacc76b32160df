"""Episodes as tensors, stacked so that many are worked at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fewtag._common.arrays import Mask
from fewtag.papers.episodes import Episode, PairSampler, Sampler

_MAX_EPISODES_PER_STACK = 50


@dataclass(frozen=True)
class StackedEpisodes:
    """Episodes whose supports are equally large.

    support: (episodes, supports) and query: (episodes, queries), rows of the pool.
    labels: (episodes, ways), columns of the pool.
    kept: (episodes, ways), 1 for the labels that the varied form of an episode keeps.
    targets: (episodes, supports, ways), 1 where a support image has the label.
    truth: (episodes, queries, ways), 1 where a query has the label.
    """

    support: Tensor
    query: Tensor
    labels: Tensor
    kept: Tensor
    targets: Tensor
    truth: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def varied(self) -> Self:
        """Return the same episodes with only the kept labels, so queries may have one or none."""
        kept = self.kept[:, None]
        return replace(self, targets=self.targets * kept, truth=self.truth * kept)


def stack_episodes(
    sampler: Sampler | PairSampler, indices: Iterable[int], device: torch.device
) -> Iterator[StackedEpisodes]:
    """Yield the sampler's episodes with these indices, grouped by the size of their support."""
    by_support_size: defaultdict[int, list[Episode]] = defaultdict(list)
    for index in indices:
        episode = sampler[index]
        by_support_size[len(episode.support)].append(episode)
    for episodes in by_support_size.values():
        for start in range(0, len(episodes), _MAX_EPISODES_PER_STACK):
            yield _stack(episodes[start : start + _MAX_EPISODES_PER_STACK], sampler.present, device)


def _stack(episodes: Sequence[Episode], present: Mask, device: torch.device) -> StackedEpisodes:
    """Look up the episodes' answers in the pool's `present` (images, labels), and stack all."""
    support = np.stack([episode.support for episode in episodes])
    query = np.stack([episode.query for episode in episodes])
    labels = np.stack([episode.labels for episode in episodes])
    kept = np.stack([episode.kept for episode in episodes])
    targets = present[support[:, :, None], labels[:, None]]
    truth = present[query[:, :, None], labels[:, None]]
    return StackedEpisodes(
        support=torch.from_numpy(support).to(device),
        query=torch.from_numpy(query).to(device),
        labels=torch.from_numpy(labels).to(device),
        kept=torch.from_numpy(kept).to(device, torch.float32),
        targets=torch.from_numpy(targets).to(device, torch.float32),
        truth=torch.from_numpy(truth).to(device, torch.float32),
    )
