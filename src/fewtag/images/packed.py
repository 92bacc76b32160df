"""Pictures packed into a table: a Parquet file with image bytes, or a Hugging Face `Dataset`."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.extras import require
from fewtag.images.pictures import Picture, Source

_PACKED_NAME = re.compile(r"(.+\.parquet)#\d{1,12}", re.IGNORECASE)
_ROWS_AT_ONCE = 32


def holds_pictures(source: object) -> bool:
    """Return whether it is a Parquet file or a `Dataset`. Nothing is read yet."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".parquet" and os.path.isfile(source)  # noqa: PTH113
    return hasattr(source, "with_format")


def pictures_of(source: Any) -> Iterator[Source]:
    """Yield each row's picture, called `data.parquet#12` in a file and else `<image 12>`."""
    for number, record in enumerate(records_of(source)):
        columns = [key for key, value in record.items() if is_picture(value)]
        if len(columns) > 1 and "image" not in columns:
            raise FewtagError(
                f"{title_of(source)} has pictures under {listing(columns)}. Keep one such column, "
                "or call it 'image'."
            )
        if not columns and not number and "image" not in record:
            raise FewtagError(
                f"{title_of(source)} has no column of pictures, but {listing(record)}."
            )
        value = record.get(columns[0] if len(columns) == 1 else "image")
        yield picture_in(value, source, number) or Picture(_name(source, number), b"")


def picture_in(value: object, source: Any, number: int) -> Source | None:
    """Return the picture in a cell of row `number`. Hugging Face keeps its bytes or its path."""
    data = value.get("bytes") if isinstance(value, dict) else value
    path = value.get("path") if isinstance(value, dict) else value
    if isinstance(data, bytes):
        return Picture(_name(source, number), data)
    if isinstance(path, str):
        return Path(source).parent / path if _is_file(source) else Path(path)
    return None


def records_of(source: Any) -> Iterator[dict[str, Any]]:
    """Yield each row, with its pictures not decoded. Only a few are in memory at a time."""
    if not _is_file(source):
        if isinstance(source, dict):
            raise FewtagError(f"The data set has the splits {listing(source)}. Give one of them.")
        for batch in source.with_format("arrow").iter(_ROWS_AT_ONCE):
            yield from batch.to_pylist()
        return
    require("parquet", "A Parquet file", "pyarrow.parquet")
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with Path(source).open("rb") as file:
            for batch in parquet.ParquetFile(file).iter_batches(_ROWS_AT_ONCE):
                yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise unsound(source, error) from error


def features_of(source: Any) -> dict[str, Any]:
    """Return how Hugging Face describes the columns, which has the names of classes."""
    if not _is_file(source):
        return source.features.to_dict() if getattr(source, "features", None) else {}
    require("parquet", "A Parquet file", "pyarrow.parquet")
    from pyarrow import parquet

    with Path(source).open("rb") as file:
        metadata = parquet.read_schema(file).metadata or {}
    return json.loads(metadata.get(b"huggingface", b"{}")).get("info", {}).get("features", {})


def is_packed(image: Path) -> bool:
    """Return whether `image` names a row of a Parquet file that exists."""
    match = _PACKED_NAME.fullmatch(str(image))
    return bool(match and holds_pictures(match[1]))


def unpack(images: Iterable[Path]) -> dict[Path, Picture]:
    """Return the pictures of those `images` that are rows of Parquet files."""
    names_by_file: dict[str, dict[int, list[Path]]] = {}
    for image in filter(is_packed, images):
        file, _, number = str(image).rpartition("#")
        names_by_row = names_by_file.setdefault(file, {})
        names_by_row.setdefault(int(number), []).append(image)

    pictures = {}
    for file, names_by_row in names_by_file.items():
        needed_rows = islice(pictures_of(file), max(names_by_row) + 1)
        for row, picture in enumerate(needed_rows):
            if isinstance(picture, Picture):
                for name in names_by_row.get(row, ()):
                    pictures[name] = Picture(name, picture.data)
    return pictures


def title_of(source: Any) -> str:
    """Return what a message calls `source`."""
    return str(source) if _is_file(source) else "The data set"


def unsound(path: Path, error: Exception) -> FewtagError:
    """Return the error for a Parquet file that cannot be read."""
    return FewtagError(f"{path} is not a sound Parquet file ({first_line(error)}).")


def is_picture(value: object) -> bool:
    """Return whether a cell holds a picture: bytes, or Hugging Face's pair of bytes and path."""
    if isinstance(value, dict):
        return "bytes" in value and "path" in value
    return isinstance(value, bytes)


def _is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _name(source: Any, number: int) -> Path:
    return Path(f"{source}#{number}" if _is_file(source) else f"<image {number}>")
