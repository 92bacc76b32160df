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
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_errors = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_SECONDS_BETWEEN_LINES = 15
_SECONDS_BEFORE_FIRST_LINE = 3
cautions: list[str] = []
"""The warnings of this command so far, for its report."""


def say(message: str) -> None:
    _errors.print("\n".join(map(printable, message.split("\n"))))


def printable(text: str) -> str:
    """A file's name may hold line breaks, codes that a terminal would obey, or no Unicode."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: repr(found[0])[1:-1], text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned Markdown, which reads well in a terminal and pastes into a document."""
    lines = [[printable(cell).replace("|", r"\|") for cell in line] for line in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        sys.stdout.write(f"| {' | '.join(cells)} |\n")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


class _Display:
    """A `Progress`: a bar on a terminal, and elsewhere a line now and then."""

    def __init__(self) -> None:
        self._activity: str | None = None
        self._bar: tuple[Progress, TaskID] | None = None

    def __call__(self, activity: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done >= total or activity != self._activity:
            self.close()
            if done >= total:
                return
            self._activity, self._start = activity, (now, done)
            self._next_line = now + _SECONDS_BEFORE_FIRST_LINE
            if _errors.is_terminal:
                from rich.progress import (
                    BarColumn,
                    MofNCompleteColumn,
                    Progress,
                    TimeRemainingColumn,
                )

                columns = ("{task.description}", BarColumn(), MofNCompleteColumn())
                bar = Progress(
                    *(*columns, TimeRemainingColumn(), "left"),
                    console=_errors,
                    transient=True,
                    redirect_stdout=sys.stdout.isatty(),
                )
                self._bar = bar, bar.add_task(activity, total=total, completed=done)
                bar.start()
        started, done_then = self._start
        if self._bar:
            self._bar[0].update(self._bar[1], completed=done)
        elif now >= self._next_line and done > done_then:
            left = timedelta(seconds=round((now - started) / (done - done_then) * (total - done)))
            say(f"{activity}: {done:,} of {total:,}, {left} left")
            self._next_line = now + _SECONDS_BETWEEN_LINES

    def close(self) -> None:
        if self._bar:
            self._bar[0].stop()
        self._activity = self._bar = None


show_progress = _Display()


class _Notes(logging.Handler):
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
    logger, handler = logging.getLogger("fewtag"), _Notes()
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
