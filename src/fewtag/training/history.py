"""The metrics log of a training run."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from fewtag.training.plots import Panel, plot


@dataclass(frozen=True)
class LogEntry:
    """`loss` is the mean since the entry before. `validation_map` is in percent."""

    episode: int
    loss: float
    rate: float
    validation_map: float | None


def log_paths(checkpoint: Path) -> tuple[Path, Path]:
    """The table and the plot that go with a checkpoint."""
    return checkpoint.with_suffix(".metrics.csv"), checkpoint.with_suffix(".metrics.png")


def log_as_csv(history: Sequence[LogEntry]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([[one.name for one in fields(LogEntry)], *map(astuple, history)])
    return text.getvalue().encode()


def log_as_png(history: Sequence[LogEntry]) -> bytes:
    episodes = [entry.episode for entry in history]
    panels = [Panel("training loss", {"": [entry.loss for entry in history]})]
    scores = [entry.validation_map for entry in history if entry.validation_map is not None]
    if len(scores) == len(history):
        panels.append(Panel("validation mAP (%)", {"": scores}))
    return plot("episodes", episodes, panels)
