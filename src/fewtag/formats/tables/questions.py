"""Naming the answers to questions, so that an answer never loses its question."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from fewtag.formats.reading import Reading
from fewtag.formats.tables.grid import number_of
from fewtag.formats.tables.headings import role_of, says_labels, squeezed
from fewtag.formats.tables.marks import are_answers, mark_of
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer, ImageAnswers, Row


def with_question(question: str, answer: str) -> str:
    return f"{question}: {answer}"


def need_naming(answers: Mapping[str, Iterable[str]], groups: Collection[str] = ()) -> set[str]:
    """The questions whose answers are unclear alone: mere numbers or marks, or another's as well.

    `tag1` and `tag2` are one question, unless they are `groups`, which never share a label.
    """
    asked = {
        question: {label_key(name) for name in names}
        for question, names in answers.items()
        if question in groups or not says_labels(question)
    }
    stems = {one: one if one in groups else re.sub(r"\d", "", squeezed(one)) for one in asked}
    uses = Counter(key for _, key in {(stems[one], key) for one in asked for key in asked[one]})

    def is_unclear(question: str, keys: set[str]) -> bool:
        has_rivals = question in groups or len(answers) > 1
        words = {mark_of(key) for key in keys if number_of(key) is None}
        is_shared = any(uses[key] > 1 for key in keys)
        return is_shared or {"yes", "no"} <= words or (has_rivals and None not in words)

    return {question for question, keys in asked.items() if is_unclear(question, keys)}


class Form:
    """The questions of an annotation tool, judged by all the answers that each got."""

    def __init__(self, replies: Iterable[tuple[str, str]], reading: Reading) -> None:
        """`replies` are pairs of a question and one answer to it."""
        answers: dict[str, list[str]] = {}
        for question, answer in dict.fromkeys(replies):
            answers.setdefault(question, []).append(answer)
        self._reading = reading
        self.yes_or_no = [
            question
            for question, names in answers.items()
            if are_answers(names, reading) and role_of(question) != "labels"
        ]
        self._named = need_naming(answers)

    def label(self, question: str, answer: str) -> str:
        if question in self.yes_or_no:
            return question
        return with_question(question, answer) if question in self._named else answer

    def entry(self, row: Row, replies: Sequence[tuple[str, str]]) -> ImageAnswers:
        """A question of yes or no is the label, and unknown where it was left open."""
        said: dict[Answer, list[str]] = {answer: [] for answer in Answer}
        for question, answer in replies:
            mark = mark_of(answer, self._reading) if question in self.yes_or_no else "yes"
            meant = {"yes": Answer.YES, "no": Answer.NO, "minus one": Answer.NO}
            said[meant.get(str(mark), Answer.UNKNOWN)].append(self.label(question, answer))
        # A question may be answered for each of several things in a picture. One yes is enough.
        no = [name for name in said[Answer.NO] if name not in said[Answer.YES]]
        return ImageAnswers(row, said[Answer.YES], no, self.yes_or_no, Answer.NO)
