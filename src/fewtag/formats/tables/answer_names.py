"""Naming the answers in a form or a sheet, so that an answer never loses its question."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from fewtag.formats.reading import Reading
from fewtag.formats.tables.cells import number_of
from fewtag.formats.tables.headings import role_of, says_labels, squeezed
from fewtag.formats.tables.marks import are_answers, mark_of
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer, ImageAnswers, Row


def with_question(question: str, answer: str) -> str:
    """Return the label for an answer that is unclear alone: `front: dent`."""
    return f"{question}: {answer}"


def unclear_questions(
    answers: Mapping[str, Iterable[str]], groups: Collection[str] = ()
) -> set[str]:
    """Return the questions whose answers are unclear alone: numbers, marks, or another's as well.

    `tag1` and `tag2` are one question, unless they are `groups`, which never share a label.
    """
    answer_keys = {}
    topics_of_answer: dict[str, set[str]] = {}
    for question, names in answers.items():
        if says_labels(question) and question not in groups:
            continue
        answer_keys[question] = set(map(label_key, names))
        topic = question if question in groups else re.sub(r"\d", "", squeezed(question))
        for key in answer_keys[question]:
            topics_of_answer.setdefault(key, set()).add(topic)

    unclear = set()
    for question, keys in answer_keys.items():
        is_shared = any(len(topics_of_answer[key]) > 1 for key in keys)
        meanings = {mark_of(key) for key in keys if number_of(key) is None}
        has_yes_and_no = "yes" in meanings and "no" in meanings
        has_names = None in meanings
        has_rivals = question in groups or len(answers) > 1
        if is_shared or has_yes_and_no or (has_rivals and not has_names):
            unclear.add(question)
    return unclear


class Questionnaire:
    """The questions of an annotation tool, judged by all the answers that each got."""

    def __init__(self, replies: Iterable[tuple[str, str]], reading: Reading) -> None:
        """`replies` are pairs of a question and one answer to it."""
        self._reading = reading
        self._answers: dict[str, list[str]] = {}
        for question, answer in dict.fromkeys(replies):
            self._answers.setdefault(question, []).append(answer)
        self._yes_no_questions = []
        for question, answers in self._answers.items():
            if are_answers(answers, reading) and role_of(question) != "labels":
                self._yes_no_questions.append(question)
        self._unclear_questions = unclear_questions(self._answers)

    def label(self, question: str, answer: str) -> str:
        """Return the label that a reply is about. A question of yes or no is the label itself."""
        if question in self._yes_no_questions:
            return question
        if question in self._unclear_questions:
            return with_question(question, answer)
        return answer

    def group_fields(self) -> dict[str, list[str]]:
        """Return the labels of each question that the user asks for as a group."""
        fields = {}
        for question, answers in self._answers.items():
            group = self._reading.group_called(question)
            if group in (*self._reading.groups, *self._reading.known_groups):
                fields[group] = [self.label(question, answer) for answer in answers]
        return fields

    def image_answers(self, row: Row, replies: Sequence[tuple[str, str]]) -> ImageAnswers:
        """Return what the replies say of an image. A yes or no that was left open is unknown."""
        yes = []
        no = []
        for question, answer in replies:
            meaning = mark_of(answer, self._reading)
            if question not in self._yes_no_questions or meaning == "yes":
                yes.append(self.label(question, answer))
            elif meaning in ("no", "minus one"):
                no.append(question)
        # A question may be answered for each of several things in a picture. One yes is enough.
        no = [label for label in no if label not in yes]
        return ImageAnswers(row, yes, no, unknown=self._yes_no_questions, others=Answer.NO)
