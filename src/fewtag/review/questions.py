"""The questions that `fewtag ask` would put, for the answers of a review."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from fewtag._common.arrays import Mask
from fewtag.core.questions import take_turns
from fewtag.review.actions import Card
from fewtag.review.progress import LabelProgress
from fewtag.review.ranking import Ranking
from fewtag.tagging.asking import choose_questions, spread_out


# The page asks for the same list several times before there is a new ranking.
@lru_cache(maxsize=2)
def best_questions(
    ranking: Ranking, labels: tuple[int, ...], passed: frozenset[Card], count: int
) -> tuple[list[Card], int]:
    """Return up to `count` questions for these labels, and how many more could be asked.

    passed: the cards not to ask again. A label with nothing to learn from yet gets its share too.
    """
    askable = _askable(ranking, labels, passed)
    learned = [label for label in labels if label in ranking.columns]
    unlearned = [label for label in labels if label not in ranking.columns]
    pictures = ranking.sample.pictures

    # Each is a picture's position in the sample, and a label.
    questions = []
    if learned and ranking.contents:
        unanswered = np.zeros((len(pictures), len(ranking.columns)), bool)
        for label in learned:
            unanswered[:, ranking.columns[label]] = askable[label]
        share = count * len(learned) // len(labels)
        label_of = list(ranking.columns)
        scorers = ranking.contents.scorers
        for position, column in choose_questions(scorers, pictures, unanswered, share):
            questions.append((position, label_of[column]))
    queues = [spread_out(pictures, askable[label]) for label in unlearned]
    for position, queue in take_turns(queues, count - len(questions)):
        questions.append((position, unlearned[queue]))

    keys = [ranking.gallery.keys[row] for row in ranking.sample.rows.tolist()]
    cards = [(keys[position], label) for position, label in questions]
    return cards, sum(int(mask.sum()) for mask in askable.values()) - len(cards)


def _askable(ranking: Ranking, labels: Sequence[int], passed: Iterable[Card]) -> dict[int, Mask]:
    """Return for each label which pictures of the sample (pictures,) may be asked about."""
    rows = ranking.sample.rows
    askable = {}
    for label in labels:
        progress = LabelProgress(label, ranking.store, ranking.gallery, ranking)
        askable[label] = progress.is_open & ~progress.skipped
        if ranking.verdicts and label in ranking.columns:
            # The tagger's rules imply more, such as a no for a picture that is listed as sound.
            askable[label][ranking.rows] &= ~ranking.verdicts.answered[:, ranking.columns[label]]
    for picture, label in passed:
        if label in askable and picture in ranking.gallery.rows:
            askable[label][ranking.gallery.rows[picture]] = False
    return {label: mask[rows] for label, mask in askable.items()}
