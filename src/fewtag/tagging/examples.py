"""Reading a user's examples, and checking their images before any long work."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import compress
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
from fewtag.labels.results import Question
from fewtag.labels.table import Answer, LabelTable, Row
from fewtag.tagging.replies import as_replies, read_replies

if TYPE_CHECKING:
    from pandas import DataFrame

log = logging.getLogger(__name__)
ExamplesLike: TypeAlias = (
    "PathLike | Sequence[PathLike] | LabelTable | DataFrame | Mapping[Any, Any]"
    " | Iterable[tuple[ImageLike | Question, Any]]"
)
MAX_EXAMPLES = 5_000
_CHECK_SIDE = 32


@dataclass(frozen=True)
class Examples:
    """Distinct pictures: row i of `table` has `digests[i]`.

    pictures: those that are in memory, under the paths that their rows give them.
    """

    table: LabelTable = field(default_factory=LabelTable)
    digests: list[str] = field(default_factory=list)
    pictures: dict[Path, Picture] = field(default_factory=dict)

    def sources(self) -> list[Source]:
        """Return each row's file, or its picture in memory."""
        return [self.pictures.get(row.image, row.image) for row in self.table.rows]


def read_examples(
    given: ExamplesLike,
    folder: Iterable[Path],
    reading: Reading,
    progress: Progress,
    only: Sequence[str] = (),
) -> Examples:
    """Return the answers of all that is `given`, with one row for each distinct picture.

    A label that one of several files never names is unknown on that file's pictures. But a file
    with no label at all lists pictures that show none, and is a firm no for every label.

    folder: the images being tagged, which a row may name by their file name alone.
    only: the labels to keep, if not all.
    """
    reading = replace(reading, as_examples=True)
    sources = _as_sources(given)
    tables = []
    pictures: dict[Path, Picture] = {}
    for source in sources:
        table, in_memory = _read(source, reading)
        tables.append(table)
        pictures |= in_memory
    tables = _with_useful_answers(tables, only)

    # Listing a large folder takes time, and most label files need none of it.
    folder_files = cache(lambda: list(folder))
    for number, source in enumerate(sources):
        table = _found_by_content(tables[number], folder_files, progress)
        tables[number] = _found_by_name(table, source, folder_files, reading, pictures)
    table = tables[0] if len(tables) == 1 else LabelTable.concat(tables)
    _check_count(table, sources)
    for name in reading.groups:
        if name not in table.fields:
            raise FewtagError(
                f"The examples have no column {name!r} to make a group of. Name its labels, "
                f"as in {name}=cat,dog."
            )

    pictures |= unpack(row.image for row in table.rows)
    table = measured(table, pictures)
    digests = _checked_digests(table.rows, Examples(table, [], pictures).sources(), progress)
    return Examples(table.merged(digests), list(dict.fromkeys(digests)), pictures)


def unreadable(row: Row, reason: object) -> FewtagError:
    """Return the error for an example whose picture cannot be used."""
    return FewtagError(f"{row.origin}: cannot use {row.image}: {reason}. Replace or remove it.")


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _as_sources(given: ExamplesLike) -> list[Any]:
    """Return the several label files that were given, or the one thing."""
    if isinstance(given, list | tuple) and given and all(map(_is_path, given)):
        return list(given)
    if isinstance(given, Iterator):
        return [list(given)]
    return [given]


def _read(source: Any, reading: Reading) -> tuple[LabelTable, dict[Path, Picture]]:
    if _is_path(source):
        return read_labels(Path(source), reading), {}
    if isinstance(source, LabelTable):
        return source, {}
    replies = as_replies(source)
    if replies is not None:
        return read_replies(replies)
    if holds_pictures(source) and isinstance(source, Sized) and len(source) > MAX_EXAMPLES:
        raise _too_many([source])
    return read_objects(source, reading)


