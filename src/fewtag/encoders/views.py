"""Pictures as a method meets them: it asks for the views that it needs, and never sees a file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from fewtag._common.arrays import Indices, Mask, Rows
from fewtag._common.memo import Memo
from fewtag.encoders.features import Features


class View(NamedTuple):
    """One encoder's look at one part of a picture: x0, y0, x1, y1, as fractions of it upright.

    "main" is the encoder that the user chose. "patches" is the second, which sees fine texture.
    """

    encoder: Literal["main", "patches"] = "main"
    frame: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 1.0)


WHOLE = View()


class Pictures(ABC):
    """Readable pictures in a fixed order. `WHOLE` is at hand; other views cost an encoding."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Rows) -> "Pictures": ...

    @abstractmethod
    def offers(self, view: View) -> bool:
        """Return whether `views` can give this one."""

    @abstractmethod
    def views(self, views: Sequence[View]) -> list[Features]:
        """Return the features of each view, whose boxes are fractions of the whole picture."""

    @abstractmethod
    def sizes(self) -> Indices:
        """Return (pictures, 2): the upright width and height in pixels, or zeros where unknown."""

    @cached_property
    def memo(self) -> Memo:
        """Return where a method may keep its work on these pictures, for a later model."""
        return Memo(2)

    def some_views(self, views: Sequence[View], wanted: Mask) -> list[Features]:
        """Return `views`, at less cost: what is not `wanted` (pictures, views) may be zeros."""
        return self.views(views)

    def features(self, view: View = WHOLE) -> Features:
        """Return the features of one view."""
        return self.views([view])[0]


@dataclass(frozen=True)
class Encoded(Pictures):
    """Pictures of which only features are left."""

    held: Mapping[View, Features]

    @classmethod
    def of(cls, features: Features) -> "Encoded":
        """Return pictures of which only the whole view is left."""
        return cls({WHOLE: features})

    def __len__(self) -> int:
        return len(self.held[WHOLE])

    def __getitem__(self, rows: Rows) -> "Encoded":
        return Encoded({view: features[rows] for view, features in self.held.items()})

    def offers(self, view: View) -> bool:
        """Return whether this view is among those that are left."""
        return view in self.held

    def views(self, views: Sequence[View]) -> list[Features]:
        """Return the features of each view."""
        return [self.held[view] for view in views]

    def sizes(self) -> Indices:
        """Return zeros (pictures, 2), since the sizes are unknown."""
        return np.zeros((len(self), 2), np.intp)
