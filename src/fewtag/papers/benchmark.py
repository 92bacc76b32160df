"""Measuring a method over test episodes, as Simon et al. 2022 do."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.generic import generic_photos
from fewtag.labels.names import label_key
from fewtag.labels.table import LabelTable
from fewtag.papers import metrics
from fewtag.papers.batches import StackedEpisodes, stack_episodes
from fewtag.papers.count import top_labels
from fewtag.papers.episodes import Sampler
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.papers.scoring import EpisodeOutputs, EpisodicScorer, FittingScorer
from fewtag.tagging.model import Model
from fewtag.tagging.naming import read_names
from fewtag.training.datasets import Dataset
from fewtag.training.pools import load_features
from fewtag.training.record import TrainingRecord
from fewtag.training.shape import Shape

MEASURES = {
    "map": "per-image mAP",
    "blind": "per-image mAP, blind",
    "random": "per-image mAP, random",
    "per_label_map": "per-label mAP",
    "lc": "LC",
    "lc_commonest": "LC, commonest count",
    "hard_accuracy": "hard accuracy",
    "hard_accuracy_commonest": "hard accuracy, commonest count",
    "nlc_varied": "LC on varied episodes",
    "lc_varied": "LC on varied episodes, the count of `tag`",
    "lc_varied_commonest": "LC on varied episodes, commonest count",
}
"""The title of each figure of a report. LC is the share of queries whose label count is exact."""


@dataclass(frozen=True)
class BenchmarkProtocol:
    """The episodes to test on. `names` lets a method that reads label names see them."""

    shape: Shape = field(default_factory=Shape)
    classes: Literal["novel", "base"] = "novel"
    episodes: int = 1_000
    seed: int = 0
    names: bool = False

    def __post_init__(self) -> None:
        if self.episodes < 1 or self.seed < 0:
            raise FewtagError("A benchmark needs at least 1 episode, and a seed of 0 or more.")


@dataclass(frozen=True)
class BenchmarkReport:
    """How a method did on test episodes.

    figures, intervals: in percent, under the keys of `MEASURES`.
    resampled: what the 95% bootstrap intervals draw from.
    query_images: how many different images were queries.
    left_out: the labels with too few images for an episode.
    """

    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    resampled: Literal["episodes", "query images"]
    query_images: int
    transductive: bool
    left_out: list[str]

    def to_json(self) -> dict[str, Any]:
        """Return the report with its figures at the top level, and null for any that it lacks."""
        details = asdict(self)
        figures = dict.fromkeys(MEASURES) | details.pop("figures")
        return figures | details


def pool_to_test(dataset: Dataset, protocol: BenchmarkProtocol) -> LabelTable:
    """Return the images to test on. Refuse a protocol whose episodes they cannot fill."""
    pool = dataset.novel_pool() if protocol.classes == "novel" else dataset.base_pool()
    Sampler(pool, protocol.shape, protocol.seed)
    return pool


def can_read_names(model: Model, encoder: CachedEncoder) -> bool:
    """Return whether both the method and its encoder can make use of label names."""
    return model.method.reads_names and encoder.main.reads_text


@torch.no_grad()
def run_benchmark(
    dataset: Dataset,
    model: Model,
    encoder: CachedEncoder,
    protocol: BenchmarkProtocol,
    record: TrainingRecord | None = None,
    progress: Progress = silent,
) -> BenchmarkReport:
    """Measure `model` on test episodes. `record` is that of the checkpoint that it came from."""
    pool = pool_to_test(dataset, protocol)
    if record is not None and protocol.classes == "novel":
        _check_classes_are_novel(pool, record)
    if protocol.names and not can_read_names(model, encoder):
        raise FewtagError("This method or encoder cannot read label names. Leave --names out.")

    method = model.method
    scorer: EpisodicScorer | FittingScorer
    if isinstance(method, EpisodicMethod):
        loaded = load_features(pool, encoder, progress)
        scorer = EpisodicScorer(method, loaded.inputs)
    else:
        loaded = load_features(pool, encoder, progress, regions=True)
        names = read_names(pool.vocabulary, encoder, progress) if protocol.names else None
        scorer = FittingScorer(method, loaded.inputs, generic_photos(encoder.main), names)

    may_query = None if record is None else record.may_query(loaded.table, loaded.digests)
    sampler = Sampler(loaded.table, protocol.shape, protocol.seed, may_query)
    stacks = list(stack_episodes(sampler, range(protocol.episodes), torch.device("cpu")))
    outputs = _score_all(scorer, stacks, progress)

    query_images = torch.cat([stack.query for stack in stacks]).numpy()
    random = np.random.default_rng(protocol.seed)
    figures = {}
    intervals = {}
    for measure, values in _measure_each_query(stacks, outputs, protocol.seed).items():
        percentages = 100 * values.double().numpy()
        figures[measure] = float(percentages.mean())
        intervals[measure] = metrics.bootstrap_interval(percentages, query_images, random)
    figures["per_label_map"] = 100 * _per_label_map(stacks, outputs)

    return BenchmarkReport(
        figures=figures,
        intervals=intervals,
        resampled="query images" if metrics.queries_recur(query_images) else "episodes",
        query_images=len(np.unique(query_images)),
        transductive=isinstance(method, EpisodicMethod) and method.transductive,
        left_out=sampler.left_out,
    )


def _check_classes_are_novel(pool: LabelTable, record: TrainingRecord) -> None:
    trained_labels = {label_key(label) for label in record.split.train + record.split.validation}
    not_novel = [label for label in pool.labels if label_key(label) in trained_labels]
    if not_novel:
        raise FewtagError(
            f"The checkpoint was trained on {listing(not_novel)}, so they are not novel. "
            "Leave --split out to use its own."
        )


def _score_all(
    scorer: EpisodicScorer | FittingScorer, stacks: list[StackedEpisodes], progress: Progress
) -> EpisodeOutputs:
    """Return the outputs for all the stacks, joined along the axis of episodes."""
    n_episodes = sum(len(stack) for stack in stacks)
    n_done = 0
    parts = []
    for stack in stacks:
        progress("Testing", n_done, n_episodes)
        parts.append(scorer(stack))
        n_done += len(stack)
    progress("Testing", n_done, n_episodes)

    counts = {}
    for measure in parts[0].counts:
        counts[measure] = torch.cat([part.counts[measure] for part in parts])
    return EpisodeOutputs(torch.cat([part.scores for part in parts]), counts)


def _measure_each_query(
    stacks: list[StackedEpisodes], outputs: EpisodeOutputs, seed: int
) -> dict[str, Tensor]:
    """Return each measure's values (episodes, queries), from 0 to 1."""
    truth = torch.cat([stack.truth for stack in stacks])
    true_counts = truth.sum(-1).long()
    commonest_count = _commonest(true_counts)
    blind_scores, random_scores = _baseline_scores(stacks, seed)
    values = {
        "map": metrics.per_image_ap(outputs.scores, truth),
        "blind": metrics.per_image_ap(blind_scores, truth),
        "random": metrics.per_image_ap(random_scores, truth),
        "lc_commonest": commonest_count == true_counts,
        "hard_accuracy_commonest": _is_exact_set(outputs.scores, commonest_count, truth),
    }
    if not outputs.counts:
        return values

    varied_truth = torch.cat([stack.varied().truth for stack in stacks])
    true_varied_counts = varied_truth.sum(-1).long()
    values["lc"] = outputs.counts["lc"] == true_counts
    values["hard_accuracy"] = _is_exact_set(outputs.scores, outputs.counts["lc"], truth)
    values["nlc_varied"] = outputs.counts["nlc_varied"] == true_varied_counts
    values["lc_varied"] = outputs.counts["lc_varied"] == true_varied_counts
    values["lc_varied_commonest"] = _commonest(true_varied_counts) == true_varied_counts
    return values


