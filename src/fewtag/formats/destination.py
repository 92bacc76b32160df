"""Choosing where tags go, and in which format."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import LinkFolder, Output
from fewtag.formats import cvat, folders, jsonl, label_studio, plain
from fewtag.formats.sidecars.writer import Changes, add_tags
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable

log = logging.getLogger(__name__)
SUFFIXES = {"csv": ".csv", "jsonl": ".jsonl", "label-studio": ".json", "cvat": ".xml"}
KINDS = (*SUFFIXES, "links", "xmp", "txt")
_WRITERS = {
    "csv": plain.write_results,
    "jsonl": jsonl.write_results,
    "label-studio": label_studio.write_results,
    "cvat": cvat.write_results,
    "links": folders.write_links,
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
            return cls(kind, out, False, [LinkFolder(out, force)])
        if out.suffix.lower() != SUFFIXES[kind]:
            raise FewtagError(f"A {kind} file ends in {SUFFIXES[kind]}. Give --out such a name.")
        inputs = list(inputs)
        paths = (out, label_studio.config_path(out)) if kind == "label-studio" else (out,)
        return cls(kind, out, False, [Output(path, force, inputs) for path in paths])

    def write(self, labels: Sequence[str], results: Iterable[Result]) -> Changes | None:
        """Returns the changes to sidecars, if that is what it wrote."""
        if self.out is None:
            return add_tags("xmp" if self.kind == "xmp" else "txt", labels, results, self.dry_run)
        with self._outputs[0].writing() as scratch:
            _WRITERS[self.kind](scratch, labels, results)
            if self.kind == "label-studio":
                with self._outputs[1].writing() as config:
                    label_studio.config_path(scratch).replace(config)
        return None

    def write_table(self, table: LabelTable) -> Changes | None:
        if self.out and self.kind in ("csv", "jsonl"):
            with self._outputs[0].writing() as scratch:
                (plain if self.kind == "csv" else jsonl).write_table(scratch, table)
            return None
        unknown = table.answers == Answer.UNKNOWN
        # Elsewhere a missing tag is a no, so such an image must not pass for a finished one.
        open_rows = unknown.any(1)
        if open_rows.any():
            log.warning(
                "%s cannot say 'unknown', which %d images need. CSV and JSON Lines can.",
                self.kind,
                open_rows.sum(),
            )
        results = (
            Result(
                row.image,
                list(compress(table.labels, yes)),
                source="predicted" if is_open else "given",
                answered=list(compress(table.labels, known)),
            )
            for row, yes, is_open, known in zip(
                table.rows, table.present, open_rows, ~unknown, strict=True
            )
            if known.any() or not is_open
        )
        return self.write(table.labels, results)
