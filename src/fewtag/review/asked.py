"""Telling the answers that fewtag asked for from those that a person volunteered.

The tagger takes asked answers for a fair sample of pictures with such scores. That holds for
questions and audits, and for a ranked list that is answered card after card. It does not hold for
a person who scans the list and picks out the yeses.
"""

from collections.abc import Sequence
from itertools import groupby

from fewtag.formats.answers.edits import AskedEdit
from fewtag.formats.answers.store import AnswerStore
from fewtag.review.actions import Card, firm_answer

# So many answered cards in a row show that the person is working down the list from there.
_SHORTEST_RUN = 5


def note_asked(
    store: AnswerStore, answered: Sequence[Card], offered: Sequence[Card], is_ranked_list: bool
) -> list[AskedEdit]:
    """Return the edits that note which answers were asked. `store` already has the answers.

    answered: the cards of this reply. offered: the page's cards that fewtag chose, in order.
    """
    if is_ranked_list:
        # Closing a gap can complete a run of earlier answers, so all the page's cards count.
        cards = _answered_in_order(store, offered)
    else:
        cards = [card for card in offered if card in answered]

    edits = []
    for picture, label in cards:
        if store.answer(label, picture).is_firm and not store.get(AskedEdit(label, picture)).asked:
            edits.append(AskedEdit(label, picture, asked=True))
    return edits


def _answered_in_order(store: AnswerStore, offered: Sequence[Card]) -> list[Card]:
    """Return the cards in unbroken runs of replies that start at the top, or are long."""

    def has_reply(card: Card) -> bool:
        picture, label = card
        return firm_answer(store, card) is not None or store.answer(label, picture).skipped

    cards = []
    for is_replied, neighbours in groupby(offered, has_reply):
        run = list(neighbours)
        if is_replied and (run[0] == offered[0] or len(run) >= _SHORTEST_RUN):
            cards += run
    return cards
