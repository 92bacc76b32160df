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
from fewtag.tagging.registry import MethodLike

require("torch", "fewtag.research")

from fewtag.papers import benchmark as measuring
from fewtag.papers.benchmark import Protocol, Report
from fewtag.papers.episodes import Episode, Sampler, Shape
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.training import loop
from fewtag.training.datasets import Dataset, open_dataset
from fewtag.training.recipe import Recipe
from fewtag.training.record import Record

__all__ = [
    "Batch",
    "Dataset",
    "Episode",
    "EpisodicMethod",
    "Report",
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
    """As `fewtag train`: write the best checkpoint to `out`, and return that path.

    `settings` are the command's other options, such as `episodes`, `count` and `shape`.
    """
    recipe = Recipe(method, str(encoder or Recipe.encoder), **settings)
    loop.train(dataset, recipe, Path(out), device, progress, force)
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
) -> Report:
    """As `fewtag benchmark`: measure the checkpoint `model`, or else `method` untrained.

    `settings` are `shape`, `classes`, `episodes`, `seed` and `names`.
    """
    protocol = Protocol(**settings)
    measuring.pool_to_test(dataset, protocol)
    record = None if model is None else Record.read(Path(model))
    opened = open_model(model, method, encoder, device)
    return measuring.benchmark(dataset, *opened, protocol, record, progress)
