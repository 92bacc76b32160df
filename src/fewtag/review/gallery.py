"""The pictures of a review, with their features as they are encoded."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.digests import hashed
from fewtag.encoders.features import Features
from fewtag.encoders.views import Pictures
from fewtag.images.collection import collect

MAX_IMAGES = 200_000


class Listing:
    """The `files` of a folder in order of name, each with its digest or in `errors`."""

    def __init__(self, folder: Path, progress: Progress = silent) -> None:
        self.folder = real(folder)
        self.files = list(collect(self.folder).files())
        if len(self.files) > MAX_IMAGES:
            raise FewtagError(
                f"A review takes up to {MAX_IMAGES:,} pictures. Give a part of the folder."
            )
        found = dict(hashed(self.files, Cache(), progress))
        self.digests = {path: one for path in self.files if isinstance(one := found[path], str)}
        self.errors = {path: str(found[path]) for path in self.files if path not in self.digests}
        if not self.digests:
            raise FewtagError(f"No picture in {folder} can be read.")


class Gallery:
    """A row for each distinct picture: the folder's in order of content, then `others`.

    So whatever is encoded so far is a fair sample. The first `done` rows have been tried.
    """

    def __init__(
        self, listing: Listing, others: Mapping[str, Path], encoder: CachedEncoder
    ) -> None:
        self.listing, self.encoder = listing, encoder
        firsts = {digest: path for path, digest in reversed(listing.digests.items())}
        self.paths = dict(sorted(firsts.items()))
        self.paths |= {digest: path for digest, path in others.items() if digest not in firsts}
        self.digests = list(self.paths)
        self.rows = {digest: row for row, digest in enumerate(self.digests)}
        files = np.array([self.rows[digest] for digest in listing.digests.values()], np.intp)
        self.copies = np.bincount(files, minlength=len(self))
        """(pictures,): how many of the folder's files each picture is."""
        self.by_name = np.array(list(dict.fromkeys(files.tolist())), np.intp)
        self.in_folder, self.done = len(firsts), 0
        self.ready, self.failures = np.zeros(len(self), bool), dict[int, str]()

        dim, layout = encoder.main.dim, encoder.main.layout
        size = len(self) * layout.regions * dim
        # On disk, so that a large folder is paged and not held.
        with tempfile.TemporaryFile() as scratch:
            regions = np.memmap(scratch, np.int8, "w+", shape=max(size, 1))[:size]
        whole = np.zeros((len(self), dim), np.float32)
        self.features = Features(whole, np.asarray(regions).reshape(len(self), -1, dim), layout)

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def is_encoded(self) -> bool:
        return self.done == self.in_folder

    def is_of(self, listing: Listing, others: Mapping[str, Path]) -> bool:
        own = (self.listing.files, self.listing.digests, self.digests[self.in_folder :])
        return own == (listing.files, listing.digests, list(others))

    def unreadable(self) -> dict[Path, str]:
        """The folder's files that cannot be used, as far as is known, with the reasons."""
        failures = {self.digests[row]: reason for row, reason in dict(self.failures).items()}
        files = self.listing.digests.items() if failures else ()
        return self.listing.errors | {path: failures[one] for path, one in files if one in failures}

    def pictures(self, rows: Indices, progress: Progress = silent) -> Pictures:
        paths = [self.paths[self.digests[row]] for row in rows]
        return self.encoder.pictures(paths, self.features[rows], progress)

    def encode_folder(self) -> Iterator[None]:
        """Yields whenever more pictures are `ready`."""
        for done in self._encode(np.arange(self.in_folder)):
            self.done = done
            yield

    def hurry(self, rows: Indices) -> Iterator[int]:
        """Encode these out of turn."""
        return self._encode(np.setdiff1d(rows[~self.ready[rows]], list(self.failures)))

    def _encode(self, rows: Indices) -> Iterator[int]:
        wanted, done = [self.digests[row] for row in rows], 0
        for block in self.encoder.blocks([self.paths[digest] for digest in wanted]):
            places = {path: at for at, path in enumerate(block.digests)}
            for path, digest in zip(
                block.paths, wanted[done : done + len(block.paths)], strict=True
            ):
                row = self.rows[digest]
                if block.digests.get(path) == digest:
                    self.features.whole[row] = block.features.whole[places[path]]
                    self.features.regions[row] = block.features.regions[places[path]]
                    self.ready[row] = True
                else:
                    self.failures[row] = block.errors.get(path, "it changed during the review")
            yield (done := done + len(block.paths))
