"""The labels of a Parquet file or a Hugging Face `Dataset`, which may hold the pictures too."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.files import real
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.tables.sheet import MAX_CELLS, Sheet
from fewtag.formats.text import check_size
from fewtag.images import packed
from fewtag.images.pictures import Source, name_of

# Hugging Face gives this class to a row that nobody has labelled.
_UNLABELLED = -1


def read_parquet(path: Path) -> Sheet:
    """Return a Parquet file's table. A picture's cell says where it is: `data.parquet#12`."""
    require("parquet", "A Parquet file", "pyarrow.parquet")
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            metadata = parquet.read_metadata(file)
    except (pa.ArrowException, OSError) as error:
        raise packed.unsound(path, error) from error
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_size(path, sum(group.total_byte_size for group in row_groups))
    if metadata.num_rows * metadata.num_columns > MAX_CELLS:
        raise FewtagError(f"{path} is over the limit of {MAX_CELLS:,} cells. Split it.")

    def reference(picture: Source) -> str:
        name = name_of(picture)
        if name.is_relative_to(path.parent):
            name = name.relative_to(path.parent)
        return str(name)

    return sheet_of(path, real(path.parent), reference)


def sheet_of(source: Any, folder: Path, reference: Callable[[Source], str]) -> Sheet:
    """Return the table of a `Dataset` or a Parquet file. Rows count from 0, as in Python.

    `reference` gives the text that stands for a picture.
    """
    features = packed.features_of(source)
    records = []
    for number, record in enumerate(packed.records_of(source)):
        cells: dict[str, Any] = {}
        is_labelled = True
        for key, value in record.items():
            if packed.is_picture(value):
                picture = packed.picture_in(value, source, number)
                cells[key] = reference(picture) if picture else None
                continue
            cells[key] = _with_class_names(value, features.get(key))
            if value == _UNLABELLED and cells[key] is None:
                is_labelled = False
            if _is_class(features.get(key)):
                # In a list, a class stays one name, whatever commas or spaces are in it.
                cells[key] = [cells[key]]
        if is_labelled:
            records.append((number, cells))
    return Sheet.of_objects(packed.title_of(source), folder, records, "row")


def _is_class(feature: Any) -> bool:
    """Return whether a column's feature is a `ClassLabel` of more than a yes and a no."""
    names = feature.get("names") if isinstance(feature, dict) else None
    return isinstance(names, list) and not all(map(mark_of, names))


def _with_class_names(value: Any, feature: Any) -> Any:
    """Return `value` with each class number replaced by its name, or by None if it has none."""
    if isinstance(feature, list):
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict):
        return value
    inner_feature = feature.get("feature", feature)
    if isinstance(value, list):
        return [_with_class_names(item, inner_feature) for item in value]
    if isinstance(value, dict):
        return {key: _with_class_names(value[key], inner_feature.get(key)) for key in value}
    names = feature.get("names")
    if isinstance(names, list) and isinstance(value, int):
        return names[value] if 0 <= value < len(names) else None
    return value
