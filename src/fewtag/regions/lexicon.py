"""Common words, embedded ahead of time, in which a label's examples are looked up."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from fewtag.encoders.features import Features
from fewtag.regions.space import Backdrop, Windows, best_windows, standardised

IMAGES_FOR_STATISTICS = 128
_START = {
    "gain": 2.3,
    "cap": 3.0,
    "against": 3.0,
    "excuse": 2.0,
    "skew": 1.2,
    "rank": 0.15,
    "tempering": 0.5,
}
_RANK_OFFSET = 50
_COMPETITION = 1.5
_IMAGES_AT_ONCE = 4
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
        self.logs = nn.ParameterDict(
            {key: nn.Parameter(torch.tensor(value).log()) for key, value in _START.items()}
        )

    def fill(self, vectors: Tensor) -> None:
        """From the text side's `vectors` (words, dim)."""
        units = normalize(vectors, dim=-1)
        self.mean = units.mean(0)
        self.words = Features.of(units, (units - self.mean)[:, None]).regions[:, 0]

    def units(self) -> Tensor:
        """(words, dim)."""
        return normalize(self.words.float(), dim=-1)


class Glossary:
    """A lexicon's words as probes for one background. `usual` is `matches` for a part of it."""

    def __init__(self, lexicon: Lexicon, backdrop: Backdrop) -> None:
        self._probes = _COMPETITION * backdrop.text_probe(lexicon.units())[0].T.contiguous()
        self.usual = self.matches(backdrop.windows[:IMAGES_FOR_STATISTICS])

    def matches(self, images: Windows) -> Tensor:
        """(images, words). Words compete for each window; each size's best window counts."""
        return torch.cat(
            [
                best_windows((part @ self._probes).log_softmax(-1), images.levels).sum(1)
                for part in images.centred.split(_IMAGES_AT_ONCE)
            ]
        )


class Lookup:
    """What each example says for and against each word being its label's name."""

    def __init__(self, lexicon: Lexicon, usual: Tensor, examples: Tensor) -> None:
        """`usual` and `examples` are a glossary's `matches`, (images, words)."""
        value = {key: log.exp() for key, log in lexicon.logs.items()}
        self._words, self._tempering = lexicon.units(), value["tempering"]
        usual, examples = standardised(usual, usual), standardised(examples, usual)
        usual_odds, odds = (
            value["gain"] * value["cap"] * (one / value["cap"]).tanh() for one in (usual, examples)
        )
        self._for = odds - usual_odds.exp().mean(0).log()
        self._against = value["against"] * softplus(self._for - value["excuse"])
        # A word for something that is there in a few images has a long upper tail.
        skew = usual.pow(3).mean(0).clamp(-1, 2)
        ranks = torch.arange(len(self._words)) + _RANK_OFFSET
        self._prior = value["skew"] * skew - value["rank"] * ranks.log()

    def directions(self, present: Tensor, absent: Tensor) -> Tensor:
        """(labels, dim): the mean word under the posterior, which is short where that is vague.

        `present` and `absent` are weights (examples, labels).
        """
        shots, absent = present.sum(0)[:, None], absent.clamp_max(_MOST_AGAINST)
        evidence = present.T @ self._for - absent.T @ self._against
        tempered = evidence / shots.clamp_min(1) ** self._tempering
        return (tempered + self._prior).softmax(1) @ self._words * (shots > 0)
