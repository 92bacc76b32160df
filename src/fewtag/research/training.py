"""The episodic training loop."""

import json
import logging
import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from fewtag.devices import choose_device
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.errors import FewtagError, listing
from fewtag.labels.table import LabelTable
from fewtag.model import CHECKPOINT
from fewtag.progress import Progress, silent
from fewtag.research.batches import stacks
from fewtag.research.datasets import Dataset
from fewtag.research.episodes import PairSampler, Sampler, Shape, usable_supports
from fewtag.research.history import Entry, log_paths, plot_log, write_log
from fewtag.research.learner import Learner, Step, trains_encoder
from fewtag.research.pools import Loaded, load_features, load_pixels
from fewtag.research.recipe import Recipe
from fewtag.research.record import Record
from fewtag.research.team import Team, join_team
from fewtag.storage import Format, Tensors, nest, unnest

log = logging.getLogger(__name__)
RESUME = Format("training state", version=1, made_by="fewtag train")
_VALIDATION_EPISODES = 500
_GPU_BATCH = 16
_MOST_BYTES_ON_DEVICE = 2_000_000_000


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
    _sampler(dataset.training_pool(recipe.on_pairs), recipe)  # Refuses before the long work.
    with join_team(choose_device(device)) as team:
        Trainer(dataset, recipe, out, team, progress if team.leads else silent).train()


def describe_run(dataset: Dataset, recipe: Recipe) -> dict[str, Any]:
    """The settings and data that decide a run's result, as they read back from JSON."""
    data = [
        (pool.labels, [row.reference for row in pool.rows], pool.present.tobytes())
        for pool in (dataset.training_pool(recipe.on_pairs), dataset.validation_pool())
    ]
    return json.loads(json.dumps(asdict(recipe) | {"data": cache_key(data).hex()}))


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
        on_pixels = trains_encoder(recipe, self.encoder.encoder)
        # A fine-tuned encoder fills a GPU with one episode.
        roomy = team.device.type != "cpu" and not recipe.fine_tune
        self.per_step = (recipe.batch or (_GPU_BATCH if roomy else 1)) * team.size
        self.run = describe_run(dataset, recipe)
        self.learner = Learner(recipe, self.encoder.encoder, len(self.split.train), team)
        self.standing = self._resumed() if self.resume_file.exists() else Standing()

        self.training = self._load(dataset.training_pool(recipe.on_pairs), on_pixels)
        self.sampler = _sampler(self.training.table, recipe)
        self.episodes = recipe.episodes_for(len(self.training.digests))
        self.period = recipe.validate_every or min(max(self.episodes // 12, 50), 1_000)
        # LaSO first trains its backbone as a classifier, then tunes it with the operations.
        self.warm_up = self.episodes // 2 if recipe.on_pairs and on_pixels else 0
        self.validation = self._load(dataset.validation_pool(), on_pixels)
        self.validation_stacks = []
        if shape := _validation_shape(self.validation.table, recipe.shape):
            # LaSO fits a classifier in each episode, which takes a hundred times as long.
            count = _VALIDATION_EPISODES // (5 if recipe.on_pairs else 1)
            sampler = Sampler(self.validation.table, shape, recipe.seed)
            self.validation_stacks = list(stacks(sampler, range(count), team.device))
        if not self.standing.history:
            self.learner.start_from(self.training.inputs)

    def train(self) -> None:
        recipe, team = self.recipe, self.team
        if team.leads:
            self._announce()
        classes = torch.from_numpy(self.training.table.present).to(team.device, torch.float32)
        period, losses = self.period, []
        for start in range(self.standing.episode, self.episodes, self.per_step):
            self.progress("Training", start, self.episodes)
            episodes = range(start, min(start + self.per_step, self.episodes))
            own = stacks(self.sampler, episodes[team.rank :: team.size], team.device)
            past = [one.loss for one in self.standing.history if one.episode > self.warm_up]
            step = Step(episodes, recipe.rate_at(start, past), start < self.warm_up)
            losses.append(self.learner.step(own, self.training.inputs, classes, step))
            if episodes.stop // period > start // period or episodes.stop == self.episodes:
                self._take_stock(step, float(torch.stack(losses).mean()))
                losses = []
        self.progress("Training", self.episodes, self.episodes)
        if team.leads:
            self._finish()

    def _load(self, pool: LabelTable, on_pixels: bool) -> Loaded[Tensor]:
        if on_pixels:
            loaded = load_pixels(pool, self.encoder.encoder.preprocessing, self.progress)
        else:
            features = load_features(pool, self.encoder, self.progress)
            loaded = Loaded(features.table, features.digests, features.inputs.whole)
        if loaded.inputs.nbytes > _MOST_BYTES_ON_DEVICE:
            return loaded
        return replace(loaded, inputs=loaded.inputs.to(self.team.device))

    def _announce(self) -> None:
        log.info("Training on %s.", self.training.table.summary())
        if self.sampler.left_out:
            log.info("Left out, with too few images: %s.", listing(self.sampler.left_out))
        if not self.validation_stacks:
            log.info("There are too few validation classes, so the last weights will be kept.")
        if self.standing.history:
            log.info("Resuming at episode %d.", self.standing.episode)

    def _take_stock(self, step: Step, loss: float) -> None:
        """Validate, log, and save the point to resume from."""
        if not math.isfinite(loss):
            raise FewtagError(f"Training diverged by episode {step.episodes.stop}. Lower --rate.")
        standing, score = self.standing, None
        if self.validation_stacks and self.team.leads:
            score = self.learner.validate(self.validation_stacks, self.validation.inputs)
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
        trained_on = [*self.training.digests, *self.validation.digests]
        header, tensors = Record(self.run, self.split, best.episode, trained_on).pack()
        design, _ = self.learner.model.pack()
        CHECKPOINT.save(self.out, design | header, self.standing.best | tensors)
        plot_log(log_paths(self.out)[1], self.standing.history)
        self.resume_file.unlink()
        score = "" if best.validation_map is None else f", validation mAP {best.validation_map:.1f}"
        log.info("Wrote %s: the weights of episode %d%s.", self.out, best.episode, score)


def _sampler(pool: LabelTable, recipe: Recipe) -> Sampler | PairSampler:
    if recipe.on_pairs:
        return PairSampler(pool, recipe.seed)
    return Sampler(pool, recipe.shape, recipe.seed)


def _validation_shape(pool: LabelTable, training: Shape) -> Shape | None:
    """Labels first, as few images show two validation classes; as many ways as there can be."""
    shape = replace(training, sampler="labels-first", supports="any", queries=training.n_query)
    ways = min(int(usable_supports(pool, shape)[1].sum()), training.ways)
    return replace(shape, ways=ways) if ways >= 2 else None
