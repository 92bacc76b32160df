"""The files of a training run: its checkpoint, its log, and the state to resume from."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.outputs import Output
from fewtag._common.storage import Format
from fewtag.tagging.model import CHECKPOINT
from fewtag.training.history import LogEntry, log_as_csv, log_as_png, log_paths

RESUME = Format("training state", version=2, made_by="fewtag train", checked_from=2)


@dataclass
class RunState:
    """How far a run has come, and its best weights so far."""

    history: list[LogEntry] = field(default_factory=list)
    best: Arrays = field(default_factory=dict)

    @property
    def episode(self) -> int:
        return self.history[-1].episode if self.history else 0


@dataclass(frozen=True)
class Unfinished:
    """`run` has the settings that the run began with, and `snapshot` is the learner's."""

    run: dict[str, Any]
    run_state: RunState
    snapshot: Arrays


class RunFiles:
    """Making one refuses, before the long work, any file that may not be replaced."""

    def __init__(self, out: Path, force: bool, inputs: Iterable[Path | None]) -> None:
        inputs = list(inputs)
        self.checkpoint = CHECKPOINT.output(out, force, inputs)
        self.resume_file = out.with_name(out.name + ".resume")
        self.unfinished = self._read_state() if self.resume_file.exists() else None
        table, picture = log_paths(out)
        self._table = Output(table, force or self._is_log_so_far(table), inputs)
        self._picture = Output(picture, force, inputs)

    def save_state(self, state: Unfinished) -> None:
        history = state.run_state.history
        header = {"run": state.run, "history": [asdict(entry) for entry in history]}
        arrays = nest("now", state.snapshot) | nest("best", state.run_state.best)
        RESUME.save(self.resume_file, header, arrays)
        self._table.write_bytes(log_as_csv(history))

    def finish(self, header: dict[str, Any], arrays: Arrays, history: list[LogEntry]) -> None:
        CHECKPOINT.save(self.checkpoint, header, arrays)
        self.resume_file.unlink()
        self._picture.write_bytes(log_as_png(history))

    def _read_state(self) -> Unfinished:
        with RESUME.open(self.resume_file) as (header, arrays):
            history = [LogEntry(**entry) for entry in header["history"]]
            run_state = RunState(history, unnest("best", arrays))
            return Unfinished(header["run"], run_state, unnest("now", arrays))

    def _is_log_so_far(self, table: Path) -> bool:
        """A run that began on another machine or release has no receipt here for its log."""
        if self.unfinished is None or not table.is_file():
            return False
        return log_as_csv(self.unfinished.run_state.history).startswith(table.read_bytes())
