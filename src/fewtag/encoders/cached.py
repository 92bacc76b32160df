"""Features of image files and vectors of texts, from the cache where it has them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from fewtag._common.arrays import Floats, Indices, Mask, Rows
from fewtag._common.errors import FewtagError
from fewtag._common.progress import Progress, silent
from fewtag.encoders.base import DEFAULT_FINGERPRINT, Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.features import Features
from fewtag.encoders.patches import open_patch_encoder
from fewtag.encoders.pipeline import Pipeline
from fewtag.encoders.sizes import upright_sizes
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.images.pictures import Source, name_of

_TEXTS_PER_BATCH = 128


@dataclass(frozen=True)
class Block:
    """Consecutive images of a run. `pictures` has a row for each of `digests`, in their order.

    memos: the images that needed no features, each with its digest and what the cache had.
    """

    paths: Sequence[Source]
    digests: dict[Source, str]
    errors: dict[Source, str]
    pictures: Pictures
    memos: dict[Source, tuple[str, bytes]]

    @property
    def features(self) -> Features:
        return self.pictures.features()


class CachedEncoder:
    """Any number of threads may use one at once."""

    def __init__(self, main: Encoder, cache: Cache) -> None:
        self.main = main
        self.cache = cache

    def no_images(self) -> Features:
        return Features.empty(self.main.dim, self.main.layout)

    def blocks(
        self,
        paths: Iterable[Source],
        activity: str = "Encoding",
        progress: Progress = silent,
        memo: str | None = None,
    ) -> Iterator[Block]:
        """The next block is read while this one is encoded and used.

        `memo` names a result that the cache may have for an image, in place of its features.
        """
        pipeline = Pipeline({WHOLE: self.main}, self.cache, memo=memo)
        for part in pipeline.run(paths, activity, progress):
            rows = [part.stored[digest, WHOLE] for digest in part.digests.values()]
            features = Features.from_bytes(rows, self.main.dim, self.main.layout)
            pictures = self.pictures(list(part.digests), features)
            yield Block(part.paths, part.digests, part.errors, pictures, part.memos)

    def pictures(
        self, sources: Sequence[Source], features: Features, progress: Progress = silent
    ) -> Pictures:
        """Readable `sources`, with the `features` that `blocks` gave for them."""
        return _Files(self, sources, features, progress)

    def texts(self, texts: Sequence[str], progress: Progress = silent) -> Floats:
        """(texts, dim)."""
        keys = {text: cache_key(self.main.cache_tag, "text", text) for text in texts}
        stored = self.cache.get(list(keys.values()))
        missing = [text for text, key in keys.items() if key not in stored]
        for start in range(0, len(missing), _TEXTS_PER_BATCH):
            progress("Reading label names", start, len(missing))
            batch = missing[start : start + _TEXTS_PER_BATCH]
            vectors = self.main.encode_texts(batch).astype("<f4")
            fresh = {keys[text]: row.tobytes() for text, row in zip(batch, vectors, strict=True)}
            self.cache.put(fresh)
            stored |= fresh
        progress("Reading label names", len(missing), len(missing))
        rows = [np.frombuffer(stored[keys[text]], "<f4") for text in texts]
        return np.array(rows, np.float32).reshape(len(texts), self.main.dim)

    def encoder_of(self, view: View) -> Encoder:
        return self.main if view.encoder == "main" else self._patch_encoder

    @cached_property
    def _patch_encoder(self) -> Encoder:
        return open_patch_encoder(self.cache)


@dataclass(frozen=True, eq=False)
class _Files(Pictures):
    """`whole` has a row for each of `sources`. Other views are kept by the cache, and not here."""

    cached: CachedEncoder
    sources: Sequence[Source]
    whole: Features
    progress: Progress

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Rows) -> "_Files":
        sources = [self.sources[row] for row in np.arange(len(self))[rows]]
        return replace(self, sources=sources, whole=self.whole[rows])

    def offers(self, view: View) -> bool:
        is_default = self.cached.main.identity.fingerprint == DEFAULT_FINGERPRINT
        return view.encoder == "main" or is_default

    def views(self, views: Sequence[View]) -> list[Features]:
        return self.some_views(views, np.ones((len(self), len(views)), bool))

    def some_views(self, views: Sequence[View], wanted: Mask) -> list[Features]:
        encoders = {view: self.cached.encoder_of(view) for view in views if view != WHOLE}
        by_source: dict[Source, set[View]] = {source: set() for source in self.sources}
        for source, row in zip(self.sources, wanted, strict=True):
            by_source[source].update(compress(views, row))
        found = self._encoded(encoders, by_source) if encoders else {}
        return [found.get(view, self.whole) for view in views]

    def sizes(self) -> Indices:
        return upright_sizes(self.sources, self.cached.cache)

    def _encoded(
        self, encoders: dict[View, Encoder], wanted: dict[Source, set[View]]
    ) -> dict[View, Features]:
        found = {
            view: Features(
                np.zeros((len(self), encoder.dim), np.float32),
                np.zeros((len(self), encoder.layout.regions, encoder.dim), np.int8),
                encoder.layout.within(view.frame),
            )
            for view, encoder in encoders.items()
        }
        pipeline, start = Pipeline(encoders, self.cached.cache, wanted), 0
        for part in pipeline.run(self.sources, "Looking closer", self.progress):
            for path, reason in part.errors.items():
                raise FewtagError(f"Cannot read {name_of(path)} again: {reason}. Run again.")
            for view, features in found.items():
                own = {
                    at: path for at, path in enumerate(part.paths, start) if view in wanted[path]
                }
                stored = [part.stored[part.digests[path], view] for path in own.values()]
                read = Features.from_bytes(stored, encoders[view].dim, features.layout)
                features.whole[list(own)], features.regions[list(own)] = read.whole, read.regions
            start += len(part.paths)
        return found
