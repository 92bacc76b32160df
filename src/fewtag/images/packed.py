"""Pictures packed into a table: a Parquet file with image bytes, or a Hugging Face `Dataset`."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line, listing
from fewtag._common.extras import require
from fewtag.images.pictures import Picture, Source

_PACKED_NAME = re.compile(r"(.+\.parquet)#(\d+)", re.IGNORECASE)
_ROWS_AT_ONCE = 32


def holds_pictures(source: object) -> bool:
    """Whether it is a Parquet file or a `Dataset`. Nothing is read yet."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() == ".parquet" and os.path.isfile(source)  # noqa: PTH113
    return hasattr(source, "with_format")


def pictures_of(source: Any) -> Iterator[Source]:
    """Row 12 of a file is called `data.parquet#12`, and of a `Dataset` `<image 12>`."""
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
    """The picture in one cell of row `number`. Hugging Face keeps its bytes, or else its path."""
    data, path = (
        (value.get("bytes"), value.get("path")) if isinstance(value, dict) else (value, value)
    )
    if isinstance(data, bytes):
        return Picture(_name(source, number), data)
    if isinstance(path, str):
        return (Path(source).parent if _is_file(source) else Path()) / path
    return None


def records_of(source: Any) -> Iterator[dict[str, Any]]:
    """Each row, with its pictures not decoded. Only a few rows are in memory at a time."""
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
    """How Hugging Face describes the columns, which is where the names of classes are."""
    if not _is_file(source):
        return source.features.to_dict() if getattr(source, "features", None) else {}
    require("parquet", "A Parquet file", "pyarrow.parquet")
    from pyarrow import parquet

    with Path(source).open("rb") as file:
        described = (parquet.read_schema(file).metadata or {}).get(b"huggingface", b"{}")
    return json.loads(described).get("info", {}).get("features", {})


def is_packed(image: Path) -> bool:
    """Whether `image` names a row of a Parquet file that exists."""
    named = _PACKED_NAME.fullmatch(str(image))
    return bool(named and holds_pictures(named[1]))


def unpack(images: Iterable[Path]) -> dict[Path, Picture]:
    """The pictures of those `images` that are rows of Parquet files."""
    wanted: dict[str, dict[int, list[Path]]] = {}
    for image in images:
        if is_packed(image) and (named := _PACKED_NAME.fullmatch(str(image))):
            wanted.setdefault(named[1], {}).setdefault(int(named[2]), []).append(image)
    return {
        image: Picture(image, picture.data)
        for file, rows in wanted.items()
        for number, picture in zip(range(max(rows) + 1), pictures_of(file), strict=False)
        for image in rows.get(number, ())
        if isinstance(picture, Picture)
    }


def title_of(source: Any) -> str:
    return str(source) if _is_file(source) else "The data set"


def unsound(path: Path, error: Exception) -> FewtagError:
    return FewtagError(f"{path} is not a sound Parquet file ({first_line(error)}).")


def _is_file(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_picture(value: object) -> bool:
    return isinstance(value, bytes) or (isinstance(value, dict) and {"bytes", "path"} <= set(value))


def _name(source: Any, number: int) -> Path:
    return Path(f"{source}#{number}" if _is_file(source) else f"<image {number}>")
