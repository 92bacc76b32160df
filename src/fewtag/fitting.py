"""From example files and a folder to a task, and from the task to what a tagger keeps."""

import torch

from fewtag.background import sample_folder, topped_up
from fewtag.decisions.reliability import Check, check_labels
from fewtag.decisions.thresholds import Evidence, calibrate
from fewtag.encoders.base import Encoder
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.errors import FewtagError, listing
from fewtag.examples import unreadable
from fewtag.images.collection import ImageCollection
from fewtag.labels.table import Answer, LabelTable
from fewtag.methods.base import Method, Task
from fewtag.naming import read_names
from fewtag.progress import Progress
from fewtag.storage import Tensors, nest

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


def build_task(
    table: LabelTable,
    images: ImageCollection,
    method: Method,
    encoder: CachedEncoder,
    progress: Progress,
) -> Task:
    reads_names = method.reads_names and encoder.encoder.reads_text
    names = read_names(table.vocabulary, encoder, progress) if reads_names else None
    present = torch.from_numpy(table.present)
    learnable = present.any(0) if names is None else present.any(0) | (names.belief > 0)
    if lacking := [label for label, able in zip(table.labels, learnable, strict=True) if not able]:
        if names is None:
            cause, cure = "this method or encoder ignores names", "use the default ones"
        else:
            cause, cure = "the name is a code", f"describe it, as in '{lacking[0]} = scratched lid'"
        raise FewtagError(f"No example shows {listing(lacking)}, and {cause}. Add one, or {cure}.")

    parts = [encoder.no_images()]
    for block in encoder.blocks([row.image for row in table.rows], "Encoding examples", progress):
        if failed := [row for row in table.rows if row.image in block.errors]:
            raise unreadable(failed[0], block.errors[failed[0].image])
        parts.append(block.features)
    examples = Features.concat(parts)
    # An example that shows every label says nothing of how images look without one.
    contrasting = examples[~present.all(1)]
    background = topped_up(sample_folder(images, encoder, progress), contrasting, encoder.encoder)
    if len(background) < (_FEWEST_BESIDE_EXAMPLES if len(examples) else _FEWEST_FOR_NAMES):
        raise FewtagError(
            "There are too few images to tell the labels from. "
            "Fit with more unlabelled --images, or add examples that lack a label."
        )
    weights = torch.tensor([_WEIGHTS[answer] for answer in Answer])
    answers = torch.from_numpy(table.answers).long()
    return Task(examples, present, weights[answers], background, names)


@torch.no_grad()
def learn(task: Task, method: Method, encoder: Encoder) -> tuple[Tensors, list[Check]]:
    """The method's state and its calibration, and how reliable each label looks."""
    state, held_out = method.fit_and_check(task)
    evidence = Evidence(
        held_out,
        present=task.present.float(),
        absent=task.weights * ~task.present,
        background=method.score_all(state, task.background),
        generic=method.score_all(state, generic_photos(encoder)),
    )
    learned = nest("method", state) | nest("calibration", calibrate(evidence))
    # Laid out as a loaded tagger's are, so that both round alike.
    return {key: value.contiguous() for key, value in learned.items()}, check_labels(evidence)
