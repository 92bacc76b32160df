"""The proof that a file is as fewtag wrote it: its SHA-256, kept outside its bytes.

One copy is an extended attribute, which follows the file when it is moved or when another
account runs fewtag. The other is in the user's state folder, by path, for the systems and disks
that have no such attributes. Where both are lost, the file counts as somebody else's.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

from fewtag._common.files import state_file

_ATTRIBUTE = "user.fewtag.sha256"


def record(path: Path, digest: str) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, digest.encode())
    with suppress(OSError):
        (receipt := state_file("written", path)).parent.mkdir(parents=True, exist_ok=True)
        receipt.write_bytes(digest.encode())


def recorded(path: Path) -> set[str]:
    """The digests that fewtag noted when it last wrote `path`. Empty if it never did."""
    found = []
    if sys.platform == "linux":
        with suppress(OSError):
            found.append(os.getxattr(path, _ATTRIBUTE))
    with suppress(OSError):
        found.append(state_file("written", path).read_bytes())
    return {one.decode("ascii", "replace") for one in found}
