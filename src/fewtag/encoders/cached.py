"""Features of image files and vectors of texts, from the cache where it has them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.features import Features
from fewtag.errors import ImageError
from fewtag.images.content import content_digest, open_image_file
from fewtag.progress import Progress, silent

_FILES_PER_BLOCK = 64
_TEXTS_PER_BATCH = 16


@dataclass(frozen=True)
class Block:
    """Consecutive files of a run. `features` has a row for each of `digests`, in their order."""

    paths: Sequence[Path]
    digests: dict[Path, str]
    errors: dict[Path, str]
    features: Features


class CachedEncoder:
    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self.encoder = encoder
        self.cache = cache
        self._batch = 8 if encoder.device.type == "cpu" else _FILES_PER_BLOCK

    def no_images(self) -> Features:
        return Features.empty(self.encoder.dim, self.encoder.levels)

    def blocks(
        self, paths: Sequence[Path], activity: str = "Encoding", progress: Progress = silent
    ) -> Iterator[Block]:
        for start in range(0, len(paths), _FILES_PER_BLOCK):
            block = paths[start : start + _FILES_PER_BLOCK]
            progress(activity, start, len(paths))
            digests, errors = {}, {}
            for path in block:
                try:
                    digests[path] = content_digest(path)
                except ImageError as error:
                    errors[path] = str(error)
            stored = self.cache.get([self._key(digest) for digest in digests.values()])
            missing = [path for path in digests if self._key(digests[path]) not in stored]
            for first in range(0, len(missing), self._batch):
                progress(activity, start + len(block) - len(missing) + first, len(paths))
                stored |= self._encode(missing[first : first + self._batch], digests, errors)
            levels, dim = self.encoder.levels, self.encoder.dim
            rows = [
                Features.from_bytes(stored[self._key(d)], levels, dim) for d in digests.values()
            ]
            yield Block(block, digests, errors, Features.concat([self.no_images(), *rows]))
        progress(activity, len(paths), len(paths))

    def texts(self, texts: Sequence[str], progress: Progress = silent) -> Tensor:
        """(texts, dim)."""
        keys = {text: self._key("text", text) for text in texts}
        stored = self.cache.get(list(keys.values()))
        missing = [text for text, key in keys.items() if key not in stored]
        for start in range(0, len(missing), _TEXTS_PER_BATCH):
            progress("Reading label names", start, len(missing))
            batch = missing[start : start + _TEXTS_PER_BATCH]
            vectors = self.encoder.encode_texts(batch).numpy().astype("<f4")
            fresh = {keys[text]: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
            self.cache.put(fresh)
            stored |= fresh
        progress("Reading label names", len(missing), len(missing))
        rows = [np.frombuffer(stored[keys[text]], "<f4") for text in texts]
        return torch.from_numpy(np.array(rows, np.float32).reshape(len(texts), self.encoder.dim))

    def _encode(
        self, paths: Sequence[Path], digests: dict[Path, str], errors: dict[Path, str]
    ) -> dict[bytes, bytes]:
        """Encode and store one batch. A file that fails moves from `digests` to `errors`."""
        pixels = {}
        for path in paths:
            try:
                # Hashed again, so that a file edited meanwhile is stored under what was decoded.
                with open_image_file(path) as (file, digest):
                    pixels[self._key(digest)] = self.encoder.preprocessing.read(file)
                digests[path] = digest
            except ImageError as error:
                errors[path] = str(error)
                del digests[path]
        if not pixels:
            return {}
        features = self.encoder.encode_images(torch.stack(list(pixels.values())))
        fresh = {key: features[at : at + 1].to_bytes() for at, key in enumerate(pixels)}
        self.cache.put(fresh)
        return fresh

    def _key(self, *content: str) -> bytes:
        return cache_key(self.encoder.cache_tag, *content)
