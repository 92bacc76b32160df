"""Running LaSO's tests by name."""

from fewtag._common.progress import Progress
from fewtag.papers.laso.augmentation import compare_augmentations
from fewtag.papers.laso.data import LasoExperiment
from fewtag.papers.laso.operations import asymmetry, classification, retrieval
from fewtag.papers.laso.results import EstimateTable

TITLES = {
    "classification": "Classification of synthesised vectors: per-class mAP",
    "asymmetry": "Change of a learned result when its inputs swap, relative to its length",
    "retrieval": "Retrieval: best label-set IoU among the nearest images",
    "few_shot": "Few-shot classification of unseen classes: per-class mAP",
    "few_shot_gain": "Gain over no augmentation, on the same support sets",
}


def run_tests(
    experiment: LasoExperiment,
    test: str,
    n_pairs: int,
    n_sets: int,
    n_crops: int,
    progress: Progress,
) -> dict[str, EstimateTable]:
    """Return the tables of one `test` or of "all", under the keys of `TITLES`.

    "all" leaves the few-shot test out where the split has no unseen classes.
    """
    tables = {}
    if test in ("all", "classification"):
        tables["classification"] = classification(experiment, n_pairs)
        tables["asymmetry"] = asymmetry(experiment, n_pairs)
    if test in ("all", "retrieval"):
        tables["retrieval"] = retrieval(experiment, n_pairs)
    has_unseen_classes = "unseen" in experiment.train.tables
    if test == "few-shot" or (test == "all" and has_unseen_classes):
        maps, gains = compare_augmentations(experiment, n_sets, n_crops, progress)
        tables["few_shot"] = maps
        tables["few_shot_gain"] = gains
    return tables
