"""Everything that the command prints: notes and progress on stderr, tables on stdout."""

import io
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.cells import cell_len, set_cell_size
from rich.console import Console

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_SECONDS_BETWEEN_LINES = 15
_SECONDS_BEFORE_FIRST_LINE = 3
cautions: list[str] = []
"""The warnings of this command so far, for its report."""


def say(message: str) -> None:
    """Print a note on stderr."""
    lines = [printable(line) for line in message.split("\n")]
    _errors.print("\n".join(lines))


def printable(text: str) -> str:
    """Return `text` with escapes for line breaks, a terminal's codes and what is not Unicode.

    A file's name may hold any of them.
    """
    return _UNPRINTABLE.sub(lambda match: repr(match[0])[1:-1], text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned Markdown, which reads well in a terminal and pastes into a document."""
    lines = []
    for row in (headings, *rows):
        lines.append([printable(cell).replace("|", r"\|") for cell in row])
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = map(set_cell_size, line, widths)
        sys.stdout.write(f"| {' | '.join(cells)} |\n")


def percent(share: float | None) -> str:
    """Return a share from 0 to 1 in percent, or a dash if there is none."""
    return "-" if share is None else f"{100 * share:.1f}"


class _Bar:
    """The progress of one activity, on a terminal."""

    def __init__(self, activity: str, done: int, total: int) -> None:
        from rich import progress

        self._display = progress.Progress(
            "{task.description}",
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            "left",
            console=_errors,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        self._task = self._display.add_task(activity, total=total, completed=done)
        self._display.start()

    def update(self, done: int, total: int) -> None:
        self._display.update(self._task, completed=done, total=total)

    def close(self) -> None:
        self._display.stop()


class _OccasionalLines:
    """The progress of one activity, in a log."""

    def __init__(self, activity: str, done: int) -> None:
        self._activity = activity
        self._done_at_start = done
        self._start_time = time.monotonic()
        self._next_line_time = self._start_time + _SECONDS_BEFORE_FIRST_LINE

    def update(self, done: int, total: int) -> None:
        now = time.monotonic()
        if now < self._next_line_time or done <= self._done_at_start:
            return
        seconds_per_step = (now - self._start_time) / (done - self._done_at_start)
        time_left = timedelta(seconds=round(seconds_per_step * (total - done)))
        say(f"{self._activity}: {done:,} of {total:,}, {time_left} left")
        self._next_line_time = now + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        pass


class _ProgressDisplay:
    """A `Progress` that shows the current activity, until it is done or another starts."""

    def __init__(self) -> None:
        self._activity = ""
        self._view: _Bar | _OccasionalLines | None = None

    def __call__(self, activity: str, done: int, total: int) -> None:
        if done >= total or activity != self._activity:
            self.close()
        if done >= total:
            return
        self._activity = activity
        if self._view:
            self._view.update(done, total)
        elif _errors.is_terminal:
            self._view = _Bar(activity, done, total)
        else:
            self._view = _OccasionalLines(activity, done)

    def close(self) -> None:
        if self._view:
            self._view.close()
        self._view = None


show_progress = _ProgressDisplay()


class _Notes(logging.Handler):
    """Prints the library's log, and keeps its warnings in `cautions`."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())
        if record.levelno >= logging.WARNING:
            cautions.append(record.getMessage())


@contextmanager
def reporting() -> Iterator[None]:
    """Print the library's notes while a command runs."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Not every label or file name fits the output's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("fewtag")
    handler = _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    cautions.clear()
    try:
        # A picture that cannot be read gets its own row, and one that can needs no remark.
        for decoder in ("PIL", "tifffile"):
            logging.getLogger(decoder).setLevel(logging.CRITICAL)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            yield
    finally:
        show_progress.close()
        logger.removeHandler(handler)
