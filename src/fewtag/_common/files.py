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
    """Yield an empty file that is gone afterwards. An error in writing it names `path`."""
    # Samba marks a file as hidden if its name starts with a dot, and a rename keeps the mark.
    scratch = real(path).with_name(f"fewtag-{uuid.uuid4().hex}.partial")
    scratch.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.touch()
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        names_another_file = error.filename and str(error.filename) != str(scratch)
        if error.errno and not names_another_file:
            error.filename = str(path)
        raise


def move_into_place(scratch: Path, path: Path) -> None:
    """Replace `path` by `scratch` in one step. Permissions are kept, and a link stays a link."""
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, scratch)
    scratch.replace(real(path))


def real(path: Path) -> Path:
    """Return `path.resolve()`, which before Python 3.13 raises on a link to itself."""
    return Path(os.path.realpath(path))


def state_folder() -> Path:
    """Return where fewtag keeps notes on the user's files. Unlike the cache, it is not cleared."""
    return user_state_path("fewtag")


def state_file(topic: str, about: Path) -> Path:
    """Return the place for a note on the user's file or folder `about`."""
    name = hashlib.sha256(os.fsencode(real(about))).hexdigest()
    return state_folder() / topic / name
