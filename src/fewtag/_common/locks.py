"""Taking turns with other processes in a user's folder, without leaving a file in it."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from fewtag._common.files import state_file


@contextmanager
def folder_lock(folder: Path) -> Iterator[None]:
    """Windows and NFS cannot lock a folder itself. There, one user's runs take turns."""
    with ExitStack() as held:
        if not _lock_itself(folder, held):
            with suppress(OSError):  # A read-only home must not stop a run.
                (lock := state_file("locks", folder)).parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(lock))
        yield


def _lock_itself(folder: Path, held: ExitStack) -> bool:
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            held.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            fcntl.flock(handle, fcntl.LOCK_EX)
            return True
    return False
