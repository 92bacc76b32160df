"""From example files and a folder to a task, and from the task to what a tagger keeps."""

import logging
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag._common.storage import Tensors, nest, unnest
from fewtag.core.checks import Check, check_labels
from fewtag.core.method import Method, Task
from fewtag.core.thresholds import Evidence, probabilities
from fewtag.encoders.cached import CachedEncoder, threads
from fewtag.encoders.features import Features
from fewtag.images.collection import ImageCollection
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import Answer, LabelTable
from fewtag.tagging.background import sample_folder, topped_up
from fewtag.tagging.examples import Examples, unreadable
from fewtag.tagging.naming import is_wording, read_names

log = logging.getLogger(__name__)
# How far each kind of answer is believed.
_WEIGHTS = {
    Answer.UNKNOWN: 0.0,
    Answer.UNFILED: 0.25,
    Answer.UNLISTED: 0.4,
    Answer.NO: 1.0,
    Answer.YES: 1.0,
}
_FEWEST_BESIDE_EXAMPLES = 2
_FEWEST_FOR_NAMES = 8
_NAMES_BESIDE_IMAGES = 64


def without_unlearnable(table: LabelTable, asked: Vocabulary, reads_names: bool) -> LabelTable:
    """Drop the labels that a file only declares, unless they were `asked` for or can go by name."""
    pairs = zip(table.labels, _learnable(table, reads_names), strict=True)
    able = [learnable or asked.find(name) is not None for name, learnable in pairs]
    if all(able) or not any(able):
        return table
    log.warning(
        "Left out %s, which no example shows.",
        listing(compress(table.labels, np.logical_not(able))),
    )
    return table.only_labels(list(compress(table.labels, able)))


def build_task(
    given: Examples,
    images: ImageCollection,
    method: Method,
    encoder: CachedEncoder,
    progress: Progress,
) -> Task:
    table = given.table
    reads_names = method.reads_names and encoder.encoder.reads_text
    present = torch.from_numpy(table.present)
    learnable = _learnable(table, reads_names)
    if lacking := [label for label, able in zip(table.labels, learnable, strict=True) if not able]:
        if not reads_names:
            cause, cure = "this method or encoder ignores names", "use the default ones"
        else:
            cause, cure = "the name is a code", f"describe it, as in '{lacking[0]} = scratched lid'"
        raise FewtagError(f"No example shows {listing(lacking)}, and {cause}. Add one, or {cure}.")

    # Loading the text side takes one core, so it runs beside the images. Many names show progress.
    with threads() as pool:
        names, early = None, reads_names and len(table.labels) <= _NAMES_BESIDE_IMAGES
        reading = pool.submit(read_names, table.vocabulary, encoder, silent) if early else None
        examples = _encoded(given, encoder, progress)
        folder = sample_folder(images, encoder, progress)
        if reads_names:
            names = reading.result() if reading else read_names(table.vocabulary, encoder, progress)
    # An example that shows every label says nothing of how images look without one.
    contrasting = examples[~present.all(1)]
    background = topped_up(folder, contrasting, encoder.encoder)
    if len(background) < (_FEWEST_BESIDE_EXAMPLES if len(examples) else _FEWEST_FOR_NAMES):
        raise FewtagError(
            "There are too few images to tell the labels from. "
            "Fit with more unlabelled --images, or add examples that lack a label."
        )
    return Task(
        examples, present, answer_weights(torch.from_numpy(table.answers)), background, names
    )


def _learnable(table: LabelTable, reads_names: bool) -> list[bool]:
    pairs = zip(table.vocabulary.texts(), table.present.sum(0), strict=True)
    return [bool(shots) or (reads_names and is_wording(text)) for text, shots in pairs]


def _encoded(given: Examples, encoder: CachedEncoder, progress: Progress) -> Features:
    parts, sources = [encoder.no_images()], given.sources()
    for block in encoder.blocks(sources, "Encoding examples", progress):
        for source, reason in block.errors.items():
            raise unreadable(given.table.rows[sources.index(source)], reason)
        parts.append(block.features)
    return Features.concat(parts)


def answer_weights(answers: Tensor) -> Tensor:
    """`Answer` values to how far each is believed, in the same shape."""
    return torch.tensor([_WEIGHTS[answer] for answer in Answer])[answers.long()]


def evidence_of(task: Task, held_out: Tensor, background: Tensor, generic: Tensor) -> Evidence:
    """From three kinds of scores, each (images, labels)."""
    return Evidence(
        held_out, task.present.float(), task.weights * ~task.present, background, generic
    )


@torch.no_grad()
def learn(task: Task, method: Method, generic: Features) -> tuple[Tensors, list[Check]]:
    """The method's state and its calibration, and how reliable each label looks."""
    lesson = method.fit_and_check(task)
    state = lesson.state
    evidence = evidence_of(
        task, lesson.held_out, lesson.background, method.score_all(state, generic)
    )
    learned = nest("method", state) | nest("calibration", method.calibrate(state, evidence))
    # Laid out as a loaded tagger's are, so that both round alike.
    return {key: value.contiguous() for key, value in learned.items()}, check_labels(evidence)


@torch.no_grad()
def probabilities_of(method: Method, learned: Tensors, images: Features) -> Tensor:
    """(images, labels), from what `learn` gave."""
    raw = method.score_all(unnest("method", learned), images)
    return probabilities(unnest("calibration", learned), raw)


def default_cuts(learned: Tensors) -> Tensor:
    """(labels,): the score from which each label is given, unless a person says otherwise."""
    return learned.get("calibration.cut", torch.full_like(learned["calibration.centre"], 0.5))
