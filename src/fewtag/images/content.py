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
from fewtag.images.pixel_data import pixel_data

MAX_FILE_BYTES = 2_000_000_000
_BYTES_AT_ONCE = 1 << 20


@contextmanager
def open_source(source: Source) -> Iterator[BinaryIO]:
    """Yield the open file. A raw file that has a JPEG beside it is that JPEG."""
    if isinstance(source, Picture):
        _check_size(len(source.data))
        yield io.BytesIO(source.data)
        return
    try:
        path = stand_in(source)
        status = path.stat()
        if S_ISDIR(status.st_mode):
            raise ImageError("it is a folder, or a folder that cannot be listed")
        if not S_ISREG(status.st_mode):
            raise ImageError("it is not a regular file")
        _check_size(status.st_size)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ImageError((error.strerror or str(error)).lower()) from error


@contextmanager
def open_image_file(source: Source) -> Iterator[tuple[BinaryIO, str]]:
    """Yield the open file and the SHA-256 of its bytes, in hex."""
    with open_source(source) as file:
        digest = _digest_of_bytes(file)
        file.seek(0)
        yield file, digest


def content_digest(source: Source) -> str:
    """Return the SHA-256 of the file's bytes, in hex."""
    with open_source(source) as file:
        return _digest_of_bytes(file)


def pixel_digest(source: Source) -> str:
    """Return a SHA-256 in hex that an edit of the metadata, such as a rating, does not change.

    Nothing is decoded. The EXIF orientation and the colour profile count as metadata. For a
    format without metadata, or a file that cannot be taken apart, this is `content_digest`.
    Users' stored files hold these digests, so the recipe must never change.
    """
    with open_source(source) as file:
        digest = hashlib.sha256()
        byte_count = 0
        try:
            for piece in pixel_data(file):
                digest.update(piece)
                byte_count += len(piece)
        except ValueError:
            return _digest_of_bytes(file)
        return digest.hexdigest() if byte_count else _digest_of_bytes(file)


def _digest_of_bytes(file: BinaryIO) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while piece := file.read(_BYTES_AT_ONCE):
        digest.update(piece)
    return digest.hexdigest()


def _check_size(size: int) -> None:
    if size == 0:
        raise ImageError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise ImageError(f"the file is over the limit of {MAX_FILE_BYTES / 1e9:g} GB")
