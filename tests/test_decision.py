"""From scores to tags: answers, groups, cuts, doubts, and what fitting hands to a method."""

from pathlib import Path

import numpy as np
import pytest

from fewtag import FewtagError, Tagger
from fewtag.core.method import Prediction
from fewtag.core.task import Group, Mark
from fewtag.labels.groups import resolve_groups
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable, Row
from fewtag.regions.method import Regions
from fewtag.tagging import decision
from fewtag.tagging.rules import Rules

NAMES = Vocabulary("abc")


def decide(scores, answers=None, groups=None, at_most_one=None, cuts=None):
    scores = np.atleast_2d(np.array(scores, float))
    answers = np.atleast_2d(np.zeros(scores.shape) if answers is None else answers)
    rules = Rules(NAMES, resolve_groups(groups or {}, NAMES, at_most_one)).with_cuts(cuts or {})
    return decision.decide(Prediction(scores), rules, np.full(3, 0.5), answers)


@pytest.mark.parametrize("answer", Answer)
def test_only_a_firm_answer_overrides_a_score(answer):
    verdicts = decide([0.9, 0.1, 0.6], [answer, answer, Answer.UNKNOWN], cuts={"a": 0})
    expected = {Answer.NO: [False, False], Answer.YES: [True, True]}.get(answer, [True, False])
    assert verdicts.tags[0].tolist() == [*expected, True]
    assert verdicts.answered[0].tolist() == [answer >= Answer.NO] * 2 + [False]
    assert verdicts.doubts[0].tolist() == [False, False, True]


def test_a_wallet_need_not_be_a_handbag():
    scores = [[0.05, 0.01, 0.9], [0.99, 0.7, 0.9]]
    forced, free = decide(scores, groups={"g": "a,b"}), decide(scores, at_most_one={"g": "a,b"})
    assert forced.tags.tolist() == [[True, False, True]] * 2
    assert free.tags.tolist() == [[False, False, True], [True, False, True]]
    assert free.scores[0, :2].sum() == pytest.approx(0.06)


def test_groups_hold_for_any_scores_and_answers():
    random = np.random.default_rng(0)
    scores = random.choice([0, 1e-20, 0.2, 0.5, 0.9, 1], (2000, 3))
    answers = random.choice(4, (2000, 3), p=[0.4, 0.1, 0.1, 0.4])
    chosen = random.random(2000) < 0.2
    answers[chosen] = [Answer.NO, Answer.YES, Answer.NO]
    for kind in ("groups", "at_most_one"):
        verdicts = decide(scores, answers, **{kind: {"g": "a,b,c"}})
        assert (verdicts.tags.sum(1) <= 1).all()
        assert (verdicts.scores.sum(1) <= 1 + 1e-9).all()
        assert verdicts.tags[chosen, 1].all()
        assert not verdicts.tags[answers == Answer.NO].any()
        assert not verdicts.doubts[verdicts.answered].any()
    possible = (answers != Answer.NO).any(1)
    assert (decide(scores, answers, {"g": "a,b,c"}).tags.any(1) == possible).all()


def test_a_label_withheld_by_a_strict_cut_is_in_doubt():
    verdicts = decide([0.9, 0.3, 0.01], groups={"g": "a,b"}, cuts={"a": 0.99})
    assert (verdicts.tags.any(), verdicts.doubts[0].tolist()) == (False, [True, False, False])


def test_boxes_groups_and_detail_reach_the_method_and_boxes_come_back(shop, tiny, monkeypatch):
    tasks, fit = [], Regions.fit
    monkeypatch.setattr(Regions, "fit", lambda *given: (tasks.append(given[1]), fit(*given))[1])
    box, paths = (0.1, 0.2, 0.5, 0.6), sorted(shop.truth)[1:4]
    rows = [Row(path, "here", path.name) for path in paths]
    rows[1] = Row(paths[1], "here", "", boxes=(("green", box),))
    table = LabelTable.from_lists(zip(rows, [["red"], ["green"], ["blue"]], strict=True))
    options = {"at_most_one": {"cool": ["green", "blue"]}, "detail": 1, "encoder": tiny}
    tagger = Tagger.fit(table, shop.photos, **options)
    (task,) = tasks
    assert (task.marks, task.groups, task.detail) == ([Mark(1, 1, box)], [Group((1, 2), False)], 1)
    results = list(tagger.tag(shop.photos))
    assert all(list(one.boxes) == one.labels for one in results)
    boxes = np.array([box for one in results for box in one.boxes.values()])
    assert ((boxes[:, :2] >= 0) & (boxes[:, :2] < boxes[:, 2:]) & (boxes[:, 2:] <= 1)).all()


def test_a_score_is_never_nan(shop, tiny, monkeypatch):
    tagger = Tagger.fit(shop.examples, encoder=tiny)
    model = type(tagger.contents.scorers.parts[0].model)
    monkeypatch.setattr(model, "predict", lambda *_: Prediction(np.full((1, 3), np.nan)))
    with pytest.raises(FewtagError, match="no numbers"):
        list(tagger.tag(Path(shop.photos, "001.png")))
