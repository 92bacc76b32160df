"""What a moved cut means: the share of the pictures that it lets pass.

A new fit gives other scores, so the same number could tag far more pictures, or none. The cut is
moved to where it lets the same share pass.
"""

from collections.abc import Mapping

import numpy as np

from fewtag._common.arrays import Floats, logit, sigmoid
from fewtag.core.exclusive import MARGIN
from fewtag.encoders.views import Pictures
from fewtag.tagging.contents import Contents


def share_above(scores: Floats, cut: float) -> float:
    """Return the share of `scores` (pictures,) that pass `cut`.

    It is interpolated, so it also tells where a cut lies between two scores or beyond them all.
    """
    log_odds, shares = _ranking(scores)
    return float(np.interp(logit(np.array(float(cut)), MARGIN), log_odds, shares))


def cut_at_share(scores: Floats, share: float) -> float:
    """Return the cut that this share of `scores` (pictures,) pass. It undoes `share_above`."""
    if share >= 1:
        return 0.0
    if share <= 0:
        return 1.0
    log_odds, shares = _ranking(scores)
    return float(sigmoid(np.array(np.interp(share, shares[::-1], log_odds[::-1]))))


def shares_above_cuts(contents: Contents, pictures: Pictures) -> dict[str, float]:
    """Return the share of `pictures` that passes each moved cut."""
    cuts = contents.rules.cuts
    scores = _scores_to_cut(contents, pictures, cuts)
    return {label: share_above(scores[label], cut) for label, cut in cuts.items()}


def cuts_at_shares(
    contents: Contents, pictures: Pictures, shares: Mapping[str, float]
) -> dict[str, float]:
    """Return for each label the cut that its share of `pictures` passes."""
    scores = _scores_to_cut(contents, pictures, shares)
    return {label: cut_at_share(scores[label], share) for label, share in shares.items()}


def _scores_to_cut(
    contents: Contents, pictures: Pictures, settings: Mapping[str, float]
) -> dict[str, Floats]:
    """Return each label's scores (pictures,).

    Where all labels of a group have the same setting, it is one cut on the winner's score.
    """
    verdicts = contents.decide(contents.scorers.predict(pictures))
    scores = dict(zip(contents.scorers.labels, verdicts.scores.T, strict=True))
    for group in contents.rules.groups.values():
        if len({settings.get(label) for label in group.labels}) == 1:
            winning_scores = np.max([scores[label] for label in group.labels], axis=0)
            scores |= dict.fromkeys(group.labels, winning_scores)
    return scores


def _ranking(scores: Floats) -> tuple[Floats, Floats]:
    """Return rising log odds and the share above each, from a score of 0 to one of 1."""
    ordered = np.concatenate([[0.0], np.sort(scores), [1.0]])
    shares = 1 - (np.arange(len(scores)) + 0.5) / len(scores)
    return logit(ordered, MARGIN), np.concatenate([[1.0], shares, [0.0]])
