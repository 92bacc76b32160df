"""Any other method under LaSO's few-shot protocol: the same support sets, queries and measure."""

import numpy as np
import torch

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress, track
from fewtag.core.task import FOLDER_SAMPLE, Background, Names
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.views import Encoded
from fewtag.papers.benchmark import can_read_names
from fewtag.papers.laso.data import load_train_and_test
from fewtag.papers.laso.few_shot import NO_UNSEEN_CLASSES, FewShotProtocol
from fewtag.papers.laso.results import EstimateTable
from fewtag.papers.scoring import fully_labelled_task
from fewtag.tagging.model import Model
from fewtag.tagging.naming import read_names
from fewtag.training.datasets import Dataset
from fewtag.training.record import TrainingRecord


def few_shot_of_method(
    dataset: Dataset,
    model: Model,
    encoder: CachedEncoder,
    record: TrainingRecord | None,
    n_sets: int,
    seed: int,
    progress: Progress,
) -> EstimateTable:
    """Return the per-class mAP of a method that is fitted on each support set as in `tag`.

    Its unlabelled folder is a sample of the `train` rows, so fitting sees no query. A method that
    can read label names gets two rows: with the names, and with codes in their place.
    """
    unseen_classes = dataset.split.test
    if not unseen_classes:
        raise FewtagError(NO_UNSEEN_CLASSES)
    train, test = load_train_and_test(dataset, encoder, record, progress, regions=True)
    train_table = train.table.only_labels(unseen_classes)
    protocol = FewShotProtocol(train_table, test.table.only_labels(unseen_classes), n_sets, seed)

    method_name = model.design.method
    names_of_row: dict[str, Names | None] = {method_name: None}
    if can_read_names(model, encoder):
        names_of_row = {
            f"{method_name}, with names": read_names(train_table.vocabulary, encoder, progress),
            f"{method_name}, with codes": None,
        }

    train_pictures = Encoded.of(train.inputs)
    queries = Encoded.of(test.inputs)
    # As in `tag`, the sample is chosen by content.
    folder = train_pictures[np.argsort(train.digests)[:FOLDER_SAMPLE]]
    prepared = model.method.prepare(Background.of(folder, encoder.main))

    for row, names in names_of_row.items():
        for shots, support_sets in protocol.support_sets.items():
            scores_by_set = []
            for support_rows in track(support_sets, f"Testing {row} at {shots}-shot", progress):
                support = train_pictures[np.array(support_rows)]
                task = fully_labelled_task(support, train_table.present[support_rows], names)
                scores = model.method.fit(task, prepared).predict(queries).scores
                scores_by_set.append(torch.from_numpy(scores))
            protocol.measure(row, shots, scores_by_set)
    return protocol.mean_maps()
