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
    """Note that fewtag wrote `path` with this digest, wherever that can be noted."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, digest.encode())
    receipt = state_file("written", path)
    with suppress(OSError):
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_bytes(digest.encode())


def recorded(path: Path) -> set[str]:
    """Return the digests that fewtag noted when it last wrote `path`, if it ever did."""
    digests = []
    if sys.platform == "linux":
        with suppress(OSError):
            digests.append(os.getxattr(path, _ATTRIBUTE))
    with suppress(OSError):
        digests.append(state_file("written", path).read_bytes())
    return {digest.decode("ascii", "replace") for digest in digests}
