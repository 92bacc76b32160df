"""The pictures of a review, with their features as they are encoded."""

import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from fewtag._common.arrays import Indices
from fewtag._common.errors import ImageError
from fewtag._common.progress import Progress, silent
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.features import Features
from fewtag.encoders.views import Pictures
from fewtag.images.content import pixel_digest
from fewtag.review.scan import FolderScan


class Gallery:
    """A row for each distinct picture: first the folder's, then the examples `outside` it.

    The folder's are in order of content, so whatever is encoded so far is a fair sample.

    folder_size: how many rows are the folder's. tried: how many of those have been read so far.
    encoded: (pictures,), whether a row has its features. failures: by row, why it has none.
    copies: (pictures,), how many of the folder's files hold each picture.
    """

    def __init__(
        self, scan: FolderScan, outside: Mapping[str, Path], encoder: CachedEncoder
    ) -> None:
        self.scan = scan
        self.outside = outside
        self.encoder = encoder
        self.paths = {**scan.paths, **outside}
        self.keys = list(self.paths)
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.file_digests = [scan.file_digests.get(path, "") for path in self.paths.values()]

        rows_of_files = [self.rows[key] for key in scan.keys.values()]
        self.copies = np.bincount(rows_of_files, minlength=len(self))
        self._rows_by_name = np.array(list(dict.fromkeys(rows_of_files)), np.intp)

        self.folder_size = len(scan.paths)
        self.tried = 0
        self.encoded = np.zeros(len(self), bool)
        self.failures: dict[int, str] = {}
        self._features = _room_for_features(len(self), encoder)
        self._sizes = np.zeros((len(self), 2), np.intp)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def is_encoded(self) -> bool:
        """Return whether all of the folder has been read."""
        return self.tried == self.folder_size

    def is_up_to_date(self, scan: FolderScan, outside: Mapping[str, Path]) -> bool:
        """Return whether a new look at the files found what the gallery already has."""
        same_files = scan.files == self.scan.files and scan.file_digests == self.scan.file_digests
        return same_files and outside.items() <= self.outside.items()

    def rows_by_name(self) -> Indices:
        """Return the rows of the folder's readable pictures, in order of their file names."""
        has_failed = np.isin(self._rows_by_name, list(self.failures))
        return self._rows_by_name[~has_failed]

    def unreadable(self) -> dict[Path, str]:
        """Return the folder's files that cannot be used, as far as is known, with the reasons."""
        reasons = dict(self.scan.errors)
        if self.failures:
            for path, key in self.scan.keys.items():
                if self.rows[key] in self.failures:
                    reasons[path] = self.failures[self.rows[key]]
        return reasons

    def is_same_picture(self, row: int, file_digest: str) -> bool:
        """Return whether a row's file, which now has this digest, still holds its picture."""
        if file_digest == self.file_digests[row]:
            return True
        key = self.keys[row]
        try:
            return pixel_digest(self.paths[key]) == key
        except ImageError:
            return False

    def pictures(self, rows: Indices, progress: Progress = silent) -> Pictures:
        """Return encoded rows as a method takes them."""
        paths = [self.paths[self.keys[row]] for row in rows.tolist()]
        # Unlike a list of rows, a slice copies no features.
        is_slice = len(rows) > 0 and bool((np.diff(rows) == 1).all())
        features = self._features[slice(rows[0], rows[-1] + 1) if is_slice else rows]
        return self.encoder.pictures(paths, features, progress, self._sizes[rows])

    def encode_folder(self) -> Iterator[int]:
        """Encode the folder's pictures in order, and yield how many have been tried so far."""
        for count in self._encode(np.arange(self.folder_size)):
            self.tried = count
            yield count

    def encode_now(self, rows: Indices, progress: Progress) -> None:
        """Encode those of the rows that are still waiting for their turn."""
        waiting = np.setdiff1d(rows[~self.encoded[rows]], list(self.failures)).astype(np.intp)
        if len(waiting):
            for count in self._encode(waiting):
                progress("Encoding examples", count, len(waiting))

    def _encode(self, rows: Indices) -> Iterator[int]:
        row_of_path = {self.paths[self.keys[row]]: row for row in rows.tolist()}
        count = 0
        for block in self.encoder.blocks(list(row_of_path)):
            for path, reason in block.errors.items():
                assert isinstance(path, Path)
                self.failures[row_of_path[path]] = reason
            sizes = block.pictures.sizes()
            for position, (path, file_digest) in enumerate(block.digests.items()):
                assert isinstance(path, Path)
                row = row_of_path[path]
                if not self.is_same_picture(row, file_digest):
                    self.failures[row] = "it changed during the review"
                    continue
                self._features.whole[row] = block.features.whole[position]
                self._features.regions[row] = block.features.regions[position]
                self._sizes[row] = sizes[position]
                self.file_digests[row] = file_digest
                self.encoded[row] = True
            count += len(block.paths)
            yield count


def _room_for_features(count: int, encoder: CachedEncoder) -> Features:
    """Return features of zeros. The regions are on disk, so that a large folder is paged."""
    dim = encoder.main.dim
    layout = encoder.main.layout
    size = count * layout.regions * dim
    with tempfile.TemporaryFile() as scratch:
        # An encoder may have no regions, and an empty file cannot be mapped.
        mapped = np.memmap(scratch, np.int8, "w+", shape=max(size, 1))
    regions = np.asarray(mapped[:size]).reshape(count, layout.regions, dim)
    return Features(np.zeros((count, dim), np.float32), regions, layout)
