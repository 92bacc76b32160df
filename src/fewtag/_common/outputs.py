"""The one rule for what a user asks fewtag to write.

Nothing is replaced but fewtag's own unchanged result, unless it is forced. The rule is applied
when an output is named, which is before the long work, and again just before it is replaced.
"""

import errno
import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from fewtag._common import receipts
from fewtag._common.errors import FewtagError
from fewtag._common.files import move_into_place, real, scratch_beside, scratch_name

# What file managers leave in any folder that is looked at.
_VIEW_SETTINGS = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".directory"})


class Output:
    """A file that may be written. Making one refuses a file that may not.

    Not even `force` replaces one of `inputs`. `flag` is the option that named the file.
    A format that carries its own proof passes `is_own`, which then stands for the receipt.
    """

    def __init__(
        self,
        path: Path,
        force: bool = False,
        inputs: Iterable[Path | None] = (),
        flag: str = "--out",
        is_own: Callable[[Path], bool] | None = None,
    ) -> None:
        self.path, self._force, self._flag, self._is_own = path, force, flag, is_own
        _check_place(path, flag)
        if path.exists() and any(one and one.exists() and path.samefile(one) for one in inputs):
            raise FewtagError(f"{path} is an input of this command. Give {flag} another name.")
        if objection := self._objection():
            raise FewtagError(objection)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty scratch file beside the real one, which it replaces on success."""
        with scratch_beside(self.path) as scratch:
            yield scratch
            digest = _file_digest(scratch)
            target = _spare_name(self.path) if self._objection() else self.path
            move_into_place(scratch, target)
            if not self._is_own:
                receipts.record(target, digest)
        if target != self.path:
            raise _changed_meanwhile(self.path, target)

    def write_bytes(self, data: bytes) -> None:
        with self.writing() as scratch:
            scratch.write_bytes(data)

    def _objection(self) -> str | None:
        path, flag = self.path, self._flag
        if not path.exists():
            return None
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a regular file"
            return f"{path} is {kind}. Give {flag} a file name."
        status, cure = path.stat(), f"Give {flag} another name, or add --force to replace it."
        if self._force or status.st_size == 0:
            return None
        if not status.st_mode & stat.S_IWUSR:
            return f"{path} is read-only. {cure}"
        if self._is_own:
            other = f"{path} exists, and is not what this command writes. {cure}"
            return None if self._is_own(path) else other
        if not (digests := receipts.recorded(path)):
            return f"{path} exists, and fewtag has no record of writing it. {cure}"
        if _file_digest(path) not in digests:
            return f"{path} was changed after fewtag wrote it. {cure}"
        return None


class LinkFolder:
    """The same for a folder of symbolic links. Not even `force` replaces one with files in it."""

    def __init__(self, path: Path, force: bool = False, inputs: Iterable[Path | None] = ()) -> None:
        self.path, self._force = path, force
        _check_place(path, "--out")
        if any(one and real(one).is_relative_to(real(path)) for one in inputs):
            raise FewtagError(f"{path} holds an input of this command. Give --out another name.")
        if objection := self._objection():
            raise FewtagError(objection)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the path at which to make the new folder."""
        scratch, old = scratch_name(self.path), scratch_name(self.path)
        try:
            yield scratch
            target = _spare_name(self.path) if self._objection() else self.path
            digest = _tree_digest(scratch)
            if (place := real(target)).exists():
                place.rename(old)
            scratch.rename(place)
            receipts.record(target, digest)
            shutil.rmtree(old, ignore_errors=True)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        if target != self.path:
            raise _changed_meanwhile(self.path, target)

    def _objection(self) -> str | None:
        path = self.path
        if not path.exists():
            return None
        if not path.is_dir() or not all(one.is_symlink() or one.is_dir() for one in _tree(path)):
            return f"{path} is not an empty folder, nor a folder of links. Give --out a new one."
        if self._force or not any(_tree(path)) or _tree_digest(path) in receipts.recorded(path):
            return None
        return (
            f"{path} is not as fewtag wrote it. "
            "Give --out a new folder, or add --force to replace its links."
        )


def _check_place(path: Path, flag: str) -> None:
    try:
        path.stat()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise FewtagError(
                f"Cannot write {path}: {error.strerror}. Give {flag} another name."
            ) from error
    folder = next((parent for parent in real(path).parents if parent.exists()), path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FewtagError(f"Cannot write in {folder}. Give {flag} a place that is writable.")


def _spare_name(path: Path) -> Path:
    """Beside the real file, since a result names its pictures relative to its folder."""
    names = (real(path).with_name(f"{path.stem}-{number}{path.suffix}") for number in count(2))
    return next(one for one in names if not os.path.lexists(one))


def _changed_meanwhile(path: Path, spare: Path) -> FewtagError:
    return FewtagError(
        f"{path} changed while fewtag was working, so it is left as it is. "
        f"The new result is in {spare}."
    )


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tree(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name not in _VIEW_SETTINGS:
            yield entry
            if not entry.is_symlink() and entry.is_dir():
                yield from _tree(entry)


def _tree_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for entry in _tree(folder):
        target = entry.readlink() if entry.is_symlink() else ""
        digest.update(os.fsencode(f"{entry.relative_to(folder)}\0{target}\0"))
    return digest.hexdigest()
