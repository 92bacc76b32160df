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
        """A place for such a file. Unless forced, it replaces only another of its kind."""
        return Output(path, force, inputs, is_own=self.holds)

    def holds(self, path: Path) -> bool:
        """Whether it is a sound file of this kind, which this release can read."""
        with suppress(FewtagError), self.open(path):
            return True
        return False

    def save(self, place: Path | Output, header: Mapping[str, Any], arrays: Arrays) -> None:
        """A file that a user names is given as its `output`."""
        text = json.dumps({"format": self.kind, "version": self.version, **header})
        arrays = {key: np.asarray(value, order="C") for key, value in arrays.items()}
        with place.writing() if isinstance(place, Output) else replacing(place) as scratch:
            scratch.write_bytes(save(arrays, {"fewtag": text, "sha256": checksum(text, arrays)}))

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
        """Yield the header and arrays. A block that trips over them reports a damaged file."""
        cure = f"Make one with `{self.made_by}`."
        if not path.is_file():
            raise FewtagError(f"There is no {self.kind} at {path}. {cure}")
        try:
            with safe_open(path, "np") as file:
                header = _header(file)
                if header.get("format") != self.kind:
                    actual = f" but a {header['format']}" if "format" in header else ""
                    raise FewtagError(f"{path} is not a fewtag {self.kind}{actual}. {cure}")
                if header["version"] > self.version:
                    raise FewtagError(
                        f"{path} has format version {header['version']}, and this release reads "
                        f"up to {self.version}. Upgrade fewtag."
                    )
                arrays = {key: file.get_tensor(key) for key in file.offset_keys()}
                stated = file.metadata().get("sha256")
                due = self.checked_from is not None and header["version"] >= self.checked_from
                if (due or stated) and stated != checksum(file.metadata()["fewtag"], arrays):
                    raise ValueError("its checksum does not match")
            yield header, arrays
        except (
            SafetensorError,
            AttributeError,
            LookupError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise FewtagError(
                f"{path} is damaged or is not a fewtag {self.kind} ({first_line(error)}). {cure}"
            ) from error


def _header(file: Any) -> dict[str, Any]:
    return json.loads((file.metadata() or {}).get("fewtag", "{}"))


def checksum(header: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(header.encode())
    for key, array in sorted(arrays.items()):
        digest.update(f"{key} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def digests_to_array(digests: Sequence[str]) -> NDArray[np.uint8]:
    """(images, 32), from SHA-256 digests in hex."""
    return np.frombuffer(bytes.fromhex("".join(digests)), np.uint8).reshape(-1, 32)


def array_to_digests(array: NDArray[np.uint8]) -> list[str]:
    return [row.tobytes().hex() for row in array]