def _baseline_scores(stacks: list[StackedEpisodes], seed: int) -> tuple[Tensor, Tensor]:
    """Return the blind and the random scores, each (episodes, queries, ways)."""
    generator = torch.Generator().manual_seed(seed)
    blind_scores = []
    random_scores = []
    for stack in stacks:
        n_query = stack.query.shape[1]
        blind_scores.append(metrics.blind_scores(stack.targets, n_query, generator))
        random_scores.append(torch.rand(stack.truth.shape, generator=generator))
    return torch.cat(blind_scores), torch.cat(random_scores)


def _commonest(counts: Tensor) -> Tensor:
    """Return the commonest of `counts` (episodes, queries), as the answer for every query."""
    return counts.flatten().mode().values.expand_as(counts)


def _is_exact_set(scores: Tensor, counts: Tensor, truth: Tensor) -> Tensor:
    """Return whether a query's `counts` best labels are its true ones (episodes, queries)."""
    return (top_labels(scores, counts) == truth.bool()).all(-1)


def _per_label_map(stacks: list[StackedEpisodes], outputs: EpisodeOutputs) -> float:
    truth = torch.cat([stack.truth for stack in stacks])
    labels = torch.cat([stack.labels for stack in stacks])
    return metrics.per_class_map_of_episodes(outputs.scores, truth, labels)
