"""Choosing the questions whose answers teach a tagger most."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Mask, unit
from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress
from fewtag.core.questions import take_turns
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.digests import hashed
from fewtag.encoders.views import Pictures
from fewtag.images.collection import ImageCollection
from fewtag.images.pictures import Picture, name_of
from fewtag.labels.results import Box, Question
from fewtag.labels.table import Answer
from fewtag.tagging.background import FolderSample, sample_folder
from fewtag.tagging.contents import Contents, SuspectAnswer
from fewtag.tagging.decision import rounded_box
from fewtag.tagging.fitting import Fitter, unlearnable
from fewtag.tagging.learning import ModelOpener, encode_examples, read_and_merge
from fewtag.tagging.replies import InMemoryQuestion
from fewtag.tagging.request import Request
from fewtag.tagging.scorers import ModelPart, Scorers

_NO_ESTIMATE = 0.5


def ask_tagger(contents: Contents, sample: FolderSample, count: int) -> list[Question]:
    """Return up to `count` questions about the sample that have no firm answer yet."""
    unanswered = contents.answers_of(sample.digests) < Answer.NO
    pairs = choose_questions(contents.scorers, sample.pictures, unanswered, count)
    if not pairs:
        return []
    rows = np.unique([row for row, _ in pairs])
    verdicts = contents.decide(contents.scorers.predict(sample.pictures[rows]))
    questions = []
    for row, column in pairs:
        cell = (rows.searchsorted(row), column)
        box = None if verdicts.boxes is None else rounded_box(*verdicts.boxes[cell].tolist())
        label = contents.scorers.labels[column]
        questions.append(_question(sample, row, label, float(verdicts.scores[cell]), box))
    return questions


def fit_and_ask(
    request: Request, open_model: ModelOpener, earlier: Contents | None, count: int
) -> list[Question]:
    """Return up to `count` questions about the request's images, for what it would teach.

    A label with nothing to learn from yet gets its share too, spread over the folder.
    """
    assert request.images is not None
    merged = read_and_merge(request, earlier)
    model, encoder = open_model()
    sample = sample_folder(request.images, encoder, request.progress)
    labels = merged.table.labels
    unlearned = unlearnable(merged.table, merged.rules, model, encoder)

    questions = []
    if len(unlearned) < len(labels):
        teachable = merged.without_labels(unlearned)
        examples = encode_examples(teachable, earlier, encoder, request.progress)
        fitter = Fitter(model, encoder, sample.pictures, request.progress)
        contents = fitter.fit(examples, teachable.rules, earlier)
        share = count * (len(labels) - len(unlearned)) // len(labels)
        questions = ask_tagger(contents, sample, share)

    answers = merged.rules.with_implied_answers(merged.table).answers
    queues = []
    for label in unlearned:
        firm_rows = np.flatnonzero(answers[:, labels.index(label)] >= Answer.NO)
        answered = {merged.digests[row] for row in firm_rows}
        unanswered = np.array([digest not in answered for digest in sample.digests], bool)
        queues.append(spread_out(sample.pictures, unanswered))
    for row, number in take_turns(queues, count - len(questions)):
        questions.append(_question(sample, row, unlearned[number], _NO_ESTIMATE))
    return questions


def choose_questions(
    scorers: Scorers, pictures: Pictures, unanswered: Mask, count: int
) -> list[tuple[int, int]]:
    """Return up to `count` pairs of a picture's row and a label's column.

    unanswered: (pictures, labels), the questions that may be asked.
    Each of the tagger's models asks its labels' share, and more where another runs out.
    """
    unanswered = unanswered.copy()
    pairs: list[tuple[int, int]] = []
    while len(pairs) < count and unanswered.any():
        asked_before = len(pairs)
        per_label = (count - asked_before) / unanswered.any(0).sum()
        for part in scorers.parts:
            columns = [scorers.labels.index(label) for label in part.columns]
            open_labels = unanswered[:, columns].any(0).sum()
            quota = min(math.ceil(per_label * open_labels), count - len(pairs))
            if quota:
                for row, column in _ask_part(part, columns, pictures, unanswered, quota):
                    unanswered[row, column] = False
                    pairs.append((row, column))
        if len(pairs) == asked_before:
            break
    return pairs


def spread_out(pictures: Pictures, unanswered: Mask) -> Iterator[int]:
    """Yield the `unanswered` (pictures,) rows, so that each kind of picture comes up early.

    Each is the picture that best stands for those that nothing before it resembles (greedy
    facility location). That finds a first yes sooner than chance where nothing is known.
    """
    vectors = pictures.features().whole
    vectors = unit(vectors - vectors.sum(0) / max(len(vectors), 1))
    similarities = (vectors @ vectors.T).clip(0)
    covered = similarities[~unanswered].max(0, initial=0)
    unanswered = unanswered.copy()
    while unanswered.any():
        gains = (similarities - covered).clip(0).sum(1)
        row = int(np.where(unanswered, gains, -1).argmax())
        yield row
        unanswered[row] = False
        covered = np.maximum(covered, similarities[row])


def locate_suspects(
    suspects: Sequence[SuspectAnswer],
    images: ImageCollection,
    encoder: CachedEncoder,
    progress: Progress,
) -> list[SuspectAnswer]:
    """Return the suspects, with the files of a saved tagger's examples found among `images`."""
    wanted = {suspect.digest for suspect in suspects if not suspect.is_located}
    paths: dict[str, Path] = {}
    if wanted:
        for source, digest in hashed(images, encoder.cache, progress):
            if isinstance(digest, str) and digest in wanted:
                paths.setdefault(digest, name_of(source))
    return [
        replace(suspect, image=paths.get(suspect.digest, suspect.image)) for suspect in suspects
    ]


def check_count(count: int) -> None:
    """Refuse a number of questions that is none."""
    if count < 1:
        raise FewtagError(f"The count of questions is {count}. Ask for at least one.")


def _ask_part(
    part: ModelPart, columns: list[int], pictures: Pictures, unanswered: Mask, count: int
) -> list[tuple[int, int]]:
    """Return one model's questions. `columns` are its labels' columns in the tagger."""
    model_columns = list(part.columns.values())
    askable = np.zeros((len(pictures), len(part.model.cuts)), bool)
    askable[:, model_columns] = unanswered[:, columns]
    tagger_column = dict(zip(model_columns, columns, strict=True))
    pairs = part.model.ask(pictures, askable, count)
    return [(row, tagger_column[column]) for row, column in pairs]


def _question(
    sample: FolderSample, row: int, label: str, score: float, box: Box | None = None
) -> Question:
    source = sample.sources[row]
    if isinstance(source, Picture):
        return InMemoryQuestion(source.name, label, score, box, picture=source)
    return Question(source, label, score, box)
