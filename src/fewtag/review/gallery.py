"""The pictures of a review, with their features as they are encoded."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched
from fewtag.encoders.cached import CachedEncoder, threads
from fewtag.encoders.digests import digests_of
from fewtag.encoders.features import Features

MAX_IMAGES = 200_000
_LISTED_AT_ONCE = 1_024


class Gallery:
    """A picture's number is its place: the answered ones, then the folder in order of content.

    So whatever is encoded so far is a fair sample, and copies of a picture share one number.
    """

    def __init__(
        self,
        folder: Sequence[Path],
        answered: Sequence[Path],
        encoder: CachedEncoder,
        progress: Progress = silent,
    ) -> None:
        self.encoder, digests = encoder, dict[Path, str]()
        every = list(dict.fromkeys([*answered, *folder]))
        with threads() as pool:
            for number, part in enumerate(batched(every, _LISTED_AT_ONCE)):
                progress("Listing images", number * _LISTED_AT_ONCE, len(every))
                found = zip(part, digests_of(part, encoder.cache, pool), strict=True)
                digests |= {path: digest for path, digest in found if isinstance(digest, str)}
        progress("Listing images", len(every), len(every))
        in_order = sorted((path for path in folder if path in digests), key=digests.__getitem__)
        firsts: dict[str, Path] = {}
        for path in (*(path for path in answered if path in digests), *in_order):
            firsts.setdefault(digests[path], path)
        places = {digest: number for number, digest in enumerate(firsts)}
        self.paths = list(firsts.values())
        self.numbers = {path: places[digest] for path, digest in digests.items()}
        self.folder: NDArray[np.intp] = np.array(
            list(dict.fromkeys(self.numbers[path] for path in in_order)), np.intp
        )
        self.by_name = list(dict.fromkeys(self.numbers[path] for path in folder if path in digests))
        self.ready = np.zeros(len(self.paths), bool)
        self.done, self.unreadable = 0, len(every) - len(digests)

        dim, levels = encoder.encoder.dim, encoder.encoder.levels
        size = len(self.paths) * sum(levels) * dim
        # On disk, so that a large folder is paged and not held.
        with tempfile.TemporaryFile() as scratch:
            regions = np.memmap(scratch, np.int8, "w+", shape=max(size, 1))[:size]
        regions = regions.reshape(len(self.paths), sum(levels), dim)
        self.features = Features(
            torch.zeros(len(self.paths), dim), torch.from_numpy(regions), levels
        )

    def __len__(self) -> int:
        return len(self.paths)

    def encode(self) -> Iterator[None]:
        """Yields whenever more pictures are `ready`."""
        for block in self.encoder.blocks(self.paths):
            rows = [self.done + at for at, path in enumerate(block.paths) if path in block.digests]
            self.features.whole[rows] = block.features.whole
            self.features.regions[rows] = block.features.regions
            self.ready[rows] = True
            self.unreadable += len(block.errors)
            self.done += len(block.paths)
            yield

    def in_folder(self) -> NDArray[np.intp]:
        """The folder's pictures that are ready, in order of content."""
        return self.folder[self.ready[self.folder]]
