"""LaSO's third test: does a classifier of unseen classes gain from synthesised examples?"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress, track
from fewtag.papers.laso.data import LasoExperiment
from fewtag.papers.laso.few_shot import NO_UNSEEN_CLASSES, SHOTS, FewShotProtocol
from fewtag.papers.laso.flips_and_crops import encode_flips_and_crops
from fewtag.papers.laso.results import EstimateTable
from fewtag.papers.methods.linear import SgdSettings, apply_classifier, fit_classifier
from fewtag.papers.methods.set_operations import analytic
from fewtag.papers.methods.synthesis import LabelledVectors, mix_up, synthesise
from fewtag.papers.metrics import per_class_map

NO_AUGMENTATION = "no augmentation"
_RATES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_SYNTHESISED_SHARES = (0.25, 0.6)
_SETS_TO_TUNE_ON = 4
_MAX_TUNING_QUERIES = 5_000


@dataclass(frozen=True)
class _AugmentedSupport:
    """One support set: its `train` rows (supports,), and what each augmentation adds to it."""

    rows: Tensor
    real: LabelledVectors
    added: dict[str, LabelledVectors | None]


@torch.no_grad()
def compare_augmentations(
    experiment: LasoExperiment, n_sets: int, n_crops: int, progress: Progress
) -> tuple[EstimateTable, EstimateTable]:
    """Return each augmentation's per-class mAP, and its gain over no augmentation.

    Every augmentation gets its own SGD settings, which are chosen on the other `train` rows.
    """
    if "unseen" not in experiment.train.tables:
        raise FewtagError(NO_UNSEEN_CLASSES)
    protocol = FewShotProtocol(
        experiment.train.tables["unseen"], experiment.test.tables["unseen"], n_sets, experiment.seed
    )
    crops_of_row = _embed_crops(experiment, protocol.support_sets[max(SHOTS)], n_crops, progress)

    for shots, support_sets in protocol.support_sets.items():
        supports = []
        for number, rows in enumerate(support_sets):
            crops = torch.stack([crops_of_row[row] for row in rows])
            supports.append(_augment(experiment, torch.tensor(rows), crops, seed=number))

        for augmentation in track(list(supports[0].added), f"Testing at {shots}-shot", progress):
            settings = _best_settings(experiment, supports[:_SETS_TO_TUNE_ON], augmentation)
            queries = experiment.test.vectors
            scores_by_set = [
                _fit_and_score(experiment, support, augmentation, settings, queries)
                for support in supports
            ]
            protocol.measure(augmentation, shots, scores_by_set)
    return protocol.mean_maps(), protocol.gains_over(NO_AUGMENTATION)


def _embed_crops(
    experiment: LasoExperiment, support_sets: list[list[int]], n_crops: int, progress: Progress
) -> dict[int, Tensor]:
    """Return the embedded crops (crops, dim) of each `train` row that is in a support set."""
    rows = sorted(set().union(*support_sets))
    table = experiment.train.tables["unseen"]
    paths = [table.rows[row].image for row in rows]
    vectors = encode_flips_and_crops(paths, n_crops, experiment.encoder, progress)
    return dict(zip(rows, experiment.laso.embed(vectors), strict=True))


def _augment(
    experiment: LasoExperiment, rows: Tensor, crops: Tensor, seed: int
) -> _AugmentedSupport:
    """Apply every augmentation to the `train` rows (supports,). crops: (supports, crops, dim)."""
    targets = experiment.train.labels("unseen")[rows]
    real = LabelledVectors(experiment.train.vectors[rows], targets, torch.ones_like(targets))

    added: dict[str, LabelledVectors | None] = {NO_AUGMENTATION: None}
    n_crops = crops.shape[1]
    if n_crops > 0:
        original_of_crop = torch.arange(len(real)).repeat_interleave(n_crops)
        added["flips and crops"] = replace(real[original_of_crop], vectors=crops.flatten(0, 1))
    # Each starts from the same seed, so that all combine the same pairs.
    added["mixUp"] = mix_up(real, _generator(seed))
    for operation in ("intersection", "union"):
        added[f"analytic {operation}"] = synthesise(real, operation, analytic, _generator(seed))
        added[f"learned {operation}"] = synthesise(
            real, operation, experiment.laso.operate, _generator(seed)
        )
    return _AugmentedSupport(rows, real, added)


def _best_settings(
    experiment: LasoExperiment, supports: list[_AugmentedSupport], augmentation: str
) -> SgdSettings:
    """Return the settings with the highest mAP on the `train` rows outside each support set."""
    truth = experiment.train.labels("unseen")
    stride = len(truth) // _MAX_TUNING_QUERIES + 1
    sampled_rows = torch.arange(0, len(truth), stride)

    def summed_map(settings: SgdSettings) -> float:
        total = 0.0
        for support in supports:
            query_rows = sampled_rows[~torch.isin(sampled_rows, support.rows)]
            queries = experiment.train.vectors[query_rows]
            scores = _fit_and_score(experiment, support, augmentation, settings, queries)
            total += float(per_class_map(scores, truth[query_rows]))
        return total

    shares = (0.0,) if augmentation == NO_AUGMENTATION else _SYNTHESISED_SHARES
    candidates = []
    for rate in _RATES:
        candidates += [SgdSettings(rate, share) for share in shares]
    return max(candidates, key=summed_map)


def _fit_and_score(
    experiment: LasoExperiment,
    support: _AugmentedSupport,
    augmentation: str,
    settings: SgdSettings,
    queries: Tensor,
) -> Tensor:
    """Return the logits (queries, classes) of a classifier of the augmented support."""
    centre = experiment.train.vectors.mean(0)
    added = support.added[augmentation]
    state = fit_classifier(support.real, added, centre, settings, _generator(experiment.seed))
    return apply_classifier(state, queries)


def _generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)
