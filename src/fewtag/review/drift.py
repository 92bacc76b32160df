"""Whether more answers still change a label's tags."""

from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Mask
from fewtag.formats.answers.edits import Cut
from fewtag.labels.table import Answer
from fewtag.review.ranking import Ranking

ANSWERS_COMPARED = 10
_SETTLED_SHARE = 0.05


@dataclass(frozen=True)
class Drift:
    """The last `answers` have `changed` so many unanswered pictures. Or more are `lacking`."""

    lacking: int = ANSWERS_COMPARED
    answers: int = 0
    changed: int = 0
    settled: bool = False


class DriftWatch:
    """Keeps each label's tags as they were some answers ago."""

    def __init__(self) -> None:
        self._past: dict[object, dict[int, Mask]] = {}

    def observe(self, ranking: Ranking) -> dict[int, Drift]:
        """By label. The ranking must be whole."""
        store, verdicts, inside = ranking.store, ranking.verdicts, ranking.gallery.in_folder
        if verdicts is None:
            return {}
        rows, drifts = slice(ranking.rows.searchsorted(inside)), {}
        past: dict[object, dict[int, Mask]] = {}
        for label, column in ranking.columns.items():
            tags, free = verdicts.tags[rows, column].copy(), ~verdicts.answered[rows, column]
            now = sum(said.value >= Answer.NO for said in store.said(label).values())
            # Tags that were decided under other terms cannot be compared.
            terms = (
                label,
                store.written[label],
                store.get(Cut(label)),
                *store.groupings,
                len(tags),
            )
            known = {at: old for at, old in self._past.get(terms, {}).items() if at < now}
            then = max((at for at in known if at <= now - ANSWERS_COMPARED), default=None)
            past[terms] = {at: old for at, old in known.items() if at >= (then or 0)} | {now: tags}
            if then is None:
                drifts[label] = Drift(min(past[terms]) + ANSWERS_COMPARED - now)
            else:
                changed = int(np.count_nonzero((known[then] != tags) & free))
                is_settled = changed <= _SETTLED_SHARE * np.count_nonzero(tags)
                drifts[label] = Drift(0, now - then, changed, bool(is_settled))
        self._past = past
        return drifts
