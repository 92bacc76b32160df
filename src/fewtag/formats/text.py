"""Reading text and JSON within limits, and writing text."""

import codecs
import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO, TypeVar

import msgspec

from fewtag._common.errors import FewtagError, first_line

log = logging.getLogger(__name__)
T = TypeVar("T")
MAX_TEXT_BYTES = 1_000_000_000
# Larger JSON files are written by programs, and a second pass would double their cost.
_MOST_BYTES_CHECKED_FOR_KEYS = 50_000_000
_WITH_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")
_UNICODE = ("ascii", "utf-8", "utf-16-le", "utf-16-be", *_WITH_BYTE_ORDER_MARK)
# The Baltic and the Vietnamese one must be asked for: short Spanish or French passes for them.
_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# Below this, the text fits no language that chardet knows in any of the code pages.
_LEAST_CONFIDENCE = 0.001
_ENCODING_CURE = (
    "Save it as UTF-8, or name its code page: --read encoding=cp932 for Japanese, "
    "cp1252 for Western Europe."
)


class NoLabelsError(FewtagError):
    """A file is something else altogether, and not a label file with a fault."""


def check_size(path: Path, size: int | None = None) -> None:
    """Refuse a file that is too large. `size` is that of the content, if it is compressed."""
    if size is None:
        size = path.stat().st_size
    if size > MAX_TEXT_BYTES:
        raise FewtagError(f"{path} is over the limit of {MAX_TEXT_BYTES / 1e9:g} GB. Split it.")


def encoding_of(data: bytes) -> str:
    """Return the likeliest codec for text in Unicode or in one of Windows' code pages."""
    return _detected(data)[0]


def decoded(data: bytes, name: object, encoding: str | None = None) -> str:
    """Return the text of the file `name`. `encoding` is the user's word, if they gave one."""
    codec = _codec(data, name, encoding)
    with _explaining_bad_bytes(name, codec):
        return data.decode(codec)


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file to read it line by line, with `\\n` for each line's end."""
    check_size(path)
    codec = _codec(path.read_bytes(), path, encoding)
    with _explaining_bad_bytes(path, codec), path.open(encoding=codec) as file:
        yield file


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with `\\n` for each line's end."""
    with open_text(path, encoding) as file:
        return file.read()


def read_json(path: Path, shape: type[T], kind: str, check_keys: bool = True) -> T:
    """Return a JSON file as `shape`. `kind` says in messages what the file should be.

    Only what `shape` names is built, so the outlines that fill a COCO file are skipped.
    """
    check_size(path)
    data = path.read_bytes()
    start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    try:
        document = msgspec.json.decode(memoryview(data)[start:], type=shape)
    except msgspec.ValidationError as error:
        raise FewtagError(f"{path} is not {kind} ({first_line(error)}). Correct it.") from error
    except RecursionError as error:
        raise FewtagError(f"{path} is nested too deeply to be {kind}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FewtagError(
            f"{path} is not valid JSON in UTF-8 ({first_line(error)}). Correct it."
        ) from error
    if check_keys and len(data) <= _MOST_BYTES_CHECKED_FOR_KEYS:
        # The file is sound by now, whatever this second parser thinks of its skipped parts.
        with suppress(ValueError, RecursionError):
            json.loads(data, object_pairs_hook=lambda pairs: len(unique_keys(pairs, path)))
    return document


def read_json_object(path: Path) -> dict[str, Any]:
    """Return a JSON file that holds one object."""
    return read_json(path, dict[str, Any], "a JSON object")


def unique_keys(pairs: list[tuple[Any, T]], origin: object) -> dict[Any, T]:
    """Return the pairs as a dict. A repeated key is refused, where a parser keeps only the last."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        ((key, times),) = Counter(key for key, _ in pairs).most_common(1)
        raise FewtagError(f"{origin} has {key!r} {times} times, where it may stand once. Keep one.")
    return mapping


def writing(path: Path) -> TextIO:
    """Open a file to write. A file name that is not UTF-8 gets escapes, which JSON reads back."""
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def _detected(data: bytes) -> tuple[str, float]:
    """Return a codec's name, and how sure that is."""
    import chardet

    guess = chardet.detect(
        data,
        include_encodings=_UNICODE + _CODE_PAGES,
        max_bytes=len(data) + 1,
        compat_names=False,
    )
    return guess["encoding"] or "utf-8", guess["confidence"]


def _codec(data: bytes, name: object, encoding: str | None) -> str:
    """Return the codec for a file, and say so where that is a guess."""
    codec, confidence = _detected(data)
    if encoding and codec not in _WITH_BYTE_ORDER_MARK:
        return encoding
    if codec in _CODE_PAGES:
        if confidence < _LEAST_CONFIDENCE:
            raise FewtagError(f"It is unclear which letters {name} holds. {_ENCODING_CURE}")
        log.info("Read %s in code page %s. For another, add --read encoding=NAME.", name, codec)
    return codec


@contextmanager
def _explaining_bad_bytes(name: object, codec: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise NoLabelsError(f"{name} is not text in {codec}. {_ENCODING_CURE}") from error
