"""Putting fewtag's tags into sidecars, in place of its earlier ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.base import among, distinct, without
from fewtag.formats.sidecars.changes import Changes
from fewtag.formats.sidecars.finder import Finder
from fewtag.formats.sidecars.journal import Journal
from fewtag.formats.sidecars.layers import LayeredSidecar
from fewtag.formats.sidecars.ownership import sidecar_files
from fewtag.formats.sidecars.record import KINDS, Kind, Layer
from fewtag.images.packed import is_packed
from fewtag.labels.results import Result


def add_tags(
    kind: Kind, labels: Sequence[str], results: Iterable[Result], dry_run: bool
) -> Changes:
    """Write each result to its picture's sidecar, and return what changed. People's tags stay."""
    _check_labels(kind, labels)
    finder = Finder(KINDS[kind])
    journal_of = lru_cache(maxsize=8)(Journal)
    changes = Changes(dry_run)
    results_of_shots: dict[Path, Result] = {}
    for result in results:
        if result.error:
            continue
        image = result.image
        if is_packed(image):
            raise FewtagError(f"{image} is no file that a sidecar could lie beside. Write a table.")
        journal = journal_of(image.parent)
        with changes.skipping():
            if not image.is_file():
                if result.labels:
                    raise FewtagError(f"there is no picture {image}.")
                continue
            if not (result.labels or finder.existing(image) or journal.path.exists()):
                continue
            shot = finder.shot(image)
            if len(shot) > 1:
                # A raw file and its JPEG share a sidecar, so each gets the tags of both.
                result = _joined(results_of_shots.get(shot[0], result), result)
                results_of_shots[shot[0]] = result
            with journal.locked():
                files = sidecar_files(kind, image, finder, journal, is_needed=bool(result.labels))
                sidecars = [LayeredSidecar(file) for file in files if result.labels or file.claim]
                _write_result(sidecars, labels, result, changes)
    return changes


def _check_labels(kind: Kind, labels: Sequence[str]) -> None:
    for label in labels:
        for mark in KINDS[kind].forbidden:
            if mark in label:
                raise FewtagError(
                    f"In {kind} sidecars, {mark!r} would split the label {label!r}. Rename it."
                )
        if not label.strip("| "):
            raise FewtagError(f"In sidecars, the label {label!r} would be empty. Rename it.")


def _joined(first: Result, second: Result) -> Result:
    return replace(
        second,
        labels=distinct(first.labels + second.labels),
        answered=distinct(first.answered + second.answered),
    )


def _write_result(
    sidecars: list[LayeredSidecar], labels: Sequence[str], result: Result, changes: Changes
) -> None:
    """Bring one picture's sidecars up to date. A guess deleted from one stays out of all."""
    deleted = []
    for sidecar in sidecars:
        deleted += sidecar.layer.deleted
    changes.withheld += len(among(without(result.labels, result.answered), deleted))
    for sidecar in sidecars:
        layer = _next_layer(sidecar, distinct(deleted), labels, result)
        record = sidecar.record
        if record is None:
            if not layer.is_empty():
                changes.apply(sidecar, layer)
            continue
        lacks_record = sidecar.file.kind == "xmp" and not record.is_carried and not layer.is_empty()
        if layer != record.layer or layer != sidecar.layer or lacks_record:
            changes.apply(sidecar, layer)
        elif not changes.dry_run:
            # The file stays untouched, but the journal learns of any edit or move.
            refreshed = sidecar.refreshed(record)
            if refreshed != record:
                sidecar.file.journal.note(refreshed)


def _next_layer(
    sidecar: LayeredSidecar, deleted: list[str], labels: Sequence[str], result: Result
) -> Layer:
    """Return fewtag's layer after `result`.

    A guess gives way to any verdict on its label, but a person's yes only to a firm no.
    """
    old = sidecar.layer
    new_answers = among(result.labels, result.answered)
    answers = without(old.answers, result.answered) + new_answers
    deleted = without(deleted, new_answers)
    judged = [*result.scores, *result.answered] or labels
    guesses = without(old.tags, judged) + result.labels
    wanted = without(guesses, deleted) + answers

    # Those that stay keep their place and spelling, so that the same result changes nothing.
    tags = distinct(among(old.tags, wanted) + wanted)
    if tags:
        tags = sidecar.their_sidecar().lacking(tags)
    return Layer(
        tags=tags,
        answers=among(tags, answers),
        deleted=deleted,
        unproven=without(old.unproven, new_answers),
    )
