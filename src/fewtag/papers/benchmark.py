"""Measuring a method over test episodes, as Simon et al. 2022 do."""

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag.core.method import Method
from fewtag.core.task import Background, Names, Task
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.generic import generic_photos
from fewtag.encoders.views import Encoded
from fewtag.labels.names import label_key
from fewtag.labels.table import Answer, LabelTable
from fewtag.papers import metrics
from fewtag.papers.batches import Stack, stacks
from fewtag.papers.count import top_labels
from fewtag.papers.episodes import Sampler, Shape
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.papers.methods.fitted import check_scores
from fewtag.tagging.model import Model
from fewtag.tagging.naming import read_names
from fewtag.training.datasets import Dataset
from fewtag.training.pools import load_features
from fewtag.training.record import Record


@dataclass(frozen=True)
class Protocol:
    """`names` lets a method that reads label names see them."""

    shape: Shape = field(default_factory=Shape)
    classes: Literal["novel", "base"] = "novel"
    episodes: int = 1_000
    seed: int = 0
    names: bool = False

    def __post_init__(self) -> None:
        if self.episodes < 1 or self.seed < 0:
            raise FewtagError("A benchmark needs at least 1 episode, and a seed of 0 or more.")


@dataclass(frozen=True)
class Report:
    """`figures` and `intervals` are in percent, under the keys of `MEASURES`."""

    figures: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    resampled: Literal["episodes", "query images"]
    query_images: int
    transductive: bool
    left_out: list[str]

    def to_json(self) -> dict[str, Any]:
        """The figures at the top level, with null for those that need a label count."""
        rest = asdict(self)
        return dict.fromkeys(MEASURES) | rest.pop("figures") | rest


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


def pool_to_test(dataset: Dataset, protocol: Protocol) -> LabelTable:
    """The images to test on. Refuses a protocol that they cannot meet."""
    pool = dataset.novel_pool() if protocol.classes == "novel" else dataset.base_pool()
    Sampler(pool, protocol.shape, protocol.seed)
    return pool


@torch.no_grad()
def benchmark(
    dataset: Dataset,
    model: Model,
    encoder: CachedEncoder,
    protocol: Protocol,
    record: Record | None = None,
    progress: Progress = silent,
) -> Report:
    """`record` is that of the checkpoint that `model` came from."""
    pool = pool_to_test(dataset, protocol)
    if record and protocol.classes == "novel":
        _check_novel(pool, record)
    if protocol.names and not (model.method.reads_names and encoder.main.reads_text):
        raise FewtagError("This method or encoder cannot read label names. Leave --names out.")
    episodic = isinstance(model.method, EpisodicMethod)
    loaded = load_features(pool, encoder, progress, regions=not episodic)
    may_query = record.may_query(loaded.table, loaded.digests) if record else None
    sampler = Sampler(loaded.table, protocol.shape, protocol.seed, may_query)
    names = read_names(pool.vocabulary, encoder, progress) if protocol.names else None
    scorer = (
        partial(_episodic_outputs, model.method, torch.from_numpy(loaded.inputs.whole))
        if isinstance(model.method, EpisodicMethod)
        else _AsTag(model.method, loaded.inputs, generic_photos(encoder.main), names)
    )

    parts, done = [], 0
    generator = torch.Generator().manual_seed(protocol.seed)
    for stack in stacks(sampler, range(protocol.episodes), torch.device("cpu")):
        progress("Testing", done, protocol.episodes)
        done += len(stack)
        parts.append(
            scorer(stack)
            | {"query": stack.query, "labels": stack.labels}
            | {"truth": stack.truth, "varied_truth": stack.varied()[1]}
            | {"blind": metrics.blind_scores(stack.targets, stack.query.shape[1], generator)}
            | {"random": torch.rand(stack.truth.shape, generator=generator)}
        )
    progress("Testing", done, protocol.episodes)
    run = {key: torch.cat([part[key] for part in parts]) for key in parts[0]}

    images, random = run["query"].numpy(), np.random.default_rng(protocol.seed)
    values = {key: 100 * value.double().numpy() for key, value in _per_query(run).items()}
    figures = {key: float(value.mean()) for key, value in values.items()}
    per_label = metrics.per_label_precision(run["scores"], run["truth"], run["labels"])
    return Report(
        figures=figures | {"per_label_map": 100 * per_label},
        intervals={key: metrics.interval(value, images, random) for key, value in values.items()},
        resampled="query images" if metrics.few_queries(images) else "episodes",
        query_images=len(np.unique(images)),
        transductive=isinstance(model.method, EpisodicMethod) and model.method.transductive,
        left_out=sampler.left_out,
    )


