"""`Pictures` that still have their files, so that any view of them can be encoded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress

import numpy as np

from fewtag._common.arrays import Indices, Mask, Rows
from fewtag._common.errors import FewtagError, ImageError
from fewtag._common.progress import Progress
from fewtag._common.streams import batched, one_ahead
from fewtag.encoders.base import DEFAULT_FINGERPRINT
from fewtag.encoders.digests import hashed, threads
from fewtag.encoders.features import Features
from fewtag.encoders.pipeline import EncodedFile, FileRequest, Pipeline
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.images.pictures import Source, name_of


@dataclass(frozen=True, eq=False)
class FilePictures(Pictures):
    """`whole` has a row for each of `sources`. Other views are kept by the cache, and not here.

    `known_digests` and `known_sizes` fill as they are needed, and all slices share them.
    """

    pipeline: Pipeline
    sources: Sequence[Source]
    whole: Features
    progress: Progress
    known_digests: dict[Source, str] = field(default_factory=dict)
    known_sizes: dict[Source, tuple[int, int]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Rows) -> "FilePictures":
        sources = [self.sources[row] for row in np.arange(len(self))[rows]]
        return replace(self, sources=sources, whole=self.whole[rows])

    def offers(self, view: View) -> bool:
        """Return whether `views` can give this one. Patches go only with the default encoder."""
        is_default = self.pipeline.main.identity.fingerprint == DEFAULT_FINGERPRINT
        return view.encoder == "main" or is_default

    def views(self, views: Sequence[View]) -> list[Features]:
        """Return the features of each view."""
        return self.some_views(views, np.ones((len(self), len(views)), bool))

    def some_views(self, views: Sequence[View], wanted: Mask) -> list[Features]:
        """Return the features of each view, with zeros where not `wanted` (pictures, views)."""
        closer = {view: self._zeros(view) for view in views if view != WHOLE}
        if closer:
            self._fill(closer, [set(compress(views, row)) - {WHOLE} for row in wanted])
        return [closer.get(view, self.whole) for view in views]

    def sizes(self) -> Indices:
        """Return (pictures, 2): the upright width and height, or zeros if the file is gone."""
        unknown = [source for source in self.sources if source not in self.known_sizes]
        self._hash(unknown)
        requests = []
        for source in unknown:
            if source in self.known_digests:
                requests.append(FileRequest(source, self.known_digests[source], views=()))
        for request, file in zip(requests, self._run(requests, view_count=0), strict=True):
            if isinstance(file, EncodedFile):
                self.known_sizes[request.source] = (file.info.width, file.info.height)
        sizes = [self.known_sizes.get(source, (0, 0)) for source in self.sources]
        return np.array(sizes, np.intp).reshape(-1, 2)

    def _zeros(self, view: View) -> Features:
        encoder = self.pipeline.encoder_of(view)
        return Features.zeros(len(self), encoder.dim, encoder.layout.within(view.frame))

    def _fill(self, features: dict[View, Features], wanted: list[set[View]]) -> None:
        """Write the `wanted` views of each picture into its row of `features`."""
        for source, error in self._hash(self.sources).items():
            raise _unreadable(source, error)
        requests = []
        for source, views in zip(self.sources, wanted, strict=True):
            requests.append(FileRequest(source, self.known_digests[source], sorted(views)))
        for row, file in enumerate(self._run(requests, len(features))):
            self.progress("Looking closer", row, len(self))
            if isinstance(file, ImageError):
                raise _unreadable(self.sources[row], file)
            for view, data in file.features.items():
                features[view].set_row(row, data)
        self.progress("Looking closer", len(self), len(self))

    def _hash(self, sources: Sequence[Source]) -> dict[Source, ImageError]:
        """Add `sources` to `known_digests`, and return the errors of those that cannot be read."""
        errors = {}
        unknown = [source for source in sources if source not in self.known_digests]
        for source, digest in hashed(unknown, self.pipeline.cache):
            if isinstance(digest, str):
                self.known_digests[source] = digest
            else:
                errors[source] = digest
        return errors

    def _run(
        self, requests: list[FileRequest], view_count: int
    ) -> Iterator[EncodedFile | ImageError]:
        """Yield the answer to each request. Only two blocks are in memory at a time."""
        blocks = batched(requests, self.pipeline.block_size(view_count))
        with threads() as pool:
            started = (self.pipeline.start(block, pool) for block in blocks)
            yield from chain.from_iterable(one_ahead(started))
        self.pipeline.cache.note_uses()


def _unreadable(source: Source, error: ImageError) -> FewtagError:
    return FewtagError(f"Cannot read {name_of(source)} again: {error}. Run again.")
