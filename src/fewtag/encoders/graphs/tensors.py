"""Reading a model's weights one at a time, so that the whole of it is never in memory."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.weights import weight_files


class Weights:
    """A file is opened anew for each tensor: a mapped page counts as memory until it is closed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, Path] = {}
        types = set()
        try:
            for path in weight_files(folder):
                with safe_open(path, "np") as file:
                    for key in file.keys():  # noqa: SIM118 (it is no dict)
                        self._files[key] = path
                        types.add(file.get_slice(key).get_dtype())
        except SafetensorError as error:
            raise FewtagError(
                f"Cannot load the encoder in {folder} ({first_line(error)}). Fetch it again."
            ) from error
        if "BF16" in types:
            import ml_dtypes  # noqa: F401 (It teaches NumPy bfloat16, and takes half a second.)

    def __getitem__(self, key: str) -> Floats:
        with safe_open(self._file(key), "np") as file:
            return file.get_tensor(key).astype(np.float32, copy=False)

    def rows(self, key: str, rows: Sequence[int]) -> Floats:
        """Return (rows, width), read without the rest of a table that may take a gigabyte."""
        with safe_open(self._file(key), "np") as file:
            table = file.get_slice(key)
            return np.concatenate([table[row : row + 1] for row in rows], dtype=np.float32)

    def _file(self, key: str) -> Path:
        if key not in self._files:
            raise FewtagError(f"The weights in {self._folder} lack {key}. Fetch the model again.")
        return self._files[key]
