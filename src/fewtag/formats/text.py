"""What the formats share: reading a file within limits, and the paths written in it."""

import codecs
import io
import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TextIO, TypeVar
from urllib.parse import parse_qs, unquote, urlsplit

import msgspec

from fewtag._common.errors import FewtagError, first_line
from fewtag.labels.table import Row

MAX_TEXT_BYTES = 1_000_000_000
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
_ADDRESS = re.compile(r"[a-z][a-z0-9]+://|/data/(upload|local-files)/", re.IGNORECASE)
_WINDOWS_PATH = re.compile(r"[a-z]:[\\/]|\\\\", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
T = TypeVar("T")
References = Callable[[Path], str]


class NoLabelsError(FewtagError):
    """A file is something else altogether, and not a label file with a fault."""


def check_size(path: Path, size: int | None = None) -> None:
    """`size` is that of the content, where the file is compressed."""
    if (path.stat().st_size if size is None else size) > MAX_TEXT_BYTES:
        raise FewtagError(f"{path} is over the limit of {MAX_TEXT_BYTES / 1e9:g} GB. Split it.")


def read_text(path: Path) -> str:
    """Return a file's text, with `\\n` for each line's end."""
    check_size(path)
    data = path.read_bytes()
    text = data.decode(encoding_of(data), errors="replace")
    return io.StringIO(text, newline=None).read()


def encoding_of(data: bytes) -> str:
    """Return the name of the codec for text in Unicode or in one of Windows' code pages."""
    import chardet

    guess = chardet.detect(data, include_encodings=_ENCODINGS, compat_names=False)
    return guess["encoding"] or "utf-8"


def read_json(path: Path, shape: type[T], kind: str) -> T:
    """Only what `shape` names is built. The outlines that fill a COCO file are skipped."""
    check_size(path)
    data = path.read_bytes()
    start = len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8)
    try:
        return msgspec.json.decode(memoryview(data)[start:], type=shape)
    except msgspec.ValidationError as error:
        raise FewtagError(f"{path} is not {kind} ({first_line(error)}). Correct it.") from error
    except RecursionError as error:
        raise FewtagError(f"{path} is nested too deeply to be {kind}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FewtagError(
            f"{path} is not valid JSON in UTF-8 ({first_line(error)}). Correct it."
        ) from error


def read_json_object(path: Path) -> dict[str, Any]:
    return read_json(path, dict[str, Any], "a JSON object")


def writing(path: Path) -> TextIO:
    """A file name that is not UTF-8 is written with escapes, which JSON reads back."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def row_at(folder: Path, origin: str, reference: str, split: str = "") -> Row:
    """The row for an image that a file in `folder` names, relatively or absolutely.

    An address, or a path on another system, is only ever looked for on disk by its ending.
    """
    if not reference or "\0" in reference:
        raise FewtagError(f"{origin} names no image. Add its path, or delete the line.")
    if _ADDRESS.match(reference):
        address = urlsplit(re.sub(r"^\w+://[^/]*", "", reference))
        place = parse_qs(address.query).get("d", [unquote(address.path)])[0].lstrip("/")
        return row_at(folder, origin, place, split).anywhere(_endings(place))
    image = folder / reference
    if "\\" in reference and not os.path.lexists(image):
        image = folder / reference.replace("\\", "/")
    row = Row(image, origin, reference, split)
    return row.anywhere(_endings(reference)) if _WINDOWS_PATH.match(reference) else row


def _endings(reference: str) -> list[str]:
    parts = re.split(r"[\\/]", reference)
    endings = ["/".join(parts[start:]) for start in range(1, len(parts))]
    return [*endings, _UPLOAD_PREFIX.sub("", parts[-1])]


def references_in(folder: Path) -> References:
    """How a file in the resolved `folder` names images: relatively if they lie below."""

    @lru_cache
    def start(parent: str) -> str:
        full = Path(os.path.realpath(parent))
        place = full.relative_to(folder) if full.is_relative_to(folder) else full
        return (place / "x").as_posix().removesuffix("x")

    return lambda image: start(os.path.dirname(image)) + image.name  # noqa: PTH120 (it is faster)


def reference_to(image: Path, folder: Path) -> str:
    return references_in(folder)(image)
