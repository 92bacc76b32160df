"""An audit's intervals hold the true precision and recall, however much was confirmed before."""
# ruff: noqa: F811 (the fixtures are imported)

import numpy as np
import pytest
from pictures import contents
from serving import _painted, folder, opened, written_by  # noqa: F401

from fewtag.formats.registry import read_labels
from fewtag.review.audit import draw_audit, estimate, open_questions
from fewtag.review.snapshot import Snapshot

# The chance that a picture shows the label, by its rank. The first 60 of 600 are tagged.
RATES = {
    "typical": ([0, 60, 200, 600], [0.95, 0.5, 0.05, 0.01]),
    "nearly perfect": ([0, 55, 65, 600], [1, 0.97, 0.01, 0]),
    "poor": ([0, 600], [0.5, 0.1]),
}


def holds(audit, showing, tagged, random):
    """Whether each interval holds the truth, after 30 true answers."""
    answers = {picture: picture in showing for picture in open_questions(audit, {}, ())[:30]}
    figures = estimate(audit, answers, (), random)
    hits = len(tagged & showing)
    pairs = ((figures.precision, hits / len(tagged)), (figures.recall, hits / len(showing)))
    return [interval.low <= truth <= interval.high for interval, truth in pairs]


@pytest.mark.parametrize("rates", RATES)
@pytest.mark.parametrize("answered", [0, 10, 30])
def test_simulated_audits_hold_the_truth_nine_times_in_ten(rates, answered):
    random = np.random.default_rng(0)
    pictures = np.arange(600).astype(str)
    outcomes = []
    for _ in range(150):
        showing = set(pictures[random.random(600) < np.interp(np.arange(600), *RATES[rates])])
        confirmed = showing & set(pictures[:answered])
        tagged = list(pictures[answered:60])
        audit = draw_audit(1, 0.5, len(confirmed), tagged, list(pictures[60:]), random)
        outcomes.append(holds(audit, showing, confirmed | set(tagged), random))
    assert (np.mean(outcomes, 0) >= 0.9).all()


def test_audits_of_a_review_hold_the_figures_of_its_export(folder):
    random = np.random.default_rng(0)
    # One picture in six is an exception, which no tagger can learn.
    showing = set()
    for name, colours in folder.truth.items():
        if ("red" in colours) != (random.random() < 1 / 6):
            showing.add(folder.digests[name])
    with opened(folder.review()) as tab:
        tab.teach("K1", ["001.png"])
        showing.add(folder.digests["001.png"])
        for more_answers in (0, 10, 20):
            for card in tab.cards(1)[:more_answers]:
                tab.say("yes" if card["picture"] in showing else "no", 1, card["name"])
            exported = contents(read_labels(written_by(tab("export", name="csv"))))
            tagged = {folder.digests[name] for name, labels in exported.items() if labels}
            progress = Snapshot(tab.session).labels[1]
            audits = [progress.new_audit(random) for _ in range(50)]
            outcomes = [holds(audit, showing, tagged, random) for audit in audits]
            assert (np.mean(outcomes, 0) >= 0.9).all()


def test_answers_picked_by_eye_are_no_sample():
    random = np.random.default_rng(0)
    audit = draw_audit(1, 0.5, 3, list("abcdef"), list("ghijkl"), random)
    all_but_the_first = dict.fromkeys(audit.drawn[0][1:], True)
    assert estimate(audit, all_but_the_first, (), random).precision is None
    assert estimate(audit, all_but_the_first, audit.drawn[0][:1], random).precision.value == 1
