"""Episodes, training and benchmarks from Python, for fewtag's methods and for your own."""

# A missing extra is explained before anything imports PyTorch.
# ruff: noqa: E402

from pathlib import Path
from typing import Any

from fewtag._common.extras import require
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag.core.method import Space
from fewtag.tagging.model import open_model
from fewtag.tagging.registry import DEFAULT_METHOD, MethodLike, method_name

require("torch", "fewtag.research")

from fewtag.papers.benchmark import BenchmarkProtocol, BenchmarkReport, pool_to_test, run_benchmark
from fewtag.papers.episodes import Episode, Sampler
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.trainer import EpisodicTrainer
from fewtag.training import loop
from fewtag.training.datasets import Dataset, open_dataset
from fewtag.training.meta.trainer import CalibratorTrainer
from fewtag.training.recipe import Recipe
from fewtag.training.record import TrainingRecord
from fewtag.training.shape import Shape
from fewtag.training.trainer import Trainer

__all__ = [
    "Batch",
    "BenchmarkReport",
    "Dataset",
    "Episode",
    "EpisodicMethod",
    "Sampler",
    "Shape",
    "Space",
    "State",
    "Support",
    "benchmark",
    "open_dataset",
    "train",
]


def train(
    dataset: Dataset,
    out: PathLike,
    *,
    method: MethodLike = "protonet",
    encoder: PathLike | None = None,
    device: str = "auto",
    force: bool = False,
    progress: Progress = silent,
    **settings: Any,
) -> Path:
    """Train as `fewtag train` does, write the best checkpoint to `out`, and return that path.

    `settings` are the command's other options, such as `episodes`, `count` and `shape`.
    """
    recipe = Recipe(method, str(encoder or Recipe.encoder), **settings)
    loop.train(trainer_for(method), dataset, recipe, Path(out), device, progress, force)
    return Path(out)


def benchmark(
    dataset: Dataset,
    *,
    method: MethodLike | None = None,
    model: PathLike | None = None,
    encoder: PathLike | None = None,
    device: str = "auto",
    progress: Progress = silent,
    **settings: Any,
) -> BenchmarkReport:
    """Measure the checkpoint `model`, or else `method` untrained, as `fewtag benchmark` does.

    `settings` are `shape`, `classes`, `episodes`, `seed` and `names`.
    """
    protocol = BenchmarkProtocol(**settings)
    pool_to_test(dataset, protocol)  # This refuses too little data before an encoder is opened.
    record = None if model is None else TrainingRecord.read(Path(model))
    opened_model, cached_encoder = open_model(model, method, encoder, device)
    return run_benchmark(dataset, opened_model, cached_encoder, protocol, record, progress)


def trainer_for(method: MethodLike) -> type[Trainer]:
    """Return the trainer of a method. The default method has its own kind of episodes."""
    if method_name(method) == DEFAULT_METHOD:
        return CalibratorTrainer
    return EpisodicTrainer
