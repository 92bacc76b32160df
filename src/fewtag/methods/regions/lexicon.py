"""Common words, embedded ahead of time, in which a label's examples are looked up."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from fewtag.encoders.features import Features
from fewtag.methods.regions.space import best_windows, reciprocal_root

IMAGES_FOR_STATISTICS = 128
_RANK_OFFSET = 50
# A firm no is often a near miss, and must not rule out the words near the right one.
_MOST_AGAINST = 0.4


class Lexicon(nn.Module):
    """words: (words, dim), int8, commonest first, less their `mean` (dim,). There may be none."""

    words: Tensor
    mean: Tensor

    def __init__(self, words: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("words", torch.zeros(words, dim, dtype=torch.int8))
        self.register_buffer("mean", torch.zeros(dim))
        start = {
            "gain": 1.5,
            "cap": 5,
            "against": 3,
            "excuse": 2,
            "skew": 1.5,
            "rank": 0.3,
            "tempering": 0.5,
        }
        self.logs = nn.ParameterDict(
            {key: nn.Parameter(torch.tensor(float(start[key])).log()) for key in start}
        )

    def fill(self, vectors: Tensor) -> None:
        """From the text side's `vectors` (words, dim)."""
        units = normalize(vectors, dim=-1)
        self.mean = units.mean(0)
        self.words = Features.of(units, (units - self.mean)[:, None]).regions[:, 0]

    def matches(self, images: Features) -> Tensor:
        """(images, window sizes, words): each word's best window of each size."""
        words = self._units()
        return torch.cat(
            [
                best_windows(part.unit_vectors() @ words.T, images.levels)
                for part in images.blocks(16)
            ]
        )

    def look_up(self, usual: Tensor, examples: Tensor) -> "Lookup":
        """From the `matches` of some of the background, and of the examples."""
        variance, mean = (
            torch.var_mean(usual, 0, correction=0) if len(self.words) else (usual[0],) * 2
        )
        usual, examples = (
            ((one - mean) * reciprocal_root(variance)).sum(1) for one in (usual, examples)
        )
        scale = reciprocal_root(usual.square().mean(0))
        return Lookup(self, self._units(), usual * scale, examples * scale)

    def _units(self) -> Tensor:
        return normalize(self.words.float(), dim=-1)


class Lookup:
    """What each example says for and against each word being its label's name."""

    def __init__(self, lexicon: Lexicon, words: Tensor, usual: Tensor, examples: Tensor) -> None:
        """`words` is (words, dim). `usual` and `examples` are standard scores (images, words)."""
        value = {key: log.exp() for key, log in lexicon.logs.items()}
        self._words, self._tempering = words, value["tempering"]
        usual_odds, odds = (
            value["gain"] * value["cap"] * (one / value["cap"]).tanh() for one in (usual, examples)
        )
        self._for = odds - usual_odds.exp().mean(0).log()
        self._against = value["against"] * softplus(self._for - value["excuse"])
        # A word for something that is there in a few images has a long upper tail.
        skew = usual.pow(3).mean(0).clamp(-1, 2)
        self._prior = (
            value["skew"] * skew - value["rank"] * (torch.arange(len(words)) + _RANK_OFFSET).log()
        )

    def directions(self, present: Tensor, absent: Tensor) -> Tensor:
        """(labels, dim): the mean word under the posterior, which is short where that is vague.

        `present` and `absent` are weights (examples, labels).
        """
        shots, absent = present.sum(0)[:, None], absent.clamp_max(_MOST_AGAINST)
        evidence = (present.T @ self._for - absent.T @ self._against) / shots.clamp_min(
            1
        ) ** self._tempering
        return (evidence + self._prior).softmax(1) @ self._words * (shots > 0)
