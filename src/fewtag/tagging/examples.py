"""Reading a user's examples, and checking their images before any long work."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fewtag._common.errors import FewtagError, ImageError, listing
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, track
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import hashed, threads
from fewtag.formats.boxes import measured
from fewtag.formats.locate import folder_of, locate_images
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels
from fewtag.formats.tables.objects import read_objects
from fewtag.images.content import open_image_file
from fewtag.images.decode import decode
from fewtag.images.packed import holds_pictures, unpack
from fewtag.images.pictures import ImageLike, Picture, Source, name_of
from fewtag.labels.names import Vocabulary
from fewtag.labels.table import LabelTable, Row

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)
ExamplesLike: TypeAlias = (
    "PathLike | Sequence[PathLike] | LabelTable | DataFrame | Mapping[Any, Any]"
    " | Iterable[tuple[ImageLike, Any]]"
)
MAX_EXAMPLES = 5_000
_CHECK_SIDE = 32


@dataclass(frozen=True)
class Examples:
    """Distinct pictures: row i of `table` has `digests[i]`."""

    table: LabelTable = field(default_factory=LabelTable)
    digests: list[str] = field(default_factory=list)
    pictures: dict[Path, Picture] = field(default_factory=dict)

    def sources(self) -> list[Source]:
        return [self.pictures.get(row.image, row.image) for row in self.table.rows]


def read_examples(
    given: ExamplesLike,
    folder: Iterable[Path],
    reading: Reading,
    progress: Progress,
    only: Sequence[str] = (),
) -> Examples:
    """`folder` holds the images being tagged, which a row may name by their file name alone.

    Of several label files all count, and a label that one never names is unknown on its pictures.
    With `only`, all other labels are left out.
    """
    sources: list[Any] = [given]
    if isinstance(given, list | tuple) and given and all(map(_is_path, given)):
        sources = list(given)
    read = [_read(source, reading) for source in sources]
    if only:
        known = Vocabulary(name for table, _ in read for name in table.labels)
        chosen = {known.column(name) for name in only}
        read = [
            (table.only_labels([one for one in table.labels if known.find(one) in chosen]), held)
            for table, held in read
        ]
    tables, pictures = [], {name: one for _, held in read for name, one in held.items()}
    for source, (table, _), others in zip(sources, read, tee(folder, len(read)), strict=True):
        # A row of unknowns teaches nothing.
        table = table.select(np.flatnonzero(table.answers.any(1) | (not table.labels and not only)))
        by_content, by_name = tee(others)
        table = _by_content(table, by_content, progress)
        tables.append(_located(table, source, by_name, reading, pictures))
    table = tables[0] if len(tables) == 1 else LabelTable.concat(tables)
    _check_count(table, sources)
    if lacking := [name for name in reading.groups if name not in table.fields]:
        raise FewtagError(
            f"The examples have no column {lacking[0]!r} to make a group of. Name its labels, "
            f"as in {lacking[0]}=cat,dog."
        )
    pictures |= unpack(row.image for row in table.rows)
    table = measured(table, pictures)
    digests = _checked_digests(table.rows, Examples(table, [], pictures).sources(), progress)
    return Examples(table.merged(digests), list(dict.fromkeys(digests)), pictures)


def unreadable(row: Row, reason: object) -> FewtagError:
    return FewtagError(f"{row.origin}: cannot use {row.image}: {reason}. Replace or remove it.")


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _read(source: Any, reading: Reading) -> tuple[LabelTable, dict[Path, Picture]]:
    if _is_path(source):
        return read_labels(Path(source), reading), {}
    if holds_pictures(source) and isinstance(source, Sized) and len(source) > MAX_EXAMPLES:
        raise _too_many([source])
    return (source, {}) if isinstance(source, LabelTable) else read_objects(source, reading)


def _located(
    table: LabelTable,
    source: Any,
    others: Iterable[Path],
    reading: Reading,
    pictures: dict[Path, Picture],
) -> LabelTable:
    path = Path(source) if _is_path(source) else None
    missing = reading.missing or ("skip" if path and path.is_dir() else "stop")
    if missing == "stop":
        _check_count(table, [source])
    return locate_images(table, path and folder_of(path), others, missing, in_memory=pictures)


def _check_count(table: LabelTable, sources: list[Any]) -> None:
    if len({row.image for row in table.rows}) > MAX_EXAMPLES:
        raise _too_many(sources)


def _too_many(sources: list[Any]) -> FewtagError:
    name = listing(filter(_is_path, sources)) or "The list of examples"
    return FewtagError(
        f"{name} has over {MAX_EXAMPLES:,} examples, which is the limit. Keep fewer."
    )


def _by_content(table: LabelTable, folder: Iterable[Path], progress: Progress) -> LabelTable:
    """Find the moved pictures of rows that have a digest. A name alone could be another's."""
    lost = {at for at, row in enumerate(table.rows) if row.digest and not row.image.is_file()}
    if not lost:
        return table
    places = {digest: name_of(path) for path, digest in hashed(list(folder), Cache(), progress)}
    gone = [at for at in sorted(lost) if table.rows[at].digest not in places]
    if gone:
        log.warning(
            "Left out the answers of %d pictures that are gone or changed, such as %s.",
            len(gone),
            table.rows[gone[0]].reference,
        )
    rows = [
        replace(row, image=places.get(row.digest, row.image)) if at in lost else row
        for at, row in enumerate(table.rows)
    ]
    return replace(table, rows=rows).select(np.setdiff1d(np.arange(len(rows)), gone))


def _checked_digests(rows: Sequence[Row], sources: list[Source], progress: Progress) -> list[str]:
    """Decode each picture, unless an earlier run already did."""
    cache, digests = Cache(), []
    for row, (_, found) in zip(rows, hashed(sources, cache), strict=True):
        if isinstance(found, ImageError):
            raise unreadable(row, found)
        digests.append(found)
    places = {cache_key("readable", digest): at for at, digest in enumerate(digests)}
    known = cache.get(list(places))
    with threads() as pool:
        checks = {
            key: pool.submit(_check, rows[at], sources[at])
            for key, at in places.items()
            if key not in known
        }
        for check in track(list(checks.values()), "Checking examples", progress):
            check.result()
    cache.put(dict.fromkeys(checks, b"yes"))
    return digests


def _check(row: Row, source: Source) -> None:
    try:
        with open_image_file(source) as (file, _):
            decode(file, _CHECK_SIDE)
    except ImageError as error:
        raise unreadable(row, error) from error
