"""The metrics log of a training run."""

import csv
import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields

from fewtag.training.plots import Panel, plot


@dataclass(frozen=True)
class LogEntry:
    """One line of the log. `loss` is the mean since the line before, and mAP is in percent."""

    episode: int
    loss: float
    rate: float
    validation_map: float | None


def log_as_csv(history: Sequence[LogEntry]) -> bytes:
    """Return the log as a table with a header."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(field.name for field in fields(LogEntry))
    for entry in history:
        writer.writerow(astuple(entry))
    return text.getvalue().encode()


def log_as_png(history: Sequence[LogEntry]) -> bytes:
    """Return a plot of the loss and, if the run was validated, of the validation mAP."""
    episodes = [entry.episode for entry in history]
    losses = [entry.loss for entry in history]
    maps = [entry.validation_map for entry in history if entry.validation_map is not None]
    panels = [Panel("training loss", {"": losses})]
    if len(maps) == len(history):
        panels.append(Panel("validation mAP (%)", {"": maps}))
    return plot("episodes", episodes, panels)
