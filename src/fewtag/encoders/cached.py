"""Features of image files and vectors of texts, from the cache where it has them."""

import logging
from collections.abc import Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from fewtag._common.arrays import Floats, Indices
from fewtag._common.errors import ImageError, listing
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched, one_ahead
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.digests import digests_of, threads
from fewtag.encoders.features import Features
from fewtag.encoders.file_pictures import FilePictures
from fewtag.encoders.pipeline import EncodedFile, FileRequest, Pipeline
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.images.pictures import Source, name_of

log = logging.getLogger(__name__)
_TEXTS_PER_BATCH = 128


@dataclass(frozen=True)
class Block:
    """Consecutive images of a run. Each is in one of `digests`, `errors` and `memos`.

    pictures: a row for each of `digests`, in their order.
    memos: the images that needed no features, each with its digest and what the cache had.
    """

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    pictures: Pictures
    memos: dict[Source, tuple[str, bytes]]

    @property
    def features(self) -> Features:
        """Return the features of the whole pictures."""
        return self.pictures.features()


@dataclass(frozen=True)
class _StartedBlock:
    """A block that threads are working on. `files` yields the answer to each of `requests`."""

    paths: Sequence[Source]
    errors: dict[Source, str]
    memos: dict[Source, bytes]
    requests: list[FileRequest]
    files: Iterator[EncodedFile | ImageError]


class CachedEncoder:
    """An encoder with the cache before it. Any number of threads may use one at once."""

    def __init__(self, main: Encoder, cache: Cache) -> None:
        self.main = main
        self.cache = cache
        self._pipeline = Pipeline(main, cache)
        self._reported_names: set[str] = set()

    def no_images(self) -> Features:
        """Return features with no rows."""
        return Features.empty(self.main.dim, self.main.layout)

    def encoder_of(self, view: View) -> Encoder:
        """Return the encoder that sees `view`."""
        return self._pipeline.encoder_of(view)

    def blocks(
        self,
        paths: Iterable[Source],
        activity: str = "Encoding",
        progress: Progress = silent,
        memo: str | None = None,
    ) -> Iterator[Block]:
        """Yield the images block by block. The next is read while this one is used.

        `memo` names a result that the cache may have for an image, in place of its features.
        """
        total = len(paths) if isinstance(paths, Sized) else 0
        done = 0
        later_frames: dict[str, int] = {}
        # Hashing has its own threads, so that it does not wait behind the block before.
        with threads() as hashers, threads() as readers:
            batches = batched(paths, self._pipeline.block_size(view_count=1))
            started = (self._start(batch, memo, hashers, readers) for batch in batches)
            for block in one_ahead(started):
                progress(activity, done, total)
                files: list[EncodedFile | ImageError] = []
                for request, file in zip(block.requests, block.files, strict=True):
                    progress(activity, done + len(files), total)
                    files.append(file)
                    if isinstance(file, EncodedFile) and file.info.frame_count > 1:
                        later_frames[str(name_of(request.source))] = file.info.frame_count - 1
                done += len(block.paths)
                yield self._assemble(block, files)
        self.cache.note_uses()
        progress(activity, total, total)
        self._report(later_frames)

    def pictures(
        self,
        sources: Sequence[Source],
        features: Features,
        progress: Progress = silent,
        sizes: Indices | None = None,
    ) -> Pictures:
        """Return readable `sources` as pictures, with the `features` that `blocks` gave them.

        sizes: (sources, 2), what `blocks` gave too. With them, no file need be looked at again.
        """
        known_sizes = {}
        if sizes is not None:
            known_sizes = dict(zip(sources, map(tuple, sizes.tolist()), strict=True))
        return FilePictures(self._pipeline, sources, features, progress, known_sizes=known_sizes)

    def texts(self, texts: Sequence[str], progress: Progress = silent) -> Floats:
        """Return the vectors (texts, dim)."""
        keys = {text: cache_key(self.main.cache_tag, "text", text) for text in texts}
        entries = self.cache.get(list(keys.values()))
        missing = [text for text, key in keys.items() if key not in entries]
        for start in range(0, len(missing), _TEXTS_PER_BATCH):
            progress("Reading label names", start, len(missing))
            batch = missing[start : start + _TEXTS_PER_BATCH]
            vectors = self.main.encode_texts(batch).astype("<f4")
            fresh = {keys[text]: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
            self.cache.put(fresh)
            entries |= fresh
        progress("Reading label names", len(missing), len(missing))
        rows = [np.frombuffer(entries[keys[text]], "<f4") for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.main.dim)

    def _start(
        self, paths: list[Source], memo: str | None, hashers: Executor, readers: Executor
    ) -> _StartedBlock:
        digests = {}
        errors = {}
        for path, digest in zip(paths, digests_of(paths, self.cache, hashers), strict=True):
            if isinstance(digest, str):
                digests[path] = digest
            else:
                errors[path] = str(digest)
        memos = self._cached_memos(memo, digests) if memo else {}
        requests = []
        for path, digest in digests.items():
            requests.append(FileRequest(path, digest, () if path in memos else (WHOLE,)))
        files = self._pipeline.start(requests, readers)
        return _StartedBlock(paths, errors, memos, requests, files)

    def _cached_memos(self, memo: str, digests: dict[Source, str]) -> dict[Source, bytes]:
        keys = {path: cache_key(memo, digest) for path, digest in digests.items()}
        entries = self.cache.get(list(keys.values()), note_later=True)
        return {path: entries[key] for path, key in keys.items() if key in entries}

    def _assemble(self, block: _StartedBlock, files: list[EncodedFile | ImageError]) -> Block:
        errors = dict(block.errors)
        memos = {}
        digests = {}
        sizes = {}
        rows = []
        for (path, digest, _), file in zip(block.requests, files, strict=True):
            if isinstance(file, ImageError):
                errors[path] = str(file)
            elif path in block.memos:
                memos[path] = (digest, block.memos[path])
            else:
                digests[path] = file.digest
                sizes[path] = (file.info.width, file.info.height)
                rows.append(file.features[WHOLE])
        features = Features.from_bytes(rows, self.main.dim, self.main.layout)
        pictures = FilePictures(self._pipeline, list(digests), features, silent, digests, sizes)
        return Block(block.paths, digests, errors, pictures, memos)

    def _report(self, later_frames: dict[str, int]) -> None:
        """Say how many pages and frames were left out, once for each file."""
        names = sorted(later_frames.keys() - self._reported_names)
        self._reported_names.update(names)
        if names:
            log.warning(
                "Left out the later pages or frames of %s, %s in all: only a file's first is read. "
                "To tag them, save each as a file of its own.",
                listing(names, most=3),
                f"{sum(later_frames[name] for name in names):,}",
            )
