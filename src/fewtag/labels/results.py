"""What tagging says about one image."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Source = Literal["given", "predicted", "error"]


@dataclass(frozen=True)
class Result:
    """One image's tags, with a score from 0 to 1 for every label.

    `source` is "given" where the image is one of the examples, and "error" where the file could
    not be read: `error` then holds the reason, and there are no labels or scores.
    """

    image: Path
    labels: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    source: Source = "predicted"
    error: str | None = None
