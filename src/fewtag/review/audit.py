"""Estimating a label's precision and recall from a random sample.

Questions are picked by their scores, so their answers say nothing fair about the rest. An audit
freezes the tags, and samples three strata of the unanswered pictures: the tagged ones, those just
below the cut, and the rest. The pictures that already have a yes are a fourth stratum, which is
known: each is tagged, and rightly.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.formats.answers.edits import AuditEdit

_DRAWN_PER_STRATUM = 100
_FEWEST_NEAR_THE_CUT = 20
_FEWEST_ANSWERS_PER_STRATUM = 3
_SIMULATIONS = 4_000


@dataclass(frozen=True)
class Interval:
    """A share from 0 to 1, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class AuditEstimate:
    """`lacking`: how many more answers both figures need. `tagged`: how many pictures were."""

    answers: int
    lacking: int
    tagged: int
    precision: Interval | None
    recall: Interval | None


def draw_audit(
    label: int,
    cut: float,
    confirmed: int,
    tagged: Sequence[str],
    untagged: Sequence[str],
    random: np.random.Generator,
) -> AuditEdit:
    """Return a new audit of the unanswered pictures. `untagged` has the best scores first.

    confirmed: how many of the folder's pictures already have a yes.
    """
    near_the_cut = max(2 * len(tagged), _FEWEST_NEAR_THE_CUT)
    strata = (tagged, untagged[:near_the_cut], untagged[near_the_cut:])
    samples = []
    for stratum in strata:
        positions = random.permutation(len(stratum))[:_DRAWN_PER_STRATUM]
        samples.append(tuple(stratum[position] for position in positions))
    return AuditEdit(label, cut, tuple(map(len, strata)), tuple(samples), confirmed)


def open_questions(
    audit: AuditEdit, answers: Mapping[str, bool], skipped: Container[str]
) -> list[str]:
    """Return the pictures still to be asked about, taking from each stratum in turn."""
    questions = []
    for turn in zip_longest(*audit.drawn):
        # Sorted by their keys, so that a picture's position does not give its stratum away.
        for picture in sorted(filter(None, turn)):
            if picture not in answers and picture not in skipped:
                questions.append(picture)
    return questions


def estimate(
    audit: AuditEdit,
    answers: Mapping[str, bool],
    skipped: Container[str],
    random: np.random.Generator,
) -> AuditEstimate:
    """Return the precision and recall that the tags had when the audit began."""
    samples = [_answers_in_order(drawn, answers, skipped) for drawn in audit.drawn]
    # Each of these is (strata,), and the first stratum is the tagged one.
    sizes = np.array(audit.sizes)
    answered = np.array([len(sample) for sample in samples])
    yeses = np.array([sample.count(True) for sample in samples])
    lacking = (np.minimum(sizes, _FEWEST_ANSWERS_PER_STRATUM) - answered).clip(0)

    # How many pictures of each stratum show the label: as the sample has it, and simulated from
    # Jeffreys' posterior for the stratum's rate (simulations, strata).
    positives = sizes * yeses / np.maximum(answered, 1)
    rates = random.beta(yeses + 0.5, answered - yeses + 0.5, (_SIMULATIONS, len(sizes)))
    simulated = yeses + random.binomial(sizes - answered, rates)
    # A stratum in which no yes was met may well have none, though the prior says otherwise, and
    # likewise for noes (the modified Jeffreys interval of Brown, Cai and DasGupta, 2001).
    fewest = np.where(yeses == 0, 0, simulated)
    most = np.where(yeses == answered, sizes, simulated)

    hits = audit.confirmed + positives[0]
    fewest_hits = audit.confirmed + fewest[:, 0]
    most_hits = audit.confirmed + most[:, 0]
    tagged = audit.confirmed + audit.sizes[0]
    precision = None
    if tagged and not lacking[0]:
        precision = _interval(hits / tagged, fewest_hits / tagged, most_hits / tagged)

    misses = positives[1:].sum()
    recall = None
    if hits + misses and not lacking.any():
        lowest = fewest_hits / np.maximum(fewest_hits + most[:, 1:].sum(1), 1)
        highest = most_hits / np.maximum(most_hits + fewest[:, 1:].sum(1), 1)
        recall = _interval(hits / (hits + misses), lowest, highest)
    return AuditEstimate(int(answered.sum()), int(lacking.sum()), tagged, precision, recall)


def _answers_in_order(
    drawn: Sequence[str], answers: Mapping[str, bool], skipped: Container[str]
) -> list[bool]:
    """Return the answers up to the first open question. Answers picked by eye are no sample."""
    sample = []
    for picture in drawn:
        if picture in answers:
            sample.append(answers[picture])
        elif picture not in skipped:
            break
    return sample


def _interval(value: float, lowest: Floats, highest: Floats) -> Interval:
    """Return the interval from the simulations (simulations,) for each of its ends."""
    low = float(np.quantile(lowest, 0.025))
    high = float(np.quantile(highest, 0.975))
    return Interval(float(value), min(low, float(value)), max(high, float(value)))
