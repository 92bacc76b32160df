"""Preparing a task for the default method: what its answers imply, and which of them count."""

from dataclasses import replace

import numpy as np

from fewtag._common.arrays import Floats, Mask, unit
from fewtag._common.storage import checksum
from fewtag.core.task import Mark, Task
from fewtag.encoders.views import Pictures
from fewtag.labels.table import Answer

# Near copies are this close, as a share of the mean distance between two usual pictures.
_NEAR_COPY_DISTANCE = 0.06
_MOST_COMPARED = 2_000


def likeness(wholes: Floats) -> float:
    """Return the mean cosine between two of the pictures `wholes` (pictures, dim)."""
    mean = unit(wholes).mean(0)
    return float(mean @ mean)


def near_copies(pictures: Floats, others: Floats, usual_likeness: float) -> Mask:
    """Return (pictures, others) for whole vectors, given the `likeness` of the folder."""
    distances = 1 - unit(pictures) @ unit(others).T
    return distances <= _NEAR_COPY_DISTANCE * (1 - usual_likeness) + 1e-6


def without_repeats(task: Task, folder: Pictures) -> Task:
    """Return the task in which near copies, such as a burst of frames, count once.

    Of the near copies that have the same answer for a label, the first keeps it.
    """
    order = task.content_order[:_MOST_COMPARED]
    wholes = task.examples.features().whole[order]
    if not len(wholes):
        return task
    usual_likeness = likeness(folder.features().whole if len(folder) else wholes)
    later, earlier = np.nonzero(np.tril(near_copies(wholes, wholes, usual_likeness), -1))
    is_marked = np.zeros(task.answers.shape, bool)
    for mark in task.marks:
        is_marked[mark.example, mark.label] = True

    answers = task.answers.copy()
    for copy, original in zip(order[later], order[earlier], strict=True):
        repeats = (answers[copy] == answers[original]) & ~is_marked[copy]
        answers[copy, repeats] = Answer.UNKNOWN
    return replace(task, answers=answers)


def with_parents(task: Task) -> Task:
    """Return the task in which a yes for a label is one for its parents, unless they have a no."""
    if task.names is None:
        return task
    parents = list(task.names.parents)
    for child, parent in task.names.likely_parents:
        if not _is_refuted(task, child, parent):
            parents.append((child, parent))
    if not parents:
        return task

    answers = task.answers.copy()
    asked = task.asked_answers.copy()
    for child, parent in parents:
        implied = task.present[:, child] & (answers[:, parent] < Answer.NO)
        answers[implied, parent] = Answer.YES
        asked[implied, parent] = task.asked_answers[implied, child]
    names = replace(task.names, parents=parents, likely_parents=())
    return replace(task, answers=answers, asked=asked, names=names)


def _is_refuted(task: Task, child: int, parent: int) -> bool:
    """Return whether the person keeps the two labels apart, by a group or in most examples."""
    if any(child in group.columns and parent in group.columns for group in task.groups):
        return True
    shows_child = task.present[:, child]
    together = np.count_nonzero(task.present[shows_child, parent])
    apart = np.count_nonzero(task.absent[shows_child, parent])
    return bool(apart > together)


def with_parts(task: Task) -> Task:
    """Return the task with one more label, which has no answers, for each part of a name."""
    if task.names is None or task.names.parts is None:
        return task
    parts = task.names.parts
    names = replace(
        task.names,
        vectors=np.concatenate([task.names.vectors, parts.vectors]),
        prior=np.concatenate([task.names.prior, parts.prior]),
        parts=None,
    )
    added_columns = [(0, 0), (0, len(parts.prior))]
    answers = np.pad(task.answers, added_columns)
    asked = np.pad(task.asked_answers, added_columns)
    return replace(task, answers=answers, asked=asked, names=names)


def only_volunteered(task: Task) -> Task:
    """Return the task without its asked answers, and without the examples that have no other."""
    if not task.asked_answers.any():
        return task
    rows = np.flatnonzero(task.volunteered.any(1))
    answers = np.where(task.volunteered, task.answers, Answer.UNKNOWN).astype(np.uint8)
    marks = []
    for example, label, box in task.marks:
        if task.volunteered[example, label]:
            marks.append(Mark(int(rows.searchsorted(example)), label, box))
    examples = task.examples[rows]
    return replace(task, examples=examples, answers=answers[rows], marks=marks, asked=None)


def for_probes(task: Task, is_named: Mask) -> Task:
    """Return the task without the asked answers of the labels that have a name (labels,).

    A name is a better guide to what a thing looks like than the doubtful cases that get asked.
    """
    answers = task.answers.copy()
    answers[task.asked_answers & is_named] = Answer.UNKNOWN
    return replace(task, answers=answers)


def fingerprint(task: Task) -> str:
    """Return a name for all that a fit of the task depends on, besides the folder."""
    arrays = {"answers": task.answers, "examples": task.examples.features().whole}
    facts: list[object] = [list(task.marks), task.detail]
    if task.names is not None:
        arrays["names"] = task.names.vectors
        facts += [list(task.names.operations), list(task.names.parents)]
    return checksum(repr(facts), arrays)
