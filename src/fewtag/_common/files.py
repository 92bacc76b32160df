"""Writing a file so that a failure never costs what was there."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_state_path

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it onto `path` once the block has succeeded.

    This is for fewtag's own stores. A file that a user names goes through `Output`.
    """
    with scratch_beside(path) as scratch:
        yield scratch
        move_into_place(scratch, path)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """An empty hidden file that is gone afterwards. An error in writing it names `path`."""
    scratch = scratch_name(path)
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.touch()
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        if error.errno and str(error.filename or scratch) == str(scratch):
            error.filename = str(path)
        raise


def scratch_name(path: Path) -> Path:
    return real(path).with_name(f".{uuid.uuid4().hex}.partial")


def move_into_place(scratch: Path, path: Path) -> None:
    """All of the new bytes or none, with the old file's permissions. A link stays a link."""
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, scratch)
    scratch.replace(real(path))


def real(path: Path) -> Path:
    """`path.resolve()`, which before Python 3.13 raises on a link to itself."""
    return Path(os.path.realpath(path))


def state_file(topic: str, about: Path) -> Path:
    """A file of fewtag's about one of the user's. Unlike the cache, its folder is never cleared."""
    return user_state_path("fewtag") / topic / hashlib.sha256(os.fsencode(real(about))).hexdigest()
