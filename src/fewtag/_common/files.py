"""Writing a file so that a failure never costs what was there."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewtag._common.errors import FewtagError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, and move it onto `path` once the block has succeeded."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        scratch.touch()
        mode = (path if path.exists() else scratch).stat().st_mode
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.chmod(mode)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def check_output(path: Path, inputs: Iterable[Path | None], flag: str = "--out") -> None:
    """Refuse, before any long work, an output that cannot or must not be written."""
    if path.is_dir():
        raise FewtagError(f"{path} is a folder. Give {flag} a file name.")
    if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
        raise FewtagError(f"{path} is an input of this command. Give {flag} another name.")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FewtagError(f"Cannot write in {folder}. Give {flag} a place that is writable.")
