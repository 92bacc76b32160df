"""Comparing results with the truth, label by label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from fewtag._common.errors import FewtagError, listing
from fewtag.evaluation.matching import Answers, match
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.registry import read_labels, read_results
from fewtag.labels.names import Vocabulary
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable


class Case(NamedTuple):
    """One image under one label, or under a group with the label that it got."""

    result: Result
    present: bool
    tagged: bool
    score: float | None
    doubted: bool = False


@dataclass(frozen=True)
class LabelFigures:
    """Shares from 0 to 1. `average_precision` is None without scores or without positives.

    `chance` is the share of positives, which a random order would have as its average precision.
    """

    label: str
    positives: int
    tagged: int
    precision: float
    recall: float
    f1: float
    average_precision: float | None
    chance: float
    cases: list[Case] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class GroupFigures:
    """`accuracy`: the share of images that got the right label, or rightly none.

    `chance`: the accuracy of always giving the commonest answer.
    `cases`: each image with the group's best label, whether or not that was given.
    """

    group: str
    labels: list[str]
    accuracy: float
    chance: float
    cases: list[Case] = field(repr=False)


@dataclass(frozen=True)
class Evaluation:
    """The figures, the number of images compared, and what was left out.

    `given` counts pairs of image and label that a person had answered. The others count images.
    """

    labels: list[LabelFigures]
    groups: list[GroupFigures]
    compared: int
    given: int
    errors: int
    without_truth: int

    def mean(self, figure: str) -> float | None:
        """The mean over the labels that have positives."""
        values = [getattr(label, figure) for label in self.labels if label.positives]
        return None if not values or None in values else float(np.mean(values))


def evaluate(
    results_file: Path,
    truth_file: Path,
    reading: Reading = AUTOMATIC,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> Evaluation:
    """Given answers and unreadable images are left out, as is all that the truth does not know.

    `groups` adds to those that the results name. A column of the truth can list a group's labels.
    """
    read = read_results(results_file)
    members = {name: list(labels) for name, labels in (groups or {}).items()}
    for name, chosen in {one: None for _, result in read for one in result.groups.items()}:
        members.setdefault(name, []).extend([chosen] if chosen else [])
    truth = read_labels(truth_file, replace(reading, known_groups=tuple(members)))
    names = Vocabulary(name for _, one in read for name in (*one.scores, *one.labels))
    if not any(result.scores for _, result in read):
        names = Vocabulary([*names.names, *truth.labels])
    readable = [(row, _with_answered(one, names)) for row, one in read if one.source != "error"]
    matches = match([row for row, _ in readable], truth)
    known = [(readable[at][1], answers) for at, answers in matches.items()]
    if not (compared := [pair for pair in known if len(pair[0].answered) < len(names.names)]):
        raise FewtagError(
            f"No predicted image of {results_file} is listed in {truth_file}. "
            "Give the truth for images that were not examples."
        )
    if all(truth.vocabulary.find(name) is None for name in names.names):
        raise FewtagError(
            f"{truth_file} has none of the labels {listing(names.names)}. Use the same names."
        )
    cases = _cases(compared, names, truth)
    grouped = []
    for name, labels in members.items():
        columns = dict.fromkeys(map(names.find, [*labels, *truth.fields.get(name, [])]))
        own = {names.names[at]: cases[at] for at in columns if at is not None}
        grouped += _group_figures(name, own)
    return Evaluation(
        [_figures(*pair) for pair in zip(names.names, cases, strict=True)],
        grouped,
        compared=len(compared),
        given=sum(len(result.answered) for result, _ in known),
        errors=len(read) - len(readable),
        without_truth=len(readable) - len(known),
    )


def _with_answered(result: Result, names: Vocabulary) -> Result:
    """A given row that does not say which labels were answered, is so for all."""
    wholly = result.source == "given" and not result.answered
    return replace(result, answered=names.names) if wholly else result


def _cases(
    matched: list[tuple[Result, Answers]], names: Vocabulary, truth: LabelTable
) -> list[list[Case]]:
    """For each of `names`."""
    cases: list[list[Case]] = [[] for _ in names.names]
    columns, place = [truth.vocabulary.find(name) for name in names.names], cache(names.find)
    for result, answers in matched:
        tags, doubts, answered = (
            set(map(place, labels)) for labels in (result.labels, result.doubts, result.answered)
        )
        scores, said = (
            {place(name): result.scores[name] for name in result.scores},
            answers.tolist(),
        )
        for at, column in enumerate(columns):
            answer = Answer.NO if column is None else said[column]
            if answer != Answer.UNKNOWN and at not in answered:
                present = answer == Answer.YES
                cases[at].append(Case(result, present, at in tags, scores.get(at), at in doubts))
    return cases


def _figures(label: str, cases: list[Case]) -> LabelFigures:
    present, tagged = [one.present for one in cases], [one.tagged for one in cases]
    positives, given = sum(present), sum(tagged)
    right, scores = sum(one.present and one.tagged for one in cases), [one.score for one in cases]
    ranked = positives and np.isfinite(np.array(scores, float)).all()
    return LabelFigures(
        label,
        positives,
        given,
        precision=right / max(given, 1),
        recall=right / max(positives, 1),
        f1=2 * right / max(given + positives, 1),
        average_precision=float(average_precision_score(present, scores)) if ranked else None,
        chance=positives / max(len(cases), 1),
        cases=cases,
    )


def _group_figures(group: str, cases: dict[str, list[Case]]) -> list[GroupFigures]:
    """Over the images whose truth is known: a yes, or a no for all. There may be no such image."""
    by_image: dict[int, dict[str, Case]] = {}
    for label, own in cases.items():
        for case in own:
            by_image.setdefault(id(case.result), {})[label] = case
    best, right, truths = [], 0, Counter[str]()
    for known in by_image.values():
        shown = [label for label in known if known[label].present]
        result = next(iter(known.values())).result
        if shown or len(known) == len(cases):
            truths[shown[0] if shown else ""] += 1
            tags = [label for label in result.labels if label in cases]
            right += bool(set(tags) & set(shown)) or not (tags or shown)
            label = max(cases, key=lambda one: result.scores.get(one, one in tags))
            best.append(Case(result, label in shown, bool(tags), result.scores.get(label)))
    if not best:
        return []
    chance = max(truths.values()) / len(best)
    return [GroupFigures(group, list(cases), right / len(best), chance, best)]
