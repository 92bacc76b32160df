"""The files of a training run: its checkpoint, its log, and the state to resume from."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag._common.outputs import Output
from fewtag._common.storage import Format
from fewtag.tagging.model import CHECKPOINT
from fewtag.training.history import LogEntry, log_as_csv, log_as_png

RESUME = Format("training state", version=3, made_by="fewtag train", checked_from=2)


@dataclass(frozen=True)
class TrainingState:
    """All that an unfinished run needs to go on.

    run: the settings that the run began with. history: its log so far.
    best_weights: those that the checkpoint would get now. snapshot: the learner's.
    """

    run: dict[str, Any]
    history: list[LogEntry]
    best_weights: Arrays
    snapshot: Arrays


class RunFiles:
    """The files that go with the checkpoint `out`, and the state of any `unfinished` run there.

    Making one refuses, before the long work, any file that may not be replaced.
    """

    def __init__(self, out: Path, force: bool, inputs: Iterable[Path | None]) -> None:
        inputs = list(inputs)
        self.checkpoint = CHECKPOINT.output(out, force, inputs)
        self.resume_file = out.with_name(out.name + ".resume")
        self.unfinished = self._read_state() if self.resume_file.exists() else None
        log_path = out.with_suffix(".metrics.csv")
        self._log = Output(log_path, force or self._is_log_of_unfinished_run(log_path), inputs)
        self._plot = Output(out.with_suffix(".metrics.png"), force, inputs)

    def save_state(self, state: TrainingState) -> None:
        """Write the state to resume from, and the log so far."""
        header = {"run": state.run, "history": [asdict(entry) for entry in state.history]}
        arrays = nest("now", state.snapshot) | nest("best", state.best_weights)
        RESUME.save(self.resume_file, header, arrays)
        self._log.write_bytes(log_as_csv(state.history))

    def finish(self, header: dict[str, Any], arrays: Arrays, history: list[LogEntry]) -> None:
        """Write the checkpoint and the plot of the log, and delete the state to resume from."""
        CHECKPOINT.save(self.checkpoint, header, arrays)
        self.resume_file.unlink()
        self._plot.write_bytes(log_as_png(history))

    def _read_state(self) -> TrainingState:
        with RESUME.open(self.resume_file) as (header, arrays):
            return TrainingState(
                run=header["run"],
                history=[LogEntry(**entry) for entry in header["history"]],
                best_weights=unnest("best", arrays),
                snapshot=unnest("now", arrays),
            )

    def _is_log_of_unfinished_run(self, path: Path) -> bool:
        """Recognise the log by its content, as a run may have begun on another machine."""
        if self.unfinished is None or not path.is_file():
            return False
        return log_as_csv(self.unfinished.history).startswith(path.read_bytes())
