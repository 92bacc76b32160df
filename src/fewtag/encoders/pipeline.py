"""Getting the features of views of image files: from the cache, or by decoding and encoding."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.streams import batched
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.crops import Cropper, PictureInfo
from fewtag.encoders.devices import cores
from fewtag.encoders.patches import open_patch_encoder
from fewtag.encoders.preprocessing import Pixels
from fewtag.encoders.views import View
from fewtag.images.content import open_image_file
from fewtag.images.pictures import Source

_CPU_BLOCK = 64
_CPU_BATCH = 8
_GPU_BLOCK = 256
# Raise it when a file that was read is now refused. Each file is then decoded, but not encoded.
_INFO_VERSION = 1


class FileRequest(NamedTuple):
    """The views that are wanted of a file whose content has `digest`. There may be none."""

    source: Source
    digest: str
    views: Sequence[View]


@dataclass(frozen=True)
class EncodedFile:
    """The answer to a request. `features` has each view as `Features.to_bytes` gives it.

    fresh_views: those that the cache did not have.
    pixels: those of them that still wait for a batch. None is left when the file is handed out.
    """

    digest: str
    info: PictureInfo
    features: dict[View, bytes]
    fresh_views: Sequence[View] = ()
    pixels: dict[View, Pixels] = field(default_factory=dict)


class Pipeline:
    """Serves whole pictures, tiles and patches alike. Any number of threads may use one at once."""

    def __init__(self, main: Encoder, cache: Cache) -> None:
        self.main = main
        self.cache = cache
        self._batch_size = _CPU_BATCH if main.device == "cpu" else _GPU_BLOCK

    def encoder_of(self, view: View) -> Encoder:
        """Return the encoder that sees `view`."""
        return self.main if view.encoder == "main" else self._patch_encoder

    def block_size(self, view_count: int) -> int:
        """Return how many files to `start` at once: enough for every core, in little memory."""
        most_views = _CPU_BLOCK if self.main.device == "cpu" else _GPU_BLOCK
        return max(most_views // max(view_count, 1), 4 * cores())

    def start(
        self, requests: Sequence[FileRequest], pool: Executor
    ) -> Iterator[EncodedFile | ImageError]:
        """Begin the work in `pool` now, and return an iterator that finishes it, in order.

        End with `cache.note_uses()`.
        """
        infos = self._cached_infos(requests)
        keys = {}
        for _, digest, views in requests:
            for view in views:
                keys[digest, view] = self._features_key(digest, infos.get(digest), view)
        entries = self.cache.get(list(keys.values()), note_later=True)

        jobs: list[EncodedFile | Future[EncodedFile]] = []
        for request in requests:
            info = infos.get(request.digest)
            features = {}
            for view in request.views:
                key = keys[request.digest, view]
                if key in entries:
                    features[view] = entries[key]
            if info and len(features) == len(request.views):
                jobs.append(EncodedFile(request.digest, info, features))
            else:
                jobs.append(pool.submit(self._read, request, info, features))
        view_count = max((len(request.views) for request in requests), default=0)
        return self._finish(jobs, max(self._batch_size // max(view_count, 1), 1))

    @cached_property
    def _patch_encoder(self) -> Encoder:
        return open_patch_encoder(self.cache)

    def _cached_infos(self, requests: Sequence[FileRequest]) -> dict[str, PictureInfo]:
        digests = {_info_key(request.digest): request.digest for request in requests}
        entries = self.cache.get(list(digests), note_later=True)
        return {digests[key]: PictureInfo.from_bytes(entry) for key, entry in entries.items()}

    def _features_key(self, digest: str, info: PictureInfo | None, view: View) -> bytes:
        """Without `info`, the picture is taken to be an ordinary one."""
        tag = self.encoder_of(view).cache_tag
        frame = [round(float(edge), 6) for edge in view.frame]
        if info and info.has_grey_ground:
            return cache_key(tag, digest, frame, "on grey")
        return cache_key(tag, digest, frame)

    def _read(
        self, request: FileRequest, info: PictureInfo | None, features: dict[View, bytes]
    ) -> EncodedFile:
        """Decode the file for the views that `features` lacks. `info` is what the cache had."""
        pixels = {}
        # Hashed again, so that a file edited meanwhile is stored under what was decoded.
        with open_image_file(request.source) as (file, digest):
            cropper = Cropper(file)
            if digest != request.digest:
                info = None
                features = {}
            for view in request.views:
                if view not in features:
                    pixels[view] = cropper.crop(view, self.encoder_of(view).preprocessing)
            if info is None:
                info = cropper.info()
                if info.has_grey_ground:  # Then what the cache had is of the picture on white.
                    for view in features:
                        pixels[view] = cropper.crop(view, self.encoder_of(view).preprocessing)
        fresh_views = list(pixels)
        for view in fresh_views:
            encoder = self.encoder_of(view)
            if encoder.one_by_one:
                (features[view],) = self._encode(encoder, [pixels.pop(view)])
        return EncodedFile(digest, info, features, fresh_views, pixels)

    def _finish(
        self, jobs: list[EncodedFile | Future[EncodedFile]], files_per_batch: int
    ) -> Iterator[EncodedFile | ImageError]:
        for batch in batched(jobs, files_per_batch):
            results: list[EncodedFile | ImageError] = []
            decoded_files = []
            for job in batch:
                if isinstance(job, EncodedFile):
                    results.append(job)
                    continue
                try:
                    decoded_files.append(job.result())
                    results.append(decoded_files[-1])
                except ImageError as error:
                    results.append(error)
            self._encode_waiting(decoded_files)
            self._store(decoded_files)
            yield from results

    def _encode_waiting(self, files: list[EncodedFile]) -> None:
        """Turn the files' `pixels` into `features`, with each encoder's views as one batch."""
        waiting: dict[Encoder, list[tuple[EncodedFile, View]]] = {}
        for file in files:
            for view in file.pixels:
                waiting.setdefault(self.encoder_of(view), []).append((file, view))
        for encoder, places in waiting.items():
            pixels = [file.pixels.pop(view) for file, view in places]
            for (file, view), features in zip(places, self._encode(encoder, pixels), strict=True):
                file.features[view] = features

    def _store(self, files: list[EncodedFile]) -> None:
        entries = {}
        for file in files:
            entries[_info_key(file.digest)] = file.info.to_bytes()
            for view in file.fresh_views:
                entries[self._features_key(file.digest, file.info, view)] = file.features[view]
        self.cache.put(entries)

    def _encode(self, encoder: Encoder, pixels: list[Pixels]) -> list[bytes]:
        """Return each image's features. Batches halve, for good, when memory runs out."""
        encoded: list[bytes] = []
        while len(encoded) < len(pixels):
            batch = pixels[len(encoded) : len(encoded) + self._batch_size]
            try:
                features = encoder.encode_images(np.stack(batch))
            except MemoryError as error:
                if len(batch) == 1:
                    cure = "" if encoder.device == "cpu" else ", or use --device cpu"
                    raise FewtagError(
                        f"One image does not fit in the memory of {encoder.device}. "
                        f"Free some{cure}."
                    ) from error
                self._batch_size = len(batch) // 2
                continue
            encoded.extend(image.to_bytes() for image in features.blocks(1))
        return encoded


def _info_key(digest: str) -> bytes:
    return cache_key("info", _INFO_VERSION, digest)
