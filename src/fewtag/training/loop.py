"""The episodic training loop: steps, validation, the log, resuming, and the checkpoint."""

import json
import logging
import math
import statistics
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, SupportsFloat

from fewtag._common.arrays import Arrays
from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.progress import Progress, silent
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.forward import is_out_of_memory
from fewtag.tagging.registry import method_name
from fewtag.training.datasets import Dataset
from fewtag.training.devices import choose_training_device
from fewtag.training.files import RunFiles, TrainingState
from fewtag.training.history import LogEntry
from fewtag.training.migrations import recipe_to_resume, upgrade_run
from fewtag.training.processes import join_processes
from fewtag.training.recipe import Recipe
from fewtag.training.record import TrainingRecord
from fewtag.training.trainer import Step, Trainer

log = logging.getLogger(__name__)
# Unless the recipe says otherwise, a run is validated 12 times, but within these intervals.
_VALIDATIONS = 12
_MIN_VALIDATION_INTERVAL = 50
_MAX_VALIDATION_INTERVAL = 1_000


def train(
    trainer_class: type[Trainer],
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
    if files.unfinished is not None:
        recipe = recipe_to_resume(recipe, files.unfinished.run)
    trainer_class.check(dataset, recipe)

    with join_processes(choose_training_device(device)) as processes:
        # Under torchrun, each process has a card of its own. Otherwise a frozen encoder runs where
        # it does in `tag`, even if training cannot, so that both use the same cached features.
        encoder_device = str(processes.device) if processes.device.type == "cuda" else device
        encoder = _open_encoder(recipe, encoder_device)
        try:
            trainer = trainer_class(dataset, recipe, encoder, processes)
            TrainingLoop(trainer, files, progress if processes.is_main else silent).run()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise FewtagError(
                f"A training step does not fit in the memory of {processes.device}. "
                "Lower --batch, --ways or --shots."
            ) from error


def describe_run(trainer_class: type[Trainer], dataset: Dataset, recipe: Recipe) -> dict[str, Any]:
    """Return the settings and a digest of the data, which together decide a run's result."""
    contents = []
    for pool in trainer_class.pools(dataset, recipe):
        references = [row.reference for row in pool.rows]
        contents.append((pool.labels, references, pool.present.tobytes()))

    run = asdict(recipe)
    run["method"] = method_name(recipe.method)
    run["data"] = cache_key(contents).hex()
    if not recipe.words:
        del run["words"]
    if not recipe.count:
        del run["count_form"]
    # It is compared with descriptions that were read back from JSON.
    return json.loads(json.dumps(run))


def _open_encoder(recipe: Recipe, device: str) -> CachedEncoder:
    cache = Cache()
    encoder = open_encoder(recipe.encoder, device, cache)
    if not recipe.fine_tune:
        encoder = fastest(encoder, cache)
    return CachedEncoder(encoder, cache)


class TrainingLoop:
    """One run of a trainer. Making it resumes any unfinished run, and loads the images."""

    def __init__(self, trainer: Trainer, files: RunFiles, progress: Progress) -> None:
        self.trainer = trainer
        self.files = files
        self.progress = progress
        recipe = trainer.recipe
        self.is_main = trainer.processes.is_main
        self.description = describe_run(type(trainer), trainer.dataset, recipe)
        batch = recipe.batch or trainer.default_batch()
        self.episodes_per_step = batch * trainer.processes.count

        self.history: list[LogEntry] = []
        self.best_weights: Arrays = {}
        if files.unfinished is not None:
            self._resume(files.unfinished)
        trainer.load(resumed=files.unfinished is not None, progress=progress)

        self.episodes = recipe.episodes or trainer.default_episodes()
        self.warm_up_episodes = trainer.warm_up_episodes(self.episodes)
        self.validate_every = recipe.validate_every or _validation_interval(self.episodes)

    def run(self) -> None:
        """Train to the last episode, and write the checkpoint."""
        first_episode = self.history[-1].episode if self.history else 0
        if first_episode > 0 and self.is_main:
            log.info("Resuming at episode %d.", first_episode)

        # Reading a loss waits for the GPU, so they are only read when they are logged.
        losses: list[SupportsFloat] = []
        for start in range(first_episode, self.episodes, self.episodes_per_step):
            self.progress("Training", start, self.episodes)
            step = self._step_from(start)
            losses.append(self.trainer.step(step))
            if self._is_validation_due(step):
                mean_loss = statistics.fmean(float(loss) for loss in losses)
                self._validate_and_save(step, mean_loss)
                losses = []
        self.progress("Training", self.episodes, self.episodes)

        if self.is_main:
            self._write_checkpoint()

    def _step_from(self, start: int) -> Step:
        stop = min(start + self.episodes_per_step, self.episodes)
        losses = [entry.loss for entry in self._entries_after_warm_up()]
        rate = self.trainer.learning_rate(start, losses)
        return Step(range(start, stop), rate, warming_up=start < self.warm_up_episodes)

    def _is_validation_due(self, step: Step) -> bool:
        intervals_before = step.episodes.start // self.validate_every
        intervals_after = step.episodes.stop // self.validate_every
        return intervals_after > intervals_before or step.episodes.stop == self.episodes

    def _validate_and_save(self, step: Step, loss: float) -> None:
        """Validate, add a line to the log, and save the state to resume from."""
        episode = step.episodes.stop
        if not math.isfinite(loss):
            raise FewtagError(f"Training diverged by episode {episode}. Lower --rate.")
        # Every process keeps the log, as the learning rate may follow its losses.
        validation_map = self.trainer.validate() if self.is_main else None
        entry = LogEntry(episode, loss, step.rate, validation_map)
        self.history.append(entry)
        if not self.is_main:
            return

        learner = self.trainer.learner
        if entry is self._best_entry():
            self.best_weights = learner.weights()
        state = TrainingState(
            self._settings_to_resume(), self.history, self.best_weights, learner.snapshot()
        )
        self.files.save_state(state)

    def _entries_after_warm_up(self) -> list[LogEntry]:
        return [entry for entry in self.history if entry.episode > self.warm_up_episodes]

    def _best_entry(self) -> LogEntry:
        """Return the entry with the highest validation mAP. Of equals, that is the last."""
        candidates = self._entries_after_warm_up() or self.history
        return max(candidates, key=lambda entry: (entry.validation_map or 0, entry.episode))

    def _settings_to_resume(self) -> dict[str, Any]:
        """Return all that must be the same for a resumed run to end as an unbroken one would."""
        return self.description | {
            "episodes per step": self.episodes_per_step,
            "encoder weights": self.trainer.encoder.main.identity.fingerprint,
        }

    def _resume(self, state: TrainingState) -> None:
        settings = self._settings_to_resume()
        stored_settings = upgrade_run(state.run)
        changed = [name for name in settings if stored_settings.get(name) != settings[name]]
        if changed:
            raise FewtagError(
                f"{self.files.resume_file} is an unfinished run with other {listing(changed)}. "
                "Repeat its options, choose another --out, or delete it."
            )
        try:
            self.trainer.learner.restore(state.snapshot)
        except (LookupError, RuntimeError, ValueError) as error:
            raise FewtagError(
                f"{self.files.resume_file} does not fit the method as it is now "
                f"({first_line(error)}). Choose another --out, or delete it."
            ) from error
        self.history = list(state.history)
        self.best_weights = state.best_weights

    def _write_checkpoint(self) -> None:
        trainer = self.trainer
        best = self._best_entry()
        record = TrainingRecord(
            self.description, trainer.dataset.split, best.episode, trainer.digests
        )
        header, arrays = record.pack()
        header["design"] = asdict(trainer.learner.model.design)
        self.files.finish(header, self.best_weights | arrays, self.history)

        summary = f"the weights of episode {best.episode}"
        if best.validation_map is not None:
            summary += f", validation mAP {best.validation_map:.1f}"
        log.info("Wrote %s: %s.", self.files.checkpoint.path, summary)


def _validation_interval(episodes: int) -> int:
    interval = max(episodes // _VALIDATIONS, _MIN_VALIDATION_INTERVAL)
    return min(interval, _MAX_VALIDATION_INTERVAL)
