"""Features of image files and vectors of texts, from the cache where it has them."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched, one_ahead
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import digests_of
from fewtag.encoders.features import Features
from fewtag.images.content import open_image_file
from fewtag.images.pictures import Source

_CPU_BLOCK, _CPU_BATCH = 64, 8
_GPU_BLOCK = 256
_TEXTS_PER_BATCH = 32
_Read = tuple[str, Tensor | bytes]
"""A file's digest, with its pixels (3, side, side) or, if its thread encoded them, its features."""


@dataclass(frozen=True)
class Block:
    """Consecutive images of a run. `features` has a row for each of `digests`, in their order."""

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    features: Features


@dataclass(frozen=True)
class _Started:
    """A block whose uncached images are being read. `stored` is by digest."""

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    stored: dict[str, bytes]
    reading: dict[Source, Future[_Read]]


@contextmanager
def threads() -> Iterator[Executor]:
    """A thread for each core that PyTorch may use. Leaving drops the work not yet begun."""
    pool = ThreadPoolExecutor(torch.get_num_threads())
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


class CachedEncoder:
    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self.encoder = encoder
        self.cache = cache
        on_cpu = encoder.device.type == "cpu"
        self._block = max(_CPU_BLOCK, 4 * torch.get_num_threads()) if on_cpu else _GPU_BLOCK
        self._batch = _CPU_BATCH if on_cpu else _GPU_BLOCK

    def no_images(self) -> Features:
        return Features.empty(self.encoder.dim, self.encoder.levels)

    def blocks(
        self, paths: Iterable[Source], activity: str = "Encoding", progress: Progress = silent
    ) -> Iterator[Block]:
        """The next block is read while this one is encoded and used."""
        done, total = 0, len(paths) if isinstance(paths, Sized) else 0
        # Hashing has its own threads, so that it does not wait behind the block before.
        with threads() as hashers, threads() as readers:
            begun = (self._start(part, hashers, readers) for part in batched(paths, self._block))
            for started in one_ahead(begun):
                progress(activity, done, total)
                done += len(started.paths)
                while started.reading:
                    progress(activity, done - len(started.reading), total)
                    self._store_batch(started)
                rows = [started.stored[digest] for digest in started.digests.values()]
                features = Features.from_bytes(rows, self.encoder.levels, self.encoder.dim)
                yield Block(started.paths, started.digests, started.errors, features)
        progress(activity, total, total)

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

    def _start(self, paths: list[Source], hashers: Executor, readers: Executor) -> _Started:
        found = dict(zip(paths, digests_of(paths, self.cache, hashers), strict=True))
        digests = {path: one for path, one in found.items() if isinstance(one, str)}
        errors = {path: str(one) for path, one in found.items() if path not in digests}
        keys = {self._key(digest): digest for digest in digests.values()}
        stored = {keys[key]: value for key, value in self.cache.get(list(keys)).items()}
        reading = {
            path: readers.submit(self._read, path)
            for path in digests
            if digests[path] not in stored
        }
        return _Started(paths, digests, errors, stored, reading)

    def _read(self, path: Source) -> _Read:
        # Hashed again, so that a file edited meanwhile is stored under what was decoded.
        with open_image_file(path) as (file, digest):
            pixels = self.encoder.preprocessing.read(file)
        if self.encoder.one_by_one:
            return digest, self.encoder.encode_images(pixels[None]).to_bytes()
        return digest, pixels

    def _store_batch(self, block: _Started) -> None:
        """A file that fails moves from the block's `digests` to its `errors`."""
        read: dict[str, Tensor | bytes] = {}
        for path in list(block.reading)[: self._batch]:
            try:
                digest, content = block.reading.pop(path).result()
                block.digests[path], read[digest] = digest, content
            except ImageError as error:
                block.errors[path] = str(error)
                del block.digests[path]
        fresh = {digest: one for digest, one in read.items() if isinstance(one, bytes)}
        if pixels := {digest: one for digest, one in read.items() if isinstance(one, Tensor)}:
            features = self._encode(torch.stack(list(pixels.values())))
            fresh = {one: features[at : at + 1].to_bytes() for at, one in enumerate(pixels)}
        self.cache.put({self._key(digest): fresh[digest] for digest in fresh})
        block.stored.update(fresh)

    def _encode(self, pixels: Tensor) -> Features:
        """`pixels`: (images, 3, side, side). Batches halve, for good, when memory runs out."""
        while True:
            try:
                parts = pixels.split(self._batch)
                return Features.concat([self.encoder.encode_images(part) for part in parts])
            except torch.OutOfMemoryError as error:
                if min(self._batch, len(pixels)) == 1:
                    raise FewtagError(
                        f"One image does not fit in the memory of {self.encoder.device}. "
                        "Free some, or use --device cpu."
                    ) from error
                self._batch = min(self._batch, len(pixels)) // 2

    def _key(self, *content: str) -> bytes:
        return cache_key(self.encoder.cache_tag, *content)
