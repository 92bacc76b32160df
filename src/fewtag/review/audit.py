"""Estimating a label's precision and recall from a random sample.

The queue asks about doubtful pictures, so its answers say nothing fair about the rest. An audit
freezes the tags, and draws at random from three strata: tagged, just below the cut, and the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest

import numpy as np

_DRAWN_PER_STRATUM = 100
_FEWEST_NEAR = 20
_FEWEST_ANSWERS = 3
_SIMULATIONS = 4_000
Verdict = Callable[[str], bool | None]
"""A picture's answer, if it has one."""


@dataclass(frozen=True)
class Share:
    """From 0 to 1, with a 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    answers: int
    precision: Share | None = None
    recall: Share | None = None


@dataclass
class Audit:
    """Each stratum's size, and its pictures in the order drawn. `cut` is the one audited."""

    cut: float
    sizes: list[int]
    drawn: list[list[str]]
    skipped: list[str] = field(default_factory=list)

    @classmethod
    def draw(
        cls, ranked: Sequence[str], tagged: int, cut: float, random: np.random.Generator
    ) -> "Audit":
        """`ranked` holds the unanswered pictures, best first. The first `tagged` pass the cut."""
        near = tagged + max(2 * tagged, _FEWEST_NEAR)
        strata = (ranked[:tagged], ranked[tagged:near], ranked[near:])
        drawn = [
            [one[at] for at in random.permutation(len(one))[:_DRAWN_PER_STRATUM]] for one in strata
        ]
        return cls(cut, [len(one) for one in strata], drawn)

    def open_questions(self, verdict: Verdict) -> list[str]:
        # Sorted within each turn, so that a picture's place does not give its stratum away.
        turns = (one for turn in zip_longest(*self.drawn) for one in sorted(filter(None, turn)))
        return [one for one in turns if verdict(one) is None and one not in self.skipped]

    def estimate(self, verdict: Verdict, random: np.random.Generator) -> Estimate:
        """Only an unbroken run of each stratum counts: answers picked by eye are no sample."""
        runs = [
            takewhile(lambda one: verdict(one) is not None or one in self.skipped, order)
            for order in self.drawn
        ]
        said = [[answer for answer in map(verdict, run) if answer is not None] for run in runs]
        sizes, asked, yes = (
            np.array(self.sizes),
            np.array(list(map(len, said))),
            np.array(list(map(sum, said))),
        )
        enough = asked >= np.minimum(sizes, _FEWEST_ANSWERS)
        # Jeffreys' posterior for each stratum's rate, then the pictures not yet seen.
        rates = random.beta(yes + 0.5, asked - yes + 0.5, (_SIMULATIONS, len(sizes)))
        simulated = yes + random.binomial(sizes - asked, rates)
        positives = np.vstack([sizes * yes / np.maximum(asked, 1), simulated])
        precision = _share(positives[:, 0] / sizes[0]) if sizes[0] and enough[0] else None
        totals = np.maximum(positives.sum(1), 1e-9)
        recall = _share(positives[:, 0] / totals) if enough.all() and yes.any() else None
        return Estimate(int(asked.sum()), precision, recall)


def _share(values: np.ndarray) -> Share:
    """From the sample's own value, followed by simulated ones."""
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return Share(float(values[0]), float(min(low, values[0])), float(max(high, values[0])))
