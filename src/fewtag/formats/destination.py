"""Choosing where tags go, and in which format."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from itertools import compress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import LinkFolder, Output
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable

if TYPE_CHECKING:
    from fewtag.formats.sidecars.writer import Changes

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
    """`out` is None for sidecars, which go beside the images."""

    kind: str
    out: Path | None
    dry_run: bool = False
    _outputs: Sequence[Output | LinkFolder] = ()

    @classmethod
    def choose(
        cls,
        out: Path | None,
        to: str | None,
        dry_run: bool = False,
        inputs: Iterable[Path | None] = (),
        force: bool = False,
    ) -> "Destination":
        """Refuses, before any long work, what cannot or must not be written."""
        by_suffix = {suffix: kind for kind, suffix in SUFFIXES.items()}
        kind = to.lower() if to else by_suffix.get(out.suffix.lower()) if out else None
        if to and kind not in KINDS:
            raise FewtagError(
                f"There is no format {to!r} to write. Choose from {', '.join(KINDS)}."
            )
        if kind in ("xmp", "txt"):
            if out:
                raise FewtagError("Sidecars go beside the pictures. Leave --out out.")
            return cls(kind, None, dry_run)
        if out is None:
            raise FewtagError("Say where the tags go: --out FILE, or --to xmp or txt for sidecars.")
        if kind is None:
            raise FewtagError(
                f"Cannot write results to {out}. End its name in .csv or .jsonl, or give --to."
            )
        if dry_run:
            raise FewtagError("--dry-run goes with --to xmp or --to txt.")
        if kind == "links":
            return cls(kind, out, False, [LinkFolder(out, force, inputs)])
        if out.suffix.lower() != SUFFIXES[kind]:
            raise FewtagError(f"A {kind} file ends in {SUFFIXES[kind]}. Give --out such a name.")
        inputs = list(inputs)
        paths = (out, _writer(kind).config_path(out)) if kind == "label-studio" else (out,)
        return cls(kind, out, False, [Output(path, force, inputs) for path in paths])

    def write(self, labels: Sequence[str], results: Iterable[Result]) -> "Changes | None":
        """Returns the changes to sidecars, if that is what it wrote."""
        if self.out is None:
            from fewtag.formats.sidecars.writer import add_tags

            return add_tags("xmp" if self.kind == "xmp" else "txt", labels, results, self.dry_run)
        with self._writing() as scratch:
            if self.kind == "links":
                from fewtag.formats.folders import write_links

                write_links(scratch, labels, results)
            else:
                _writer(self.kind).write_results(scratch, labels, results)
        return None

    def write_table(self, table: LabelTable) -> "Changes | None":
        known = table.answers != Answer.UNKNOWN
        if self.kind not in ("csv", "jsonl") and not known.all():
            log.warning(
                "%s cannot say 'unknown', which %d images need. CSV and JSON Lines can.",
                self.kind,
                (~known.all(1)).sum(),
            )
        if self.kind in _MODULES:
            with self._writing() as scratch:
                _writer(self.kind).write_table(scratch, table)
            return None
        if any(row.boxes for row in table.rows):
            log.warning("%s cannot hold boxes, so they are left out.", self.kind)
        results = (
            Result(
                row.image,
                list(compress(table.labels, yes)),
                source="given",
                answered=list(compress(table.labels, answered)),
            )
            for row, yes, answered in zip(table.rows, table.present, known, strict=True)
            if answered.any()
        )
        return self.write(table.labels, results)

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        with self._outputs[0].writing() as scratch:
            if self.kind != "label-studio":
                yield scratch
                return
            try:
                yield scratch
                with self._outputs[1].writing() as config:
                    _writer(self.kind).config_path(scratch).replace(config)
            finally:
                _writer(self.kind).config_path(scratch).unlink(missing_ok=True)


def _writer(kind: str) -> ModuleType:
    return import_module(f"fewtag.formats.{_MODULES[kind]}")
