"""Episodes as tensors, stacked so that many are worked at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewtag.papers.episodes import Episode, PairSampler, Sampler

_MOST_STACKED = 50


@dataclass(frozen=True)
class Stack:
    """Episodes with equally large supports.

    support: (episodes, supports) and query: (episodes, queries), rows of the pool.
    labels: (episodes, ways), columns of the pool; kept: (episodes, ways), 0 or 1.
    targets: (episodes, supports, ways) and truth: (episodes, queries, ways), 0 or 1.
    """

    support: Tensor
    query: Tensor
    labels: Tensor
    kept: Tensor
    targets: Tensor
    truth: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def varied(self) -> tuple[Tensor, Tensor]:
        """`targets` and `truth` with only the kept labels, so queries may have one or none."""
        return self.targets * self.kept[:, None], self.truth * self.kept[:, None]


def stacks(
    sampler: Sampler | PairSampler, indices: Iterable[int], device: torch.device
) -> Iterator[Stack]:
    by_size: defaultdict[int, list[Episode]] = defaultdict(list)
    for index in indices:
        episode = sampler[index]
        by_size[len(episode.support)].append(episode)
    for episodes in by_size.values():
        for start in range(0, len(episodes), _MOST_STACKED):
            support, query, labels, kept = (
                np.stack([getattr(one, part) for one in episodes[start : start + _MOST_STACKED]])
                for part in ("support", "query", "labels", "kept")
            )
            targets, truth = (
                sampler.present[rows[:, :, None], labels[:, None]] for rows in (support, query)
            )
            yield Stack(
                *(torch.from_numpy(part).to(device) for part in (support, query, labels)),
                *(
                    torch.from_numpy(part).to(device, torch.float32)
                    for part in (kept, targets, truth)
                ),
            )
