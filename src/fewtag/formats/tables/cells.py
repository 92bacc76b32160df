"""What one cell of a table holds: a file's name, a number or a list."""

import re
from collections.abc import Mapping
from typing import Any

from fewtag.images.kinds import SUFFIXES

Cell = str | tuple[str, ...]
"""A text, or a list where the format has lists."""
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?")
_PICTURE_WITHOUT_FILE = re.compile(r"^<image \d+>$|\.parquet#\d+$", re.IGNORECASE)


def is_file_name(cell: Cell) -> bool:
    """Return whether a cell names a picture: on disk, at an address, in memory or in Parquet."""
    if not isinstance(cell, str):
        return False
    if _suffix(cell) in SUFFIXES:
        return True
    address_without_query = cell.partition("?")[0]
    if "/" in cell and _suffix(address_without_query) in SUFFIXES:
        return True
    return bool(_PICTURE_WITHOUT_FILE.search(cell))


def number_of(cell: Cell) -> float | None:
    """Return the number in a cell, written with a decimal point or a decimal comma, or None."""
    if isinstance(cell, str) and _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    return None


def is_fraction(cell: Cell) -> bool:
    """Return whether a cell holds a number between 0 and 1, and neither of them."""
    number = number_of(cell)
    return number is not None and 0 < number < 1


def cell_of(value: Any) -> Cell:
    """Return a value from a format that has types, as the text that a person would see."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | set):
        is_nested = any(isinstance(item, Mapping | list | tuple | set) for item in value)
        if is_nested:
            return str(list(value))
        texts = [str(cell_of(item)) for item in value]
        return tuple(text for text in texts if text)
    is_nan = value != value
    if value is None or is_nan:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()
