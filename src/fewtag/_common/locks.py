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
    """Wait until no other process holds `folder`, and hold it during the block.

    Windows and NFS cannot lock a folder itself. There, only one user's runs take turns.
    """
    with ExitStack() as locks:
        if not _lock_itself(folder, locks):
            lock_file = state_file("locks", folder)
            with suppress(OSError):  # A read-only home must not stop a run.
                lock_file.parent.mkdir(parents=True, exist_ok=True)
                locks.enter_context(FileLock(lock_file))
        yield


def _lock_itself(folder: Path, locks: ExitStack) -> bool:
    """Lock the folder until `locks` is closed, and return whether the system could."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            handle = os.open(folder, os.O_RDONLY)
            locks.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
            return True
    return False
