"""How label files name pictures: reading such a reference, and writing one."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from fewtag._common.errors import FewtagError
from fewtag.labels.table import Row

References = Callable[[Path], str]
_ADDRESS = re.compile(r"[a-z][a-z0-9]+://|/data/(upload|local-files)/", re.IGNORECASE)
_SCHEME_AND_HOST = re.compile(r"^\w+://[^/]*")
_WINDOWS_PATH = re.compile(r"[a-z]:[\\/]|\\\\", re.IGNORECASE)
# Label Studio puts this before the name of an uploaded file.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def row_at(folder: Path, origin: str, reference: str, split: str = "") -> Row:
    """Return the row for an image that a file in `folder` names, relatively or absolutely.

    An address, or a path on another system, is only ever looked for on disk by its ending.
    """
    if not reference or "\0" in reference:
        raise FewtagError(f"{origin} names no image. Add its path, or delete the line.")
    if _ADDRESS.match(reference):
        path = _path_in(reference)
        return row_at(folder, origin, path, split).anywhere(_endings(path))

    image = folder / reference
    if "\\" in reference and not os.path.lexists(image):
        image = folder / reference.replace("\\", "/")
    row = Row(image, origin, reference, split)
    if _WINDOWS_PATH.match(reference):
        return row.anywhere(_endings(reference))
    return row


def references_in(folder: Path) -> References:
    """Return how a file in the resolved `folder` names images: relatively, if they lie below."""

    @lru_cache
    def prefix_of(parent: str) -> str:
        place = Path(os.path.realpath(parent))
        if place == folder:
            return ""
        if place.is_relative_to(folder):
            place = place.relative_to(folder)
        return place.as_posix().removesuffix("/") + "/"

    def reference(image: Path) -> str:
        return prefix_of(os.path.dirname(image)) + image.name  # noqa: PTH120 (it is faster)

    return reference


def reference_to(image: Path, folder: Path) -> str:
    """Return how a file in the resolved `folder` names one image."""
    return references_in(folder)(image)


def _path_in(address: str) -> str:
    parts = urlsplit(_SCHEME_AND_HOST.sub("", address))
    query = parse_qs(parts.query)
    # Label Studio serves a local file as `/data/local-files/?d=PATH`.
    path = query["d"][0] if "d" in query else unquote(parts.path)
    return path.lstrip("/")


def _endings(reference: str) -> list[str]:
    """Return the shorter and shorter endings of a path."""
    parts = re.split(r"[\\/]", reference)
    endings = ["/".join(parts[start:]) for start in range(1, len(parts))]
    endings.append(_UPLOAD_PREFIX.sub("", parts[-1]))
    return endings