def _with_useful_answers(tables: list[LabelTable], only: Sequence[str]) -> list[LabelTable]:
    """Return the tables with only the wanted labels, and without the rows that say nothing."""
    wanted = Vocabulary(label for table in tables for label in table.labels)
    if only:
        wanted = Vocabulary([wanted.names[wanted.column(label)] for label in only])
    useful = []
    for table in tables:
        if not table.labels:
            table = table.with_labels(wanted.names)
            table.answers[:] = Answer.NO
            useful.append(table)
            continue
        if only:
            labels = [label for label in table.labels if wanted.find(label) is not None]
            table = table.only_labels(labels)
        says_something = table.answers.any(1)
        if table.unusual is not None:
            says_something |= np.array([row.unlabelled for row in table.rows], bool)
        useful.append(table.select(np.flatnonzero(says_something)))
    return useful


def _found_by_content(
    table: LabelTable, folder_files: Callable[[], list[Path]], progress: Progress
) -> LabelTable:
    """Find the moved pictures of rows that have a digest. A name alone could be another's."""
    lost = [bool(row.digest) and not row.image.is_file() for row in table.rows]
    if not any(lost):
        return table
    # A review knows a picture by its pixels, and earlier ones knew it by its file's bytes.
    wanted = {row.digest for row in compress(table.rows, lost)}
    paths: dict[str, Path] = {}
    for by_pixels in (False, True):
        if not wanted <= paths.keys():
            for source, digest in hashed(folder_files(), Cache(), progress, by_pixels):
                if isinstance(digest, str):
                    paths[digest] = name_of(source)
    rows = list(table.rows)
    gone = []
    for number in np.flatnonzero(lost):
        if rows[number].digest in paths:
            rows[number] = replace(rows[number], image=paths[rows[number].digest])
        else:
            gone.append(number)
    if gone:
        log.warning(
            "Left out the answers of %d pictures that are gone or changed, such as %s.",
            len(gone),
            rows[gone[0]].reference,
        )
    return replace(table, rows=rows).select(np.setdiff1d(np.arange(len(rows)), gone))


def _found_by_name(
    table: LabelTable,
    source: Any,
    folder_files: Callable[[], list[Path]],
    reading: Reading,
    pictures: dict[Path, Picture],
) -> LabelTable:
    def listed_when_needed() -> Iterator[Path]:
        yield from folder_files()

    path = Path(source) if _is_path(source) else None
    missing = reading.missing or ("skip" if path and path.is_dir() else "stop")
    if missing == "stop":
        _check_count(table, [source])
    root = folder_of(path) if path else None
    return locate_images(table, root, listed_when_needed(), missing, in_memory=pictures)


def _check_count(table: LabelTable, sources: list[Any]) -> None:
    if len({row.image for row in table.rows}) > MAX_EXAMPLES:
        raise _too_many(sources)


def _too_many(sources: list[Any]) -> FewtagError:
    name = listing(filter(_is_path, sources)) or "The list of examples"
    return FewtagError(
        f"{name} has over {MAX_EXAMPLES:,} examples, which is the limit. Keep fewer."
    )


def _checked_digests(rows: Sequence[Row], sources: list[Source], progress: Progress) -> list[str]:
    """Return each picture's digest. Decode it too, unless an earlier run already did."""
    store = Cache()
    digests = []
    for row, (_, digest) in zip(rows, hashed(sources, store), strict=True):
        if isinstance(digest, ImageError):
            raise unreadable(row, digest)
        digests.append(digest)

    row_of = {cache_key("readable", digest): number for number, digest in enumerate(digests)}
    known = store.get(list(row_of))
    with threads() as pool:
        jobs = {}
        for key, number in row_of.items():
            if key not in known:
                jobs[key] = pool.submit(_check_readable, rows[number], sources[number])
        for job in track(list(jobs.values()), "Checking examples", progress):
            job.result()
    store.put(dict.fromkeys(jobs, b"yes"))
    return digests


def _check_readable(row: Row, source: Source) -> None:
    try:
        with open_image_file(source) as (file, _):
            decode(file, _CHECK_SIDE)
    except ImageError as error:
        raise unreadable(row, error) from error
