"""What the text formats share: reading a file's text, and the paths written in it."""

import json
import os
from pathlib import Path
from typing import Any

from fewtag.errors import FewtagError, first_line
from fewtag.labels.table import Row

MAX_TEXT_BYTES = 1_000_000_000


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise FewtagError(f"{path} is over the limit of {MAX_TEXT_BYTES / 1e9:g} GB. Split it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FewtagError(
            f"{path} is not UTF-8 text. Save it again as UTF-8 ('CSV UTF-8' in a spreadsheet)."
        ) from error


def row_at(file: Path, line: int, reference: str, split: str = "") -> Row:
    """The row for an image that `file` names, relative to itself or absolutely."""
    origin = f"{file}, line {line}"
    if not reference or "\0" in reference:
        raise FewtagError(f"{origin} names no image. Add its path, or delete the line.")
    return Row(file.resolve().parent / reference, origin, reference, split)


def reference_to(image: Path, folder: Path) -> str:
    """How a file in the resolved `folder` names `image`: relatively if it lies below."""
    full = Path(os.path.realpath(image.parent), image.name)
    return (full.relative_to(folder) if full.is_relative_to(folder) else full).as_posix()


def read_json_object(path: Path) -> dict[str, Any]:
    """Outlines are dropped as they are parsed: they are most of a COCO file."""
    try:
        document = json.loads(read_text(path), object_hook=_without_outline)
    except (ValueError, RecursionError) as error:
        raise FewtagError(f"{path} is not valid JSON ({first_line(error)}). Correct it.") from error
    if not isinstance(document, dict):
        raise FewtagError(f"{path} does not hold a JSON object. Check that it is the right file.")
    return document


def _without_outline(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("segmentation", None)
    return entry
