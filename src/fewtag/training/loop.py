"""The episodic training loop."""

import json
import logging
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.progress import Progress, silent
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.devices import choose_device
from fewtag.encoders.forward import is_out_of_memory
from fewtag.papers.course import EpisodeCourse
from fewtag.tagging.registry import method_name
from fewtag.training.datasets import Dataset
from fewtag.training.files import RunFiles, RunState, Unfinished
from fewtag.training.history import LogEntry
from fewtag.training.recipe import Recipe
from fewtag.training.record import Record
from fewtag.training.team import Team, join_team
from fewtag.training.trainable import Course, Step

log = logging.getLogger(__name__)
_GPU_BATCH = 16


def train(
    dataset: Dataset,
    recipe: Recipe,
    out: Path,
    device: str = "auto",
    progress: Progress = silent,
    force: bool = False,
    inputs: Iterable[Path | None] = (),
) -> None:
    """Train, and write the best checkpoint to `out`. The same call resumes a killed run.

    `force` replaces files that fewtag did not write, but never one of `inputs`.
    """
    files = RunFiles(out, force, inputs)
    # A state of version 1 names no form: there was only the paper's.
    if recipe.count and files.unfinished and "count_form" not in files.unfinished.run:
        recipe = replace(recipe, count_form="paper")
    # Each refuses, before the long work, data that it cannot draw from.
    if recipe.is_meta:
        from fewtag.training.meta.course import MetaCourse

        MetaCourse.check(dataset, recipe)
    else:
        EpisodeCourse.check(dataset, recipe)
    with join_team(torch.device(choose_device(device))) as team:
        try:
            Trainer(dataset, recipe, files, team, progress if team.leads else silent).train()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise FewtagError(
                f"A training step does not fit in the memory of {team.device}. "
                "Lower --batch, --ways or --shots."
            ) from error


def describe_run(dataset: Dataset, recipe: Recipe) -> dict[str, Any]:
    """The settings and data that decide a run's result, as they read back from JSON."""
    pools = [dataset.training_pool(recipe.on_pairs), dataset.validation_pool()]
    data = [
        (pool.labels, [row.reference for row in pool.rows], pool.present.tobytes())
        for pool in ([dataset.folder_pool()] if recipe.is_meta else pools)
    ]
    settings = asdict(recipe) | {"method": method_name(recipe.method)}
    for key, applies in (("words", recipe.words), ("count_form", recipe.count)):
        if not applies:
            del settings[key]
    return json.loads(json.dumps(settings | {"data": cache_key(data).hex()}))


class Trainer:
    def __init__(
        self, dataset: Dataset, recipe: Recipe, files: RunFiles, team: Team, progress: Progress
    ) -> None:
        self.recipe, self.files, self.team, self.progress = recipe, files, team, progress
        self.split = dataset.split
        cache = Cache()
        encoder = open_encoder(recipe.encoder, str(team.device), cache)
        self.encoder = CachedEncoder(
            encoder if recipe.fine_tune else fastest(encoder, cache), cache
        )
        # A fine-tuned encoder fills a GPU with one episode.
        roomy = team.device.type != "cpu" and not recipe.fine_tune and not recipe.is_meta
        self.per_step = (recipe.batch or (_GPU_BATCH if roomy else 1)) * team.size
        self.run = describe_run(dataset, recipe)
        self.course = self._course(dataset)
        self.learner = self.course.learner
        self.run_state = self._resumed(files.unfinished) if files.unfinished else RunState()
        self.course.load(bool(self.run_state.history), progress)
        self.episodes = recipe.episodes_for(self.course.images)
        self.period = recipe.validate_every or min(max(self.episodes // 12, 50), 1_000)
        self.warm_up = self.episodes // 2 if self.course.warms_up else 0

    def train(self) -> None:
        if self.team.leads and not self.course.validates and not self.recipe.is_meta:
            log.info("There are too few validation classes, so the last weights will be kept.")
        if self.team.leads and self.run_state.history:
            log.info("Resuming at episode %d.", self.run_state.episode)
        period, losses = self.period, []
        for start in range(self.run_state.episode, self.episodes, self.per_step):
            self.progress("Training", start, self.episodes)
            episodes = range(start, min(start + self.per_step, self.episodes))
            past = [one.loss for one in self.run_state.history if one.episode > self.warm_up]
            step = Step(episodes, self.recipe.rate_at(start, past), start < self.warm_up)
            losses.append(self.course.step(step))
            if episodes.stop // period > start // period or episodes.stop == self.episodes:
                self._take_stock(step, statistics.fmean(map(float, losses)))
                losses = []
        self.progress("Training", self.episodes, self.episodes)
        if self.team.leads:
            self._finish()

    def _course(self, dataset: Dataset) -> Course:
        if not self.recipe.is_meta:
            return EpisodeCourse(dataset, self.recipe, self.encoder, self.team)
        if self.team.size > 1:
            raise FewtagError("This method trains in one process. Run it without torchrun.")
        from fewtag.training.meta.course import MetaCourse

        return MetaCourse(dataset, self.recipe, self.encoder)

    def _take_stock(self, step: Step, loss: float) -> None:
        """Validate, log, and save the point to resume from."""
        if not math.isfinite(loss):
            raise FewtagError(f"Training diverged by episode {step.episodes.stop}. Lower --rate.")
        run_state, score = self.run_state, None
        if self.course.validates and self.team.leads:
            score = self.course.validate()
        run_state.history.append(LogEntry(step.episodes.stop, loss, step.rate, score))
        if not self.team.leads:
            return
        if self._best() is run_state.history[-1]:
            run_state.best = self.learner.weights()
        self.files.save_state(Unfinished(self._resumable(), run_state, self.learner.snapshot()))

    def _best(self) -> LogEntry:
        """The best on the validation classes after any warm-up, or without them the last."""
        if not self.course.validates:
            return self.run_state.history[-1]
        return max(
            self.run_state.history,
            key=lambda one: (one.episode > self.warm_up, one.validation_map or 0, one.episode),
        )

    def _resumable(self) -> dict[str, Any]:
        weights = self.encoder.main.identity.fingerprint
        return self.run | {"episodes per step": self.per_step, "encoder weights": weights}

    def _resumed(self, state: Unfinished) -> RunState:
        now, then = self._resumable(), {"count_form": "paper"} | state.run
        if changed := [key for key in now if then.get(key) != now[key]]:
            raise FewtagError(
                f"{self.files.resume_file} is an unfinished run with other {listing(changed)}. "
                "Repeat its options, choose another --out, or delete it."
            )
        try:
            self.learner.restore(state.snapshot)
        except (LookupError, RuntimeError, ValueError) as error:
            raise FewtagError(
                f"{self.files.resume_file} does not fit the method as it is now "
                f"({first_line(error)}). Choose another --out, or delete it."
            ) from error
        return state.run_state

    def _finish(self) -> None:
        best = self._best()
        header, arrays = Record(self.run, self.split, best.episode, self.course.digests).pack()
        header["design"] = asdict(self.learner.model.design)
        self.files.finish(header, self.run_state.best | arrays, self.run_state.history)
        score = "" if best.validation_map is None else f", validation mAP {best.validation_map:.1f}"
        out = self.files.checkpoint.path
        log.info("Wrote %s: the weights of episode %d%s.", out, best.episode, score)
