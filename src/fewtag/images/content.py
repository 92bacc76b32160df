"""Opening an image file and naming it by its content."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from fewtag._common.errors import ImageError
from fewtag.images.find import stand_in
from fewtag.images.pictures import Picture, Source

MAX_FILE_BYTES = 2_000_000_000


@contextmanager
def open_image_file(path: Source) -> Iterator[tuple[BinaryIO, str]]:
    """Yield the open file and the SHA-256 of its bytes, in hex.

    A raw file that has a JPEG beside it is that JPEG.
    """
    if isinstance(path, Picture):
        _check_size(len(path.data))
        yield io.BytesIO(path.data), hashlib.sha256(path.data).hexdigest()
        return
    try:
        status = (path := stand_in(path)).stat()
        if S_ISDIR(status.st_mode):
            raise ImageError("it is a folder, or a folder that cannot be listed")
        if not S_ISREG(status.st_mode):
            raise ImageError("it is not a regular file")
        _check_size(status.st_size)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            yield file, digest
    except OSError as error:
        raise ImageError((error.strerror or str(error)).lower()) from error


def content_digest(path: Source) -> str:
    with open_image_file(path) as (_, digest):
        return digest


def _check_size(size: int) -> None:
    if size == 0:
        raise ImageError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise ImageError(f"the file is over the limit of {MAX_FILE_BYTES / 1e9:g} GB")
