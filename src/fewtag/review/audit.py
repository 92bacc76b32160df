"""Estimating a label's precision and recall from a random sample.

The queue picks pictures by their scores, so its answers say nothing fair about the rest. An audit
freezes the tags, and draws at random from three strata: tagged, just below the cut, and the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.formats.answers.edits import Audit

_DRAWN_PER_STRATUM = 100
_FEWEST_NEAR = 20
_FEWEST_ANSWERS = 3
_SIMULATIONS = 4_000
Verdict = Callable[[str], bool | None]
"""A picture's answer, if it has one."""
Passed = Callable[[str], bool]
"""Whether a picture was skipped, or is no longer there to be asked about."""


@dataclass(frozen=True)
class Share:
    """From 0 to 1, with a 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """`lacking`: how many more answers both figures need. `tagged`: the first stratum's size."""

    answers: int
    lacking: int
    tagged: int
    precision: Share | None
    recall: Share | None


def draw_audit(
    label: int, tagged: Sequence[str], rest: Sequence[str], cut: float, random: np.random.Generator
) -> Audit:
    """From the unanswered pictures. `rest` has those that are not tagged, best first."""
    near = max(2 * len(tagged), _FEWEST_NEAR)
    strata = (tagged, rest[:near], rest[near:])
    drawn = (
        tuple(one[at] for at in random.permutation(len(one))[:_DRAWN_PER_STRATUM]) for one in strata
    )
    return Audit(label, cut, tuple(map(len, strata)), tuple(drawn))


def open_questions(audit: Audit, verdict: Verdict, is_passed: Passed) -> list[str]:
    # Sorted within each turn, so that a picture's place does not give its stratum away.
    turns = (one for turn in zip_longest(*audit.drawn) for one in sorted(filter(None, turn)))
    return [one for one in turns if verdict(one) is None and not is_passed(one)]


def estimate(
    audit: Audit, verdict: Verdict, is_passed: Passed, random: np.random.Generator
) -> Estimate:
    """Only an unbroken run of each stratum counts: answers picked by eye are no sample."""
    runs = [
        takewhile(lambda one: verdict(one) is not None or is_passed(one), order)
        for order in audit.drawn
    ]
    said = [[answer for answer in map(verdict, run) if answer is not None] for run in runs]
    sizes = np.array(audit.sizes)
    asked, yes = np.array(list(map(len, said))), np.array(list(map(sum, said)))
    lacking = (np.minimum(sizes, _FEWEST_ANSWERS) - asked).clip(0)
    # Jeffreys' posterior for each stratum's rate, then the pictures not yet seen.
    rates = random.beta(yes + 0.5, asked - yes + 0.5, (_SIMULATIONS, len(sizes)))
    simulated = yes + random.binomial(sizes - asked, rates)
    positives = np.vstack([sizes * yes / np.maximum(asked, 1), simulated])
    precision = _share(positives[:, 0] / sizes[0]) if sizes[0] and not lacking[0] else None
    totals = np.maximum(positives.sum(1), 1e-9)
    recall = _share(positives[:, 0] / totals) if not lacking.any() and yes.any() else None
    return Estimate(int(asked.sum()), int(lacking.sum()), int(sizes[0]), precision, recall)


def _share(values: Floats) -> Share:
    """From the sample's own value, followed by simulated ones."""
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return Share(float(values[0]), float(min(low, values[0])), float(max(high, values[0])))
