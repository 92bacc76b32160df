"""Reading labels or results, whatever format they are in."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fewtag._common.errors import FewtagError, listing
from fewtag.formats import answers, folders, jsonl
from fewtag.formats.detect import detect
from fewtag.formats.reading import AUTOMATIC, Reading
from fewtag.formats.sidecars import reader as sidecars
from fewtag.formats.tables import plain
from fewtag.formats.tables.shapes import table_from
from fewtag.formats.tables.sheets import read_grid
from fewtag.formats.tools import (
    celeba,
    coco,
    cvat,
    fiftyone,
    imaterialist,
    label_studio,
    labelme,
    voc,
    yolo,
)
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable, Row

log = logging.getLogger(__name__)


def _sidecars(kind: str, root: Path, reading: Reading) -> LabelTable:
    return sidecars.read_table(root, kind, keep_guesses=reading.guesses == "keep")


_READERS: dict[str, tuple[str, Callable[[Path, Reading], LabelTable]]] = {
    "table": ("a table", lambda path, reading: table_from(read_grid(path, reading), reading)),
    "jsonl": ("JSON records", jsonl.read_table),
    "answers": ("a review's answers", lambda path, _: answers.read_table(path)),
    "coco": ("COCO", coco.read_table),
    "voc": ("Pascal VOC", lambda path, _: voc.read_table(path)),
    "yolo": ("YOLO", lambda path, _: yolo.read_table(path)),
    "label-studio": ("Label Studio", label_studio.read_table),
    "cvat": ("CVAT", cvat.read_table),
    "labelme": ("labelme", lambda path, _: labelme.read_table(path)),
    "fiftyone": ("FiftyOne", lambda path, _: fiftyone.read_table(path)),
    "txt": (".txt sidecars", partial(_sidecars, "txt")),
    "xmp": ("XMP sidecars", partial(_sidecars, "xmp")),
    "embedded": ("keywords in the photos", partial(_sidecars, "embedded")),
    "folders": ("a folder per label", folders.read_table),
    "celeba": ("CelebA", lambda path, _: celeba.read_table(path)),
    "imaterialist": ("iMaterialist", lambda path, _: imaterialist.read_table(path)),
}


def read_labels(path: Path, reading: Reading = AUTOMATIC) -> LabelTable:
    """One row per image, and a note of how the file was read. The images need not exist."""
    kind, files = detect(path, reading)
    title, read = _READERS[kind]
    parts = [read(file, reading) for file in files]
    table = parts[0] if len(parts) == 1 else LabelTable.concat(parts, lacking=Answer.UNLISTED)
    if not table.rows and not (kind in ("answers", "table") and table.labels):
        raise FewtagError(f"{path} lists no images. Add a row such as: photo.jpg,cat;dog")
    table = table.merged(
        [(os.path.normpath(row.image), row.split, row.digest) for row in table.rows]
    )
    how = f"{title} ({parts[0].how})" if parts[0].how else title
    log.info("Read %s as %s: %s.", listing(files), how, table.summary())
    if kind == "folders" and not reading.format and sidecars.has_tags(path, "embedded", among=20):
        log.warning("The photos also have keywords. For those, add --read format=embedded.")
    return replace(table, format=kind)


def scored_results(path: Path, table: LabelTable) -> tuple[list[str], list[Result]] | None:
    """If `table` was read from a result of `tag`: its labels, and its rows with their scores."""
    if not table.has_scores or not path.is_file():
        return None
    places = {row.reference: row.image for row in table.rows}
    results = [
        replace(one, image=places.get(row.reference, one.image)) for row, one in read_results(path)
    ]
    names = (name for one in results for name in (*one.scores, *one.labels))
    return list(dict.fromkeys(names)), results


def read_results(path: Path) -> list[tuple[Row, Result]]:
    if not path.is_file():
        raise FewtagError(f"There is no file {path}. Check the path.")
    return list((jsonl if path.suffix.lower() == ".jsonl" else plain).read_results(path))
