"""Running LaSO's tests by name."""

from fewtag._common.progress import Progress
from fewtag.papers.laso.data import Grid, Subject
from fewtag.papers.laso.few_shot import few_shot
from fewtag.papers.laso.operations import asymmetry, classification, retrieval

TITLES = {
    "classification": "Classification of synthesised vectors: per-class mAP",
    "asymmetry": "Change of a learned result when its inputs swap, relative to its length",
    "retrieval": "Retrieval: best label-set IoU among the nearest images",
    "few_shot": "Few-shot classification of unseen classes: per-class mAP",
    "few_shot_gain": "Gain over no augmentation, on the same support sets",
}


def run_tests(
    subject: Subject, which: str, pairs: int, sets: int, views: int, progress: Progress
) -> dict[str, Grid]:
    """The grids under the keys of `TITLES`. "all" leaves few-shot out where nothing is unseen."""
    grids = {}
    if which in ("all", "classification"):
        grids["classification"] = classification(subject, pairs)
        grids["asymmetry"] = asymmetry(subject, pairs)
    if which in ("all", "retrieval"):
        grids["retrieval"] = retrieval(subject, pairs)
    if which == "few-shot" or (which == "all" and "unseen" in subject.train.tables):
        grids["few_shot"], grids["few_shot_gain"] = few_shot(subject, sets, views, progress)
    return grids
