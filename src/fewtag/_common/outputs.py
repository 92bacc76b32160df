"""The one rule for what a user asks fewtag to write.

Nothing is replaced but fewtag's own unchanged result, unless it is forced. The rule is applied
when an output is named, which is before the long work, and again just before it is replaced.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fewtag._common import receipts
from fewtag._common.errors import FewtagError
from fewtag._common.files import move_into_place, real, scratch_beside

CHANGED_MEANWHILE = "changed while fewtag was working"
IN_USE = "is open in another program, or locked"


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
        self.path = path
        self._force = force
        self._flag = flag
        self._is_own = is_own
        check_place(path, flag)
        for source in inputs:
            if source and source.exists() and path.exists() and path.samefile(source):
                raise FewtagError(f"{path} is an input of this command. Give {flag} another name.")
        try:
            objection = self._objection()
        except PermissionError:
            objection = f"{path} {IN_USE}. Close it, or give {flag} another name."
        if objection:
            raise FewtagError(objection)

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield an empty scratch file beside the real one, which it replaces on success.

        If the real one cannot be replaced by then, the result is kept under another name, and
        the error says which.
        """
        with scratch_beside(self.path) as scratch:
            yield scratch
            digest = _file_digest(scratch)
            target = self.path
            obstacle = self._try_to_replace(scratch)
            if obstacle:
                target = spare_name(self.path)
                move_into_place(scratch, target)
            if not self._is_own:
                receipts.record(target, digest)
        if obstacle:
            raise written_elsewhere(self.path, obstacle, target)

    def write_bytes(self, data: bytes) -> None:
        """Write the whole file."""
        with self.writing() as scratch:
            scratch.write_bytes(data)

    def _try_to_replace(self, scratch: Path) -> str | None:
        """Move `scratch` onto the real file, or else return what is in the way."""
        try:
            if self._objection():
                return CHANGED_MEANWHILE
            move_into_place(scratch, self.path)
        except OSError as error:
            if not is_in_use(error):
                raise
            return IN_USE
        return None

    def _objection(self) -> str | None:
        """Return why the file must not be replaced now, or None if it may be."""
        path = self.path
        if not path.exists():
            return None
        if not path.is_file():
            kind = "a folder" if path.is_dir() else "not a regular file"
            return f"{path} is {kind}. Give {self._flag} a file name."
        status = path.stat()
        if self._force or status.st_size == 0:
            return None
        cure = f"Give {self._flag} another name, or add --force to replace it."
        if not status.st_mode & stat.S_IWUSR:
            return f"{path} is read-only. {cure}"
        if self._is_own:
            if self._is_own(path):
                return None
            return f"{path} exists, and is not what this command writes. {cure}"
        digests = receipts.recorded(path)
        if not digests:
            return f"{path} exists, and fewtag has no record of writing it. {cure}"
        if _file_digest(path) not in digests:
            return f"{path} was changed after fewtag wrote it. {cure}"
        return None


def check_place(path: Path, flag: str) -> None:
    """Refuse a path that is no valid name, or whose folder cannot be written or made."""
    try:
        path.stat()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR):
            raise FewtagError(
                f"Cannot write {path}: {error.strerror}. Give {flag} another name."
            ) from error
    existing_parents = (parent for parent in real(path).parents if parent.exists())
    folder = next(existing_parents, path)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FewtagError(f"Cannot write in {folder}. Give {flag} a place that is writable.")


def is_in_use(error: OSError) -> bool:
    """Return whether this is how Windows, or a share of its, refuses a file that is open."""
    return error.errno in (errno.EACCES, errno.EPERM, errno.EBUSY, errno.ETXTBSY)


def spare_name(path: Path) -> Path:
    """Return a free name such as `tags-2.csv`.

    It is beside the real file, since a result names its pictures relative to its folder.
    """
    number = 2
    while True:
        spare = real(path).with_name(f"{path.stem}-{number}{path.suffix}")
        if not os.path.lexists(spare):
            return spare
        number += 1


def written_elsewhere(path: Path, obstacle: str, spare: Path) -> FewtagError:
    """Return the error for a finished result that had to go to `spare`."""
    return FewtagError(f"{path} {obstacle}, so it is left as it is. The new result is in {spare}.")


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
