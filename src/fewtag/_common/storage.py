"""The container of taggers and checkpoints: safetensors with a JSON header. Never a pickle."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.files import replacing

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Format:
    """One kind of stored file, at the version that this release writes."""

    kind: str
    version: int
    made_by: str

    def save(self, path: Path, header: Mapping[str, Any], tensors: Tensors) -> None:
        text = json.dumps({"format": self.kind, "version": self.version, **header})
        plain = {key: value.detach().cpu().contiguous().clone() for key, value in tensors.items()}
        with replacing(path) as scratch:
            save_file(plain, scratch, metadata={"fewtag": text})

    def check_replaceable(self, path: Path) -> None:
        """Refuse to write over a file of another kind, such as a photo or a label table."""
        if not path.exists() or path.stat().st_size == 0:
            return
        with suppress(SafetensorError, ValueError), safe_open(path, "pt") as file:
            if _header(file).get("format") == self.kind:
                return
        raise FewtagError(f"{path} exists and is not a {self.kind}. Give --out another name.")

    @contextmanager
    def open(self, path: Path) -> Iterator[tuple[dict[str, Any], Tensors]]:
        """Yield the header and tensors. A block that trips over them reports a damaged file."""
        cure = f"Make one with `{self.made_by}`."
        if not path.is_file():
            raise FewtagError(f"There is no {self.kind} at {path}. {cure}")
        try:
            with safe_open(path, "pt") as file:
                header = _header(file)
                if header.get("format") != self.kind:
                    actual = f" but a {header['format']}" if "format" in header else ""
                    raise FewtagError(f"{path} is not a fewtag {self.kind}{actual}. {cure}")
                if header["version"] > self.version:
                    raise FewtagError(
                        f"{path} has format version {header['version']}, and this release reads "
                        f"up to {self.version}. Upgrade fewtag."
                    )
                # Cloned, so that nothing maps the file while it is replaced.
                tensors = {key: file.get_tensor(key).clone() for key in file.offset_keys()}
            yield header, tensors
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


def nest(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    return {f"{prefix}.{key}": value for key, value in tensors.items()}


def unnest(prefix: str, tensors: Mapping[str, Tensor]) -> Tensors:
    start = f"{prefix}."
    return {key.removeprefix(start): tensors[key] for key in tensors if key.startswith(start)}


def digests_to_tensor(digests: Sequence[str]) -> Tensor:
    """(images, 32), uint8, from SHA-256 digests in hex."""
    data = np.frombuffer(bytes.fromhex("".join(digests)), np.uint8)
    return torch.from_numpy(data.reshape(-1, 32).copy())


def tensor_to_digests(tensor: Tensor) -> list[str]:
    return [row.tobytes().hex() for row in tensor.numpy()]
