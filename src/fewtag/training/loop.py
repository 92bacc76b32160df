"""The episodic training loop."""

import json
import logging
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from fewtag._common.errors import FewtagError, listing
from fewtag._common.progress import Progress, silent
from fewtag._common.storage import Format, Tensors, nest, unnest
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.devices import choose_device
from fewtag.papers.course import Course, sampler_for
from fewtag.tagging.model import CHECKPOINT
from fewtag.training.datasets import Dataset
from fewtag.training.history import Entry, log_paths, plot_log, write_log
from fewtag.training.meta.course import MetaCourse
from fewtag.training.meta.episodes import Sampler as MetaSampler
from fewtag.training.recipe import Recipe
from fewtag.training.record import Record
from fewtag.training.team import Team, join_team
from fewtag.training.trainable import Step

log = logging.getLogger(__name__)
RESUME = Format("training state", version=1, made_by="fewtag train")
_GPU_BATCH = 16


@dataclass
class Standing:
    """How far a run has come, and its best weights so far."""

    history: list[Entry] = field(default_factory=list)
    best: Tensors = field(default_factory=dict)

    @property
    def episode(self) -> int:
        return self.history[-1].episode if self.history else 0


def train(
    dataset: Dataset, recipe: Recipe, out: Path, device: str = "auto", progress: Progress = silent
) -> None:
    """Train, and write the best checkpoint to `out`. The same call resumes a killed run."""
    # Each refuses, before the long work, data that it cannot draw from.
    if recipe.is_meta:
        MetaSampler(dataset.folder_pool().only_labels(dataset.split.train).present, recipe.seed)
    else:
        sampler_for(dataset.training_pool(recipe.on_pairs), recipe)
    with join_team(choose_device(device)) as team:
        Trainer(dataset, recipe, out, team, progress if team.leads else silent).train()


def describe_run(dataset: Dataset, recipe: Recipe) -> dict[str, Any]:
    """The settings and data that decide a run's result, as they read back from JSON."""
    pools = [dataset.training_pool(recipe.on_pairs), dataset.validation_pool()]
    data = [
        (pool.labels, [row.reference for row in pool.rows], pool.present.tobytes())
        for pool in ([dataset.folder_pool()] if recipe.is_meta else pools)
    ]
    settings = {key: one for key, one in asdict(recipe).items() if key != "words" or one}
    return json.loads(json.dumps(settings | {"data": cache_key(data).hex()}))


class Trainer:
    def __init__(
        self, dataset: Dataset, recipe: Recipe, out: Path, team: Team, progress: Progress
    ) -> None:
        self.recipe, self.out, self.team, self.progress = recipe, out, team, progress
        self.split = dataset.split
        self.resume_file = out.with_name(out.name + ".resume")
        cache = Cache()
        encoder = open_encoder(recipe.encoder, team.device, cache)
        self.encoder = CachedEncoder(
            encoder if recipe.fine_tune else fastest(encoder, cache), cache
        )
        # A fine-tuned encoder fills a GPU with one episode.
        roomy = team.device.type != "cpu" and not recipe.fine_tune and not recipe.is_meta
        self.per_step = (recipe.batch or (_GPU_BATCH if roomy else 1)) * team.size
        self.run = describe_run(dataset, recipe)
        if recipe.is_meta and team.size > 1:
            raise FewtagError(f"{recipe.method} trains in one process. Run it without torchrun.")
        self.course = (
            MetaCourse(dataset, recipe, self.encoder)
            if recipe.is_meta
            else Course(dataset, recipe, self.encoder, team)
        )
        self.learner = self.course.learner
        self.standing = self._resumed() if self.resume_file.exists() else Standing()
        self.course.load(bool(self.standing.history), progress)
        self.episodes = recipe.episodes_for(self.course.images)
        self.period = recipe.validate_every or min(max(self.episodes // 12, 50), 1_000)
        self.warm_up = self.episodes // 2 if self.course.warms_up else 0

    def train(self) -> None:
        if self.team.leads and not self.course.validates:
            log.info("There are too few validation classes, so the last weights will be kept.")
        if self.team.leads and self.standing.history:
            log.info("Resuming at episode %d.", self.standing.episode)
        period, losses = self.period, []
        for start in range(self.standing.episode, self.episodes, self.per_step):
            self.progress("Training", start, self.episodes)
            episodes = range(start, min(start + self.per_step, self.episodes))
            past = [one.loss for one in self.standing.history if one.episode > self.warm_up]
            step = Step(episodes, self.recipe.rate_at(start, past), start < self.warm_up)
            losses.append(self.course.step(step))
            if episodes.stop // period > start // period or episodes.stop == self.episodes:
                self._take_stock(step, float(torch.stack(losses).mean()))
                losses = []
        self.progress("Training", self.episodes, self.episodes)
        if self.team.leads:
            self._finish()

    def _take_stock(self, step: Step, loss: float) -> None:
        """Validate, log, and save the point to resume from."""
        if not math.isfinite(loss):
            raise FewtagError(f"Training diverged by episode {step.episodes.stop}. Lower --rate.")
        standing, score = self.standing, None
        if self.course.validates and self.team.leads:
            score = self.course.validate()
        standing.history.append(Entry(step.episodes.stop, loss, step.rate, score))
        if not self.team.leads:
            return
        if self._best() is standing.history[-1]:
            standing.best = self.learner.weights()
        header = {"run": self._resumable(), "history": [asdict(one) for one in standing.history]}
        tensors = nest("now", self.learner.snapshot()) | nest("best", standing.best)
        RESUME.save(self.resume_file, header, tensors)
        write_log(log_paths(self.out)[0], standing.history)

    def _best(self) -> Entry:
        """The best on the validation classes after any warm-up, or without them the last."""
        return max(
            self.standing.history,
            key=lambda one: (one.episode > self.warm_up, one.validation_map or 0, one.episode),
        )

    def _resumable(self) -> dict[str, Any]:
        weights = self.encoder.encoder.identity.fingerprint
        return self.run | {"episodes per step": self.per_step, "encoder weights": weights}

    def _resumed(self) -> Standing:
        with RESUME.open(self.resume_file) as (header, tensors):
            now = self._resumable()
            if changed := [key for key in now if header["run"].get(key) != now[key]]:
                raise FewtagError(
                    f"{self.resume_file} is an unfinished run with other {listing(changed)}. "
                    "Repeat its options, choose another --out, or delete it."
                )
            self.learner.restore(unnest("now", tensors))
            return Standing([Entry(**one) for one in header["history"]], unnest("best", tensors))

    def _finish(self) -> None:
        best = self._best()
        header, tensors = Record(self.run, self.split, best.episode, self.course.digests).pack()
        design, _ = self.learner.model.pack()
        CHECKPOINT.save(self.out, design | header, self.standing.best | tensors)
        plot_log(log_paths(self.out)[1], self.standing.history)
        self.resume_file.unlink()
        score = "" if best.validation_map is None else f", validation mAP {best.validation_map:.1f}"
        log.info("Wrote %s: the weights of episode %d%s.", self.out, best.episode, score)
