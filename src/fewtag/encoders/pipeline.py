"""Hashing, decoding and encoding image files in parallel, and caching each view's features."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

import numpy as np

from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.progress import Progress
from fewtag._common.streams import batched, one_ahead
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.crops import crops_of
from fewtag.encoders.devices import cores
from fewtag.encoders.digests import digests_of, threads
from fewtag.encoders.preprocessing import Pixels
from fewtag.encoders.views import View
from fewtag.images.content import open_image_file
from fewtag.images.pictures import Source

_CPU_BLOCK, _CPU_BATCH = 64, 8
_GPU_BLOCK = 256
_Read = tuple[str, dict[View, Pixels | bytes]]
"""A file's digest, with each view's pixels or, if its thread encoded them, its features."""


@dataclass(frozen=True)
class Part:
    """Consecutive files of a run. `stored` has their features, by digest and view.

    A file is in one of `digests`, `errors` and `memos`, which has its digest and the cache's entry.
    """

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    memos: dict[Source, tuple[str, bytes]]
    stored: dict[tuple[str, View], bytes]
    reading: dict[Source, Future[_Read]] = field(default_factory=dict)


class Pipeline:
    """One run over some files, for the views in `encoders`, or those of them that are `wanted`.

    A file needs no features if the cache has an entry for `memo` and its digest.
    """

    def __init__(
        self,
        encoders: Mapping[View, Encoder],
        cache: Cache,
        wanted: Mapping[Source, Container[View]] | None = None,
        memo: str | None = None,
    ) -> None:
        self._encoders, self._cache, self._wanted, self._memo = encoders, cache, wanted, memo
        on_cpu = all(encoder.device == "cpu" for encoder in encoders.values())
        self._block = max((_CPU_BLOCK if on_cpu else _GPU_BLOCK) // len(encoders), 4 * cores())
        self._batch = _CPU_BATCH if on_cpu else _GPU_BLOCK

    def run(self, paths: Iterable[Source], activity: str, progress: Progress) -> Iterator[Part]:
        """The next part is read while this one is encoded and used."""
        done, total = 0, len(paths) if isinstance(paths, Sized) else 0
        # Hashing has its own threads, so that it does not wait behind the part before.
        with threads() as hashers, threads() as readers:
            begun = (self._start(some, hashers, readers) for some in batched(paths, self._block))
            for part in one_ahead(begun):
                progress(activity, done, total)
                done += len(part.paths)
                while part.reading:
                    progress(activity, done - len(part.reading), total)
                    self._store_batch(part)
                yield part
        self._cache.note_uses()
        progress(activity, total, total)

    def key(self, digest: str, view: View) -> bytes:
        frame = [round(float(edge), 6) for edge in view.frame]
        return cache_key(self._encoders[view].cache_tag, digest, frame)

    def _views(self, path: Source) -> list[View]:
        return [one for one in self._encoders if self._wanted is None or one in self._wanted[path]]

    def _start(self, paths: list[Source], hashers: Executor, readers: Executor) -> Part:
        found = dict(zip(paths, digests_of(paths, self._cache, hashers), strict=True))
        digests = {path: one for path, one in found.items() if isinstance(one, str)}
        errors = {path: str(one) for path, one in found.items() if path not in digests}
        memos = self._memos(digests)
        digests = {path: digest for path, digest in digests.items() if path not in memos}
        wanted = ((digest, view) for path, digest in digests.items() for view in self._views(path))
        keys = {self.key(*pair): pair for pair in wanted}
        known = self._cache.get(list(keys), note_later=True)
        stored = {keys[key]: value for key, value in known.items()}
        part = Part(paths, digests, errors, memos, stored)
        for path, digest in digests.items():
            if missing := [view for view in self._views(path) if (digest, view) not in stored]:
                part.reading[path] = readers.submit(self._read, path, digest, missing)
        return part

    def _memos(self, digests: dict[Source, str]) -> dict[Source, tuple[str, bytes]]:
        if self._memo is None:
            return {}
        keys = {path: cache_key(self._memo, digest) for path, digest in digests.items()}
        known = self._cache.get(list(keys.values()), note_later=True)
        return {path: (digests[path], known[key]) for path, key in keys.items() if key in known}

    def _read(self, path: Source, expected: str, missing: list[View]) -> _Read:
        # Hashed again, so that a file edited meanwhile is stored under what was decoded.
        with open_image_file(path) as (file, digest):
            views = missing if digest == expected else self._views(path)
            crops = crops_of(file, {view: self._encoders[view].preprocessing for view in views})
        read: dict[View, Pixels | bytes] = dict(crops)
        for view, pixels in crops.items():
            if self._encoders[view].one_by_one:
                (read[view],) = self._encode(self._encoders[view], [pixels])
        return digest, read

    def _store_batch(self, part: Part) -> None:
        """A file that fails moves from the part's `digests` to its `errors`."""
        fresh: dict[tuple[str, View], bytes] = {}
        waiting: dict[Encoder, dict[tuple[str, View], Pixels]] = {}
        for path in list(part.reading)[: max(self._batch // len(self._encoders), 1)]:
            try:
                digest, contents = part.reading.pop(path).result()
            except ImageError as error:
                part.errors[path] = str(error)
                del part.digests[path]
                continue
            part.digests[path] = digest
            for view, content in contents.items():
                if isinstance(content, bytes):
                    fresh[digest, view] = content
                else:
                    waiting.setdefault(self._encoders[view], {})[digest, view] = content
        for encoder, pixels in waiting.items():
            fresh |= zip(pixels, self._encode(encoder, list(pixels.values())), strict=True)
        self._cache.put({self.key(*pair): value for pair, value in fresh.items()})
        part.stored.update(fresh)

    def _encode(self, encoder: Encoder, pixels: list[Pixels]) -> list[bytes]:
        """Each image's features. Batches halve, for the rest of the run, when memory runs out."""
        encoded: list[bytes] = []
        while batch := pixels[len(encoded) :][: self._batch]:
            try:
                features = encoder.encode_images(np.stack(batch))
                encoded += [one.to_bytes() for one in features.blocks(1)]
            except MemoryError as error:
                if len(batch) == 1:
                    cure = "" if encoder.device == "cpu" else ", or use --device cpu"
                    raise FewtagError(
                        f"One image does not fit in the memory of {encoder.device}. "
                        f"Free some{cure}."
                    ) from error
                self._batch = len(batch) // 2
        return encoded
