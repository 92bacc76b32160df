"""Reading labels or results, whatever format they are in."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fewtag._common.errors import FewtagError, listing
from fewtag.formats import answers, folders, jsonl
from fewtag.formats.detect import detect
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.sidecars import reader as sidecars
from fewtag.formats.tables.files import read_in_parts, read_sheet
from fewtag.formats.tables.results import results_in
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tools import (
    celeba,
    coco,
    cvat,
    fiftyone,
    imaterialist,
    label_studio_exports,
    labelme,
    voc,
    yolo,
)
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable, Row

log = logging.getLogger(__name__)
_RESULTS_AT_A_TIME = 2_000


class _Reader(NamedTuple):
    title: str
    read: Callable[[Path, Reading], LabelTable]


def _read_sheet(path: Path, reading: Reading) -> LabelTable:
    return table_from(read_sheet(path, reading), reading)


def _read_sidecars(kind: str, root: Path, reading: Reading) -> LabelTable:
    return sidecars.read_table(root, kind, reading.guesses == "keep", reading.encoding)


_READERS = {
    "table": _Reader("a table", _read_sheet),
    "jsonl": _Reader("JSON records", jsonl.read_table),
    "answers": _Reader("a review's answers", lambda path, _: answers.read_table(path)),
    "coco": _Reader("COCO", coco.read_table),
    "voc": _Reader("Pascal VOC", lambda path, _: voc.read_table(path)),
    "yolo": _Reader("YOLO", yolo.read_table),
    "label-studio": _Reader("Label Studio", label_studio_exports.read_table),
    "cvat": _Reader("CVAT", cvat.read_table),
    "labelme": _Reader("labelme", lambda path, _: labelme.read_table(path)),
    "fiftyone": _Reader("FiftyOne", lambda path, _: fiftyone.read_table(path)),
    "txt": _Reader(".txt sidecars", partial(_read_sidecars, "txt")),
    "xmp": _Reader("XMP sidecars", partial(_read_sidecars, "xmp")),
    "embedded": _Reader("keywords in the photos", partial(_read_sidecars, "embedded")),
    "folders": _Reader("a folder per label", folders.read_table),
    "celeba": _Reader("CelebA", lambda path, _: celeba.read_table(path)),
    "imaterialist": _Reader("iMaterialist", lambda path, _: imaterialist.read_table(path)),
}


def read_labels(path: Path, reading: Reading = AUTOMATIC) -> LabelTable:
    """Return one row per image, and log how the file was read. The images need not exist."""
    kind, files = detect(path, reading)
    reader = _READERS[kind]
    parts = [reader.read(file, reading) for file in files]
    table = parts[0] if len(parts) == 1 else LabelTable.concat(parts, lacking=Answer.UNLISTED)
    # A review, or a sheet of questions, may have labels and no answer yet.
    only_names_labels = kind in ("answers", "table") and table.labels
    if not table.rows and not only_names_labels:
        raise FewtagError(f"{path} lists no images. Add a row such as: photo.jpg,cat;dog")
    keys = [(os.path.normpath(row.image), row.split, row.digest) for row in table.rows]
    table = table.merged(keys)

    how = f"{reader.title} ({parts[0].how})" if parts[0].how else reader.title
    log.info("Read %s as %s: %s.", listing(files), how, table.summary())
    if kind == "folders" and not reading.format and sidecars.has_tags(path, "embedded", among=20):
        log.warning("The photos also have keywords. For those, add --read format=embedded.")
    return replace(table, format=kind)


def read_results(path: Path, encoding: str | None = None) -> Iterator[tuple[Row, Result]]:
    """Yield the results in a file from `tag`, without holding them all in memory."""
    if not path.is_file():
        raise FewtagError(f"There is no file {path}. Check the path.")
    if path.suffix.lower() in (".jsonl", ".ndjson", ".json"):
        yield from jsonl.read_results(path)
        return
    for sheet in read_in_parts(path, Reading(encoding=encoding), _RESULTS_AT_A_TIME):
        yield from results_in(sheet)


def scored_results(
    path: Path, table: LabelTable, encoding: str | None = None
) -> tuple[list[str], list[Result]] | None:
    """Return the labels and the results with their scores, if `table` was read from a result."""
    if not table.has_scores or not path.is_file():
        return None
    image_of_reference = {row.reference: row.image for row in table.rows}
    labels: dict[str, None] = {}
    results = []
    for row, result in read_results(path, encoding):
        results.append(replace(result, image=image_of_reference.get(row.reference, result.image)))
        labels.update(dict.fromkeys([*result.scores, *result.labels]))
    return list(labels), results