def _episodic_outputs(method: EpisodicMethod, vectors: Tensor, stack: Stack) -> dict[str, Tensor]:
    """`scores` (episodes, queries, ways), and any counts (episodes, queries)."""
    support, query = method.embed(vectors[stack.support]), method.embed(vectors[stack.query])
    outputs = {"scores": method.episode_scores(support, stack.targets, query)}
    check_scores(method, outputs["scores"], stack.truth.shape)
    if method.count is not None and method.open_count is not None:
        varied, centre = stack.varied()[0], support.mean(1, keepdim=True)
        outputs["count"] = method.count.predict(support, stack.targets, query)
        outputs["varied_count"] = method.count.predict(support, varied, query, lowest=0)
        outputs["open_count"] = method.open_count.predict(support, varied, query, centre)
    return outputs


class _AsTag:
    """Fits any method on each episode, as `tag` fits examples that come with no folder."""

    def __init__(
        self, method: Method[Any], features: Features, generic: Features, names: Names | None
    ) -> None:
        self.method, self.pictures, self.names = method, Encoded.of(features), names
        self.prepared = method.prepare(Background(self.pictures[:0], generic))

    def __call__(self, stack: Stack) -> dict[str, Tensor]:
        """`scores` (episodes, queries, ways)."""
        scores = []
        parts = (stack.support, stack.targets, stack.labels, stack.query)
        for support, targets, labels, query in zip(*map(Tensor.numpy, parts), strict=True):
            names = self.names and Names(self.names.vectors[labels], self.names.prior[labels])
            answers = np.where(targets > 0, Answer.YES, Answer.NO).astype(np.uint8)
            fitted = self.method.fit(Task(self.pictures[support], answers, names), self.prepared)
            scores.append(fitted.predict(self.pictures[query]).scores)
        return {"scores": torch.from_numpy(np.stack(scores))}


def _per_query(run: dict[str, Tensor]) -> dict[str, Tensor]:
    """Each measure's value (episodes, queries), from 0 to 1."""
    truth = run["truth"]
    counts, varied_counts = truth.sum(-1).long(), run["varied_truth"].sum(-1).long()
    commonest = counts.flatten().mode().values.expand_as(counts)

    def hard(answers: Tensor) -> Tensor:
        return (top_labels(run["scores"], answers) == (truth > 0)).all(-1)

    values = {
        "map": metrics.ranking_precision(run["scores"], truth),
        "blind": metrics.ranking_precision(run["blind"], truth),
        "random": metrics.ranking_precision(run["random"], truth),
        "lc_commonest": counts == commonest,
        "hard_accuracy_commonest": hard(commonest),
    }
    if "count" in run:
        values |= {
            "lc": run["count"] == counts,
            "hard_accuracy": hard(run["count"]),
            "nlc_varied": run["varied_count"] == varied_counts,
            "lc_varied": run["open_count"] == varied_counts,
            "lc_varied_commonest": varied_counts == varied_counts.flatten().mode().values,
        }
    return values


def _check_novel(pool: LabelTable, record: Record) -> None:
    known = set(map(label_key, [*record.split.train, *record.split.validation]))
    if seen := [label for label in pool.labels if label_key(label) in known]:
        raise FewtagError(
            f"The checkpoint was trained on {listing(seen)}, so they are not novel. "
            "Leave --split out to use its own."
        )
