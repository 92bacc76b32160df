"""Pictures that are still on disk, so that any view of them can be encoded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from fewtag._common.arrays import Indices, Rows
from fewtag._common.progress import Progress
from fewtag.encoders.features import Features
from fewtag.encoders.views import WHOLE, Pictures, View
from fewtag.images.pictures import Source

if TYPE_CHECKING:
    from fewtag.encoders.cached import CachedEncoder


@dataclass(frozen=True, eq=False)
class FilePictures(Pictures):
    """`whole` has a row for each of `sources`. Other views are kept by the cache, and not here."""

    encoder: "CachedEncoder"
    sources: Sequence[Source]
    whole: Features
    progress: Progress

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: Rows) -> "FilePictures":
        sources = [self.sources[row] for row in np.arange(len(self))[rows]]
        return replace(self, sources=sources, whole=self.whole[rows])

    def offers(self, view: View) -> bool:
        return self.encoder.offers(view)

    def views(self, views: Sequence[View]) -> list[Features]:
        others = list(dict.fromkeys(view for view in views if view != WHOLE))
        found = self.encoder.views(self.sources, others, self.progress) if others else {}
        return [self.whole if view == WHOLE else found[view] for view in views]

    def sizes(self) -> Indices:
        return self.encoder.sizes(self.sources)
