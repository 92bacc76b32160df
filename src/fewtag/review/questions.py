"""The questions that `fewtag ask` would put, for the answers of a review."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from fewtag._common.arrays import Mask
from fewtag.core.questions import take_turns
from fewtag.labels.table import Answer
from fewtag.review.actions import Card, firm_answer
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
    askable = {label: _askable(ranking, label, passed) for label in labels}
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

    keys = _sample_keys(ranking)
    cards = [(keys[position], label) for position, label in questions]
    return cards, sum(int(mask.sum()) for mask in askable.values()) - len(cards)


def _askable(ranking: Ranking, label: int, passed: Collection[Card]) -> Mask:
    """Return which pictures of the sample (pictures,) have no answer or skip for the label."""
    store = ranking.store
    closed = {picture for picture, passed_label in passed if passed_label == label}
    for picture in [*store.answered_pictures, *store.answers(label)]:
        if firm_answer(store, (picture, label)) is not None or store.answer(label, picture).skipped:
            closed.add(picture)
    askable = np.array([key not in closed for key in _sample_keys(ranking)], bool)
    if ranking.contents and label in ranking.columns:
        # The tagger's rules imply more, such as a no for a picture that is listed as sound.
        digests = [ranking.gallery.file_digests[row] for row in ranking.sample.rows.tolist()]
        askable &= ranking.contents.answers_of(digests)[:, ranking.columns[label]] < Answer.NO
    return askable


def _sample_keys(ranking: Ranking) -> Sequence[str]:
    return [ranking.gallery.keys[row] for row in ranking.sample.rows.tolist()]
