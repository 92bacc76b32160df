"""Saying in plain words what to expect of a label. The command and the page both say this."""

import math

import numpy as np

from fewtag.core.checks import Check
from fewtag.core.task import FALSE_REJECTS
from fewtag.labels.table import Answer
from fewtag.tagging.contents import Contents


def describe_label(contents: Contents, label: str) -> str:
    """Return `describe` of the label. The estimates know nothing of a cut that a person set."""
    check = contents.scorers.checks[label]
    if check.precision is None or label not in contents.rules.cuts:
        return describe(check)
    learned_cut = contents.scorers.cuts[contents.scorers.labels.index(label)]
    return f"At the learned cut of {learned_cut:.2f}, and not at yours: {describe(check)}"


def describe(check: Check) -> str:
    """Return what is expected of a label, and whether more answers are worth giving."""
    return f"{expected_quality(check)} {advice(check)}"


def expected_quality(check: Check) -> str:
    """Return about how many of a label's tags are right, and how many pictures it misses."""
    if check.precision is not None and check.recall is not None:
        right = _in_ten(check.precision)
        missed = _in_ten(1 - check.recall)
        return f"Of 10 tags, {right} right. Of 10 pictures that show it, {missed} missed."
    if check.separation is None:
        return "Too few answers to tell how good it is."
    if check.unreliable:
        return "Unreliable: its own examples hardly stand out."
    return "Its own examples stand out, but how many tags are right is not known."


def advice(check: Check) -> str:
    """Return whether more answers are worth giving."""
    if check.answers_help:
        return "More answers are worth giving."
    return "More answers would add little."


def budget_caution(contents: Contents) -> str | None:
    """Return a warning if there are too few sound examples to promise the false rejects."""
    rules = contents.rules
    if rules.unusual is None and rules.false_rejects is None:
        return None
    share = rules.false_rejects or FALSE_REJECTS
    table = rules.with_implied_answers(contents.examples.table)
    sound = int(((table.answers == Answer.NO) & ~table.asked).all(1).sum())
    # A new sound picture outscores the second highest of n others twice in n + 1 times.
    needed = math.ceil(round(2 / share, 6)) - 1
    if sound >= needed:
        return None
    return (
        f"To promise at most {100 * share:g}% false rejects takes {needed:,} sound examples "
        f"(rows with no label), and there are {sound:,}."
    )


def _in_ten(share: float) -> str:
    count = int(np.rint(10 * share))
    if count == 0:
        return "hardly any are"
    if count == 10:
        return "nearly all are"
    return "about 1 is" if count == 1 else f"about {count} are"
