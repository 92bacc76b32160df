"""The container of taggers and checkpoints: safetensors with a JSON header. Never a pickle."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fewtag._common.arrays import Arrays
from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import replacing
from fewtag._common.outputs import Output

_SIGNS_OF_DAMAGE = (
    SafetensorError,
    AttributeError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at the version that this release writes.

    checked_from: the first version whose files all carry a checksum.
    """

    kind: str
    version: int
    made_by: str
    checked_from: int | None = None

    def output(self, path: Path, force: bool = False, inputs: Iterable[Path | None] = ()) -> Output:
        """Return a place for such a file. Unless forced, it replaces only another of its kind."""
        return Output(path, force, inputs, is_own=self.holds)

    def holds(self, path: Path) -> bool:
        """Return whether `path` is a sound file of this kind, which this release can read."""
        with suppress(FewtagError), self.open(path):
            return True
        return False

    def save(self, place: Path | Output, header: Mapping[str, Any], arrays: Arrays) -> None:
        """Write a header and arrays as one file. Give a file that a user names as its `output`."""
        header_text = json.dumps({"format": self.kind, "version": self.version, **header})
        arrays = {key: np.asarray(value, order="C") for key, value in arrays.items()}
        metadata = {"fewtag": header_text, "sha256": checksum(header_text, arrays)}
        writing = place.writing() if isinstance(place, Output) else replacing(place)
        with writing as scratch:
            scratch.write_bytes(save(arrays, metadata))

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
        """Yield the header and arrays. A block that trips over them reports a damaged file."""
        if not path.is_file():
            raise FewtagError(f"There is no {self.kind} at {path}. {self._cure}")
        try:
            with safe_open(path, "np") as file:
                metadata = file.metadata() or {}
                header = json.loads(metadata.get("fewtag", "{}"))
                self._check_header(path, header)
                arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
            self._check_checksum(metadata, header["version"], arrays)
            yield header, arrays
        except _SIGNS_OF_DAMAGE as error:
            reason = first_line(error)
            raise FewtagError(
                f"{path} is damaged or is not a fewtag {self.kind} ({reason}). {self._cure}"
            ) from error

    @property
    def _cure(self) -> str:
        return f"Make one with `{self.made_by}`."

    def _check_header(self, path: Path, header: dict[str, Any]) -> None:
        if header.get("format") != self.kind:
            actual = f" but a {header['format']}" if "format" in header else ""
            raise FewtagError(f"{path} is not a fewtag {self.kind}{actual}. {self._cure}")
        if header["version"] > self.version:
            raise FewtagError(
                f"{path} has format version {header['version']}, and this release reads "
                f"up to {self.version}. Upgrade fewtag."
            )

    def _check_checksum(self, metadata: dict[str, str], version: int, arrays: Arrays) -> None:
        stated = metadata.get("sha256")
        is_required = self.checked_from is not None and version >= self.checked_from
        if (is_required or stated) and stated != checksum(metadata["fewtag"], arrays):
            raise ValueError("its checksum does not match")


def checksum(header: str, arrays: Arrays) -> str:
    """Return the SHA-256, in hex, of a header and of each array's name, type, shape and bytes."""
    digest = hashlib.sha256(header.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def digests_to_array(digests: Sequence[str]) -> NDArray[np.uint8]:
    """Return SHA-256 digests in hex as an array of bytes, (images, 32)."""
    data = bytes.fromhex("".join(digests))
    return np.frombuffer(data, np.uint8).reshape(-1, 32)


def array_to_digests(array: NDArray[np.uint8]) -> list[str]:
    """Return the digests in hex that an array of bytes, (images, 32), holds."""
    return [row.tobytes().hex() for row in array]
