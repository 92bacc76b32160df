"""The labels of a Parquet file or a Hugging Face `Dataset`, which may hold the pictures too."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.files import real
from fewtag.formats.tables.grid import MAX_CELLS, Grid
from fewtag.formats.tables.marks import mark_of
from fewtag.formats.text import check_size
from fewtag.images import packed
from fewtag.images.pictures import Source, name_of


def read_parquet(path: Path) -> Grid:
    """A picture's bytes stay in the file. Its cell says where: `data.parquet#12`."""
    require("parquet", "A Parquet file", "pyarrow.parquet")
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with path.open("rb") as file:
            facts = parquet.read_metadata(file)
    except (pa.ArrowException, OSError) as error:
        raise packed.unsound(path, error) from error
    groups = map(facts.row_group, range(facts.num_row_groups))
    check_size(path, sum(group.total_byte_size for group in groups))
    if facts.num_rows * facts.num_columns > MAX_CELLS:
        raise FewtagError(f"{path} is over the limit of {MAX_CELLS:,} cells. Split it.")

    def reference(picture: Source) -> str:
        name = name_of(picture)
        return str(name.relative_to(path.parent) if name.is_relative_to(path.parent) else name)

    return grid_of(path, real(path.parent), reference)


def grid_of(source: Any, folder: Path, reference: Callable[[Source], str]) -> Grid:
    """`reference` gives the text that stands for a picture. Rows count from 0, as in Python."""
    features, objects = packed.features_of(source), []
    for number, record in enumerate(packed.records_of(source)):
        named = {key: _by_name(value, features.get(key)) for key, value in record.items()}
        for key, value in record.items():
            if packed.is_picture(value):
                picture = packed.picture_in(value, source, number)
                named[key] = picture and reference(picture)
        # Hugging Face gives the class -1 to a row that nobody has labelled.
        if not any(record[key] == -1 and named[key] is None for key in record):
            # A class is one name, whatever commas or spaces are in it.
            classes = [key for key in named if _is_class(features.get(key))]
            objects.append((number, named | {key: [named[key]] for key in classes}))
    return Grid.of_objects(packed.title_of(source), folder, objects, "row")


def _is_class(feature: Any) -> bool:
    names = feature.get("names") if isinstance(feature, dict) else None
    return isinstance(names, list) and not all(map(mark_of, names))


def _by_name(value: Any, feature: Any) -> Any:
    """`value` with each class number replaced by its name."""
    if isinstance(feature, list):
        feature = {"feature": feature[0]}
    if not isinstance(feature, dict):
        return value
    if isinstance(value, list):
        return [_by_name(one, feature.get("feature", feature)) for one in value]
    if isinstance(value, dict):
        inner = feature.get("feature", feature)
        return {key: _by_name(one, inner.get(key)) for key, one in value.items()}
    names = feature.get("names")
    if isinstance(names, list) and isinstance(value, int):
        return names[value] if 0 <= value < len(names) else None
    return value
