"""The file in which a review keeps its labels and answers, read as examples."""

from dataclasses import replace
from pathlib import Path

from fewtag._common.errors import ImageError
from fewtag.formats.answers.edits import FILE_KEY
from fewtag.formats.answers.log import AnswerLog, is_answers
from fewtag.formats.answers.migrations import is_known_by_path
from fewtag.images.content import content_digest, pixel_digest
from fewtag.labels.table import LabelTable

__all__ = ["is_answers", "read_table"]


def read_table(path: Path) -> LabelTable:
    """Return the answers with their boxes, groups and moved cuts.

    Each row has a digest, by which its picture can be found if it has moved.
    """
    store = AnswerLog.read(path).store()
    paths = {
        picture: _path_of(picture, store.place(picture)) for picture in store.answered_pictures
    }
    table = store.table(paths)
    for number, picture in enumerate(paths):
        if is_known_by_path(picture):
            table.rows[number] = replace(table.rows[number], digest="")
    return table


def _path_of(picture: str, place: Path | None) -> Path:
    """Return the picture's place or, if another picture is there now, a name that no file has."""
    digest = picture.removeprefix(FILE_KEY)
    if place is None:
        return Path(digest)
    if is_known_by_path(picture):
        return place
    digest_of = content_digest if picture.startswith(FILE_KEY) else pixel_digest
    try:
        is_replaced = digest_of(place) != digest
    except ImageError:
        return place
    return place.with_stem(f"{place.stem} (replaced {digest[:8]})") if is_replaced else place
