"""Measuring a method over test episodes, as Simon et al. 2022 do."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag.core.method import Names, Task
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.labels.names import label_key
from fewtag.labels.table import LabelTable
from fewtag.papers import metrics
from fewtag.papers.batches import Stack, stacks
from fewtag.papers.count import top_labels
from fewtag.papers.episodes import Sampler, Shape
from fewtag.papers.methods.episodic import EpisodicMethod
from fewtag.tagging.background import topped_up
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
    "lc_varied": "LC on varied episodes",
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
    if protocol.names and not (model.method.reads_names and encoder.encoder.reads_text):
        raise FewtagError("This method or encoder cannot read label names. Leave --names out.")
    episodic = isinstance(model.method, EpisodicMethod)
    loaded = load_features(pool, encoder, progress, regions=not episodic)
    may_query = record.may_query(loaded.table, loaded.digests) if record else None
    sampler = Sampler(loaded.table, protocol.shape, protocol.seed, may_query)
    names = read_names(pool.vocabulary, encoder, progress) if protocol.names else None
    scorer = _Scorer(model, encoder, loaded.inputs, names)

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


class _Scorer:
    """Runs a model on episodes. It never reads `Stack.truth`."""

    def __init__(
        self, model: Model, encoder: CachedEncoder, features: Features, names: Names | None
    ) -> None:
        self.model, self.encoder, self.features, self.names = model, encoder, features, names

    def __call__(self, stack: Stack) -> dict[str, Tensor]:
        """`scores` (episodes, queries, ways), and any counts (episodes, queries)."""
        method, model = self.model.method, self.model
        if not isinstance(method, EpisodicMethod):
            return {"scores": torch.stack([self._as_tag(stack, at) for at in range(len(stack))])}
        support = method.embed(self.features.whole[stack.support])
        query = method.embed(self.features.whole[stack.query])
        outputs = {"scores": method.episode_scores(support, stack.targets, query)}
        if model.count is not None and model.open_count is not None:
            centre = support.mean(1, keepdim=True)
            outputs["count"] = model.count.predict(support, stack.targets, query)
            outputs["varied_count"] = model.open_count.predict(
                support, stack.varied()[0], query, centre
            )
        return outputs

    def _as_tag(self, stack: Stack, at: int) -> Tensor:
        """(queries, ways): one episode, fitted as `tag` fits examples with no folder."""
        support, targets, labels = (
            self.features[stack.support[at]],
            stack.targets[at],
            stack.labels[at],
        )
        names = self.names and Names(self.names.vectors[labels], self.names.belief[labels])
        background = topped_up(support[:0], support, self.encoder.encoder)
        task = Task(support, targets > 0, torch.ones_like(targets), background, names)
        return self.model.method.score(self.model.method.fit(task), self.features[stack.query[at]])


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
            "lc_varied": run["varied_count"] == varied_counts,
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
