"""A labelled image set with fixed draws of examples, tagged through the public API."""

import argparse
import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from fewtag import Result, Tagger
from fewtag._common.arrays import Mask


@dataclass(frozen=True)
class ImageSet:
    """A folder with query/, pool/, labels.csv and examples-{shots}shot-{draw}.csv."""

    root: Path

    @cached_property
    def _truth(self) -> dict[Path, list[str]]:
        return read_table(self.root / "labels.csv")

    def examples(self, draw: int, shots: int = 5) -> Path:
        return self.root / f"examples-{shots}shot-{draw}.csv"

    def fit(self, draw: int, shots: int = 5) -> Tagger:
        return Tagger.fit(self.examples(draw, shots), self.root / "query")

    def tagged(self, tagger: Tagger, *parts: str) -> list[Result]:
        """Without the examples."""
        results = tagger.tag([self.root / part for part in parts])
        return [one for one in results if one.source == "predicted"]

    def truth(self, results: list[Result], labels: list[str]) -> Mask:
        """(results, labels)."""
        return np.array(
            [[one in self._truth[result.image] for one in labels] for result in results]
        )


def read_table(path: Path) -> dict[Path, list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return {path.parent / row["image"]: [*filter(None, row["labels"].split(";"))] for row in rows}


def from_arguments(description: str | None) -> tuple[list[ImageSet], range]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, choices=range(1, 6), default=2)
    given = parser.parse_args()
    return [ImageSet(root.resolve()) for root in given.sets], range(given.draws)
