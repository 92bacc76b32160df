"""The file in which a review keeps its labels and answers, read as examples."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag.formats.answers.edits import UNSEEN
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.images.content import content_digest
from fewtag.labels.table import LabelTable

__all__ = ["is_answers", "read_table"]


def read_table(path: Path) -> LabelTable:
    """The answers with their boxes, groups and moved cuts. Each row has its picture's digest."""
    log = AnswerLog.read(path)
    store = log.store()
    table = store.table({one: _path(one, store.place(one)) for one in store.pictures})
    if log.version > 1:
        return table
    # Version 1 never knew the content, so only its name can find a picture that has moved.
    rows = [replace(row, digest="") if row.digest[0] == UNSEEN else row for row in table.rows]
    return replace(table, rows=rows)


def _path(picture: str, place: Path | None) -> Path:
    """Where another picture has taken the place, a name that no file has."""
    if place is None:
        return Path(picture)
    with suppress(ImageError):
        if picture[0] != UNSEEN and content_digest(place) != picture:
            return place.with_stem(f"{place.stem} (replaced {picture[:8]})")
    return place
