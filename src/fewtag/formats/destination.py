"""Choosing where tags go, and in which format."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import compress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output
from fewtag.formats.links import LinkFolder
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable

if TYPE_CHECKING:
    from fewtag.formats.sidecars.changes import Changes

log = logging.getLogger(__name__)
SUFFIXES = {"csv": ".csv", "jsonl": ".jsonl", "label-studio": ".json", "cvat": ".xml"}
KINDS = (*SUFFIXES, "links", "xmp", "txt")
# Only the writer in use is imported: all of them would take a tenth of a second.
_MODULES = {
    "csv": "tables.plain",
    "jsonl": "jsonl",
    "label-studio": "tools.label_studio",
    "cvat": "tools.cvat",
}


@dataclass(frozen=True)
class Destination:
    """Where tags go: to a file, to a folder of links, or else to sidecars beside the pictures.

    `config` is the second file that Label Studio needs.
    """

    kind: str
    file: Output | None = None
    config: Output | None = None
    links: LinkFolder | None = None
    dry_run: bool = False

    @classmethod
    def choose(
        cls,
        out: Path | None,
        to: str | None,
        dry_run: bool = False,
        inputs: Iterable[Path | None] = (),
        force: bool = False,
    ) -> "Destination":
        """Return what `--out` and `--to` name. What cannot be written is refused right away."""
        kind = _kind_of(out, to)
        if kind in ("xmp", "txt"):
            if out:
                raise FewtagError("Sidecars go beside the pictures. Leave --out out.")
            return cls(kind, dry_run=dry_run)
        if out is None:
            raise FewtagError("Say where the tags go: --out FILE, or --to xmp or txt for sidecars.")
        if kind is None:
            raise FewtagError(
                f"Cannot write results to {out}. End its name in .csv or .jsonl, or give --to."
            )
        if dry_run:
            raise FewtagError("--dry-run goes with --to xmp or --to txt.")
        if kind == "links":
            return cls(kind, links=LinkFolder(out, force, inputs))
        if out.suffix.lower() != SUFFIXES[kind]:
            raise FewtagError(f"A {kind} file ends in {SUFFIXES[kind]}. Give --out such a name.")
        inputs = list(inputs)
        file = Output(out, force, inputs)
        if kind == "label-studio":
            return cls(kind, file, config=Output(_writer(kind).config_path(out), force, inputs))
        return cls(kind, file)

    def write(self, labels: Sequence[str], results: Iterable[Result]) -> "Changes | None":
        """Write a run's results, and return the changes to sidecars if that is what it wrote."""
        results = failing_if_none_read(results)
        if self.file:
            with self._writing(self.file) as scratch:
                _writer(self.kind).write_results(scratch, labels, results)
            return None
        results = map(_with_answers_named, results)
        if self.links:
            self.links.write(labels, results)
            return None
        from fewtag.formats.sidecars.writer import add_tags

        return add_tags("xmp" if self.kind == "xmp" else "txt", labels, results, self.dry_run)

    def write_table(self, table: LabelTable) -> "Changes | None":
        """Write a person's labels, and return what `write` does."""
        has_unknown = (table.answers == Answer.UNKNOWN).any(axis=1)
        if self.kind not in ("csv", "jsonl") and has_unknown.any():
            log.warning(
                "%s cannot say 'unknown', which %d images need. CSV and JSON Lines can.",
                self.kind,
                has_unknown.sum(),
            )
        if self.file:
            with self._writing(self.file) as scratch:
                _writer(self.kind).write_table(scratch, table)
            return None
        if any(row.boxes for row in table.rows):
            log.warning("%s cannot hold boxes, so they are left out.", self.kind)
        return self.write(table.labels, _as_results(table))

    @contextmanager
    def _writing(self, file: Output) -> Iterator[Path]:
        """Yield the scratch file for the writer, and put all that it wrote into place."""
        with file.writing() as scratch:
            if not self.config:
                yield scratch
                return
            config_scratch = _writer(self.kind).config_path(scratch)
            try:
                yield scratch
                config_bytes = config_scratch.read_bytes()
            finally:
                config_scratch.unlink(missing_ok=True)
        # Second, so that trouble with it cannot cost the result.
        self.config.write_bytes(config_bytes)


def failing_if_none_read(results: Iterable[Result]) -> Iterator[Result]:
    """Yield the results, and raise at their end if no picture could be read.

    A writer that consumes them then fails before it has replaced anything.
    """
    first_failure = None
    any_read = False
    for result in results:
        if not result.error:
            any_read = True
        elif first_failure is None:
            first_failure = f"{result.image}: {result.error}"
        yield result
    if first_failure and not any_read:
        raise FewtagError(f"No picture could be read, so nothing was written. {first_failure}.")


def _with_answers_named(result: Result) -> Result:
    """Return the result with all that a person said, in any way, under `answered`."""
    answered = result.answered
    if result.source == "given" and not answered:
        answered = result.labels  # A label that it leaves out is no firm no.
    return replace(result, answered=answered + result.corrected)


def _as_results(table: LabelTable) -> Iterator[Result]:
    """Yield a result for each row that says anything.

    A label that a row merely leaves out scores 0, but is not answered: it is no firm no.
    """
    for row, answers in zip(table.rows, table.answers, strict=True):
        present = list(compress(table.labels, answers == Answer.YES))
        answered = list(compress(table.labels, answers >= Answer.NO))
        scores = dict.fromkeys(compress(table.labels, answers != Answer.UNKNOWN), 0.0)
        scores.update(dict.fromkeys(present, 1.0))
        if scores:
            yield Result(row.image, present, scores, source="given", answered=answered)


def _kind_of(out: Path | None, to: str | None) -> str | None:
    if to:
        if to.lower() not in KINDS:
            choices = ", ".join(KINDS)
            raise FewtagError(f"There is no format {to!r} to write. Choose from {choices}.")
        return to.lower()
    for kind, suffix in SUFFIXES.items():
        if out and out.suffix.lower() == suffix:
            return kind
    return None


def _writer(kind: str) -> ModuleType:
    return import_module(f"fewtag.formats.{_MODULES[kind]}")
