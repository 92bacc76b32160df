"""Features of image files and vectors of texts, from the cache where it has them."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched, one_ahead
from fewtag.encoders.base import DEFAULT_FINGERPRINT, Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.crops import crops_of, upright_size
from fewtag.encoders.devices import cores
from fewtag.encoders.digests import digests_of, threads
from fewtag.encoders.features import Features
from fewtag.encoders.files import FilePictures
from fewtag.encoders.patches import open_patch_encoder
from fewtag.encoders.preprocessing import Pixels
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.images.content import open_image_file
from fewtag.images.pictures import Source, name_of

__all__ = ["Block", "CachedEncoder", "threads"]
_CPU_BLOCK, _CPU_BATCH = 64, 8
_GPU_BLOCK = 256
_TEXTS_PER_BATCH = 32
_Read = tuple[str, dict[View, Pixels | bytes]]
"""A file's digest, with each view's pixels or, if its thread encoded them, its features."""


@dataclass(frozen=True)
class Block:
    """Consecutive images of a run. `features` has a row for each of `digests`, in their order."""

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    features: Features
    pictures: Pictures


@dataclass(frozen=True)
class _Started:
    """A block whose uncached views are being read. `stored` is by digest and view."""

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    stored: dict[tuple[str, View], bytes]
    reading: dict[Source, Future[_Read]] = field(default_factory=dict)


class CachedEncoder:
    def __init__(self, encoder: Encoder, cache: Cache) -> None:
        self.encoder = encoder
        self.cache = cache
        on_cpu = encoder.device == "cpu"
        self._block = max(_CPU_BLOCK, 4 * cores()) if on_cpu else _GPU_BLOCK
        self._batch = _CPU_BATCH if on_cpu else _GPU_BLOCK

    def no_images(self) -> Features:
        return Features.empty(self.encoder.dim, self.encoder.layout)

    def blocks(
        self, paths: Iterable[Source], activity: str = "Encoding", progress: Progress = silent
    ) -> Iterator[Block]:
        """The next block is read while this one is encoded and used."""
        for done in self._finished(paths, [WHOLE], activity, progress):
            rows = [done.stored[digest, WHOLE] for digest in done.digests.values()]
            features = Features.from_bytes(rows, self.encoder.dim, self.encoder.layout)
            pictures = self.pictures(list(done.digests), features)
            yield Block(done.paths, done.digests, done.errors, features, pictures)

    def pictures(
        self, sources: Sequence[Source], features: Features, progress: Progress = silent
    ) -> Pictures:
        """Readable `sources`, with the `features` that `blocks` gave for them."""
        return FilePictures(self, sources, features, progress)

    def offers(self, view: View) -> bool:
        return view.encoder == "main" or self.encoder.identity.fingerprint == DEFAULT_FINGERPRINT

    def views(
        self, sources: Sequence[Source], views: Sequence[View], progress: Progress = silent
    ) -> dict[View, Features]:
        """The features of distinct `views`, for `sources` that `blocks` could read."""
        found = {}
        for view, encoder in zip(views, map(self._encoder_of, views), strict=True):
            layout = encoder.layout.within(view.frame)
            whole = np.empty((len(sources), encoder.dim), np.float32)
            regions = np.empty((len(sources), layout.regions, encoder.dim), np.int8)
            found[view] = Features(whole, regions, layout)
        start = 0
        for done in self._finished(sources, views, "Looking closer", progress):
            for path, reason in done.errors.items():
                raise FewtagError(f"{name_of(path)} changed during the run: {reason}. Run again.")
            rows = slice(start, start := start + len(done.paths))
            for view, features in found.items():
                stored = [done.stored[done.digests[path], view] for path in done.paths]
                part = Features.from_bytes(stored, features.whole.shape[1], features.layout)
                features.whole[rows], features.regions[rows] = part.whole, part.regions
        return found

    def sizes(self, sources: Sequence[Source]) -> Indices:
        """(sources, 2): the upright width and height in pixels, or zeros where unknown."""
        with threads() as pool:
            return np.array(list(pool.map(upright_size, sources)), np.intp).reshape(-1, 2)

    def texts(self, texts: Sequence[str], progress: Progress = silent) -> Floats:
        """(texts, dim)."""
        keys = {text: cache_key(self.encoder.cache_tag, "text", text) for text in texts}
        stored = self.cache.get(list(keys.values()))
        missing = [text for text, key in keys.items() if key not in stored]
        for start in range(0, len(missing), _TEXTS_PER_BATCH):
            progress("Reading label names", start, len(missing))
            batch = missing[start : start + _TEXTS_PER_BATCH]
            vectors = self._checked(self.encoder.encode_texts(batch)).astype("<f4")
            fresh = {keys[text]: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
            self.cache.put(fresh)
            stored |= fresh
        progress("Reading label names", len(missing), len(missing))
        rows = [np.frombuffer(stored[keys[text]], "<f4") for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.encoder.dim)

    def _encoder_of(self, view: View) -> Encoder:
        return self.encoder if view.encoder == "main" else self._patch_encoder

    @cached_property
    def _patch_encoder(self) -> Encoder:
        return open_patch_encoder(self.cache)

    def _finished(
        self, paths: Iterable[Source], views: Sequence[View], activity: str, progress: Progress
    ) -> Iterator[_Started]:
        done, total = 0, len(paths) if isinstance(paths, Sized) else 0
        # Hashing has its own threads, so that it does not wait behind the block before.
        with threads() as hashers, threads() as readers:
            parts = batched(paths, max(self._block // len(views), 2 * cores()))
            for block in one_ahead(self._start(part, views, hashers, readers) for part in parts):
                progress(activity, done, total)
                done += len(block.paths)
                while block.reading:
                    progress(activity, done - len(block.reading), total)
                    self._store_batch(block, max(self._batch // len(views), 1))
                yield block
        progress(activity, total, total)

    def _start(
        self, paths: list[Source], views: Sequence[View], hashers: Executor, readers: Executor
    ) -> _Started:
        found = dict(zip(paths, digests_of(paths, self.cache, hashers), strict=True))
        digests = {path: one for path, one in found.items() if isinstance(one, str)}
        errors = {path: str(one) for path, one in found.items() if path not in digests}
        keys = {self._key(one, view): (one, view) for one in digests.values() for view in views}
        stored = {keys[key]: value for key, value in self.cache.get(list(keys)).items()}
        block = _Started(paths, digests, errors, stored)
        for path, digest in digests.items():
            if missing := [view for view in views if (digest, view) not in stored]:
                block.reading[path] = readers.submit(self._read, path, digest, missing, views)
        return block

    def _read(
        self, path: Source, expected: str, missing: list[View], views: Sequence[View]
    ) -> _Read:
        # Hashed again, so that a file edited meanwhile is stored under what was decoded.
        with open_image_file(path) as (file, digest):
            wanted = missing if digest == expected else views
            crops = crops_of(file, {view: self._encoder_of(view).preprocessing for view in wanted})
        read: dict[View, Pixels | bytes] = dict(crops)
        for view, pixels in crops.items():
            if self._encoder_of(view).one_by_one:
                (read[view],) = self._encode(self._encoder_of(view), [pixels])
        return digest, read

    def _store_batch(self, block: _Started, files: int) -> None:
        """A file that fails moves from the block's `digests` to its `errors`."""
        read: dict[tuple[str, View], Pixels | bytes] = {}
        for path in list(block.reading)[:files]:
            try:
                digest, contents = block.reading.pop(path).result()
                block.digests[path] = digest
                read |= {(digest, view): content for view, content in contents.items()}
            except ImageError as error:
                block.errors[path] = str(error)
                del block.digests[path]
        fresh = {key: one for key, one in read.items() if isinstance(one, bytes)}
        pixels = {key: one for key, one in read.items() if not isinstance(one, bytes)}
        fresh |= zip(pixels, self._encode(self.encoder, list(pixels.values())), strict=True)
        self.cache.put({self._key(*key): value for key, value in fresh.items()})
        block.stored.update(fresh)

    def _encode(self, encoder: Encoder, pixels: list[Pixels]) -> list[bytes]:
        """Each image's features. Batches halve, for good, when memory runs out."""
        encoded: list[bytes] = []
        while batch := pixels[len(encoded) :][: self._batch]:
            try:
                features = encoder.encode_images(np.stack(batch))
            except MemoryError as error:
                if len(batch) == 1:
                    cure = "" if encoder.device == "cpu" else ", or use --device cpu"
                    raise FewtagError(
                        f"One image does not fit in the memory of {encoder.device}. "
                        f"Free some{cure}."
                    ) from error
                self._batch = len(batch) // 2
                continue
            self._checked(features.whole)
            encoded += [one.to_bytes() for one in features.blocks(1)]
        return encoded

    def _checked(self, vectors: Floats) -> Floats:
        if not np.isfinite(vectors).all():
            raise FewtagError(
                f"The encoder {self.encoder.identity.name} gives values that are not numbers. "
                "Its weights are damaged: fetch or train it again."
            )
        return vectors

    def _key(self, digest: str, view: View) -> bytes:
        frame = [round(float(edge), 6) for edge in view.frame]
        return cache_key(self._encoder_of(view).cache_tag, digest, frame)
