"""A simulated user answers the review's questions. `docs/review.md` holds the output.

    python benchmarks/questions.py DATA/coco DATA/aerial ...

The user reviews a part of `pool/`, and answers the queue of all labels from the truth. The tagger
is fitted again only between rounds, and then tags a part of `query/`. With names the user starts
from nothing. With codes, each label's first answer is a yes for a random picture that shows it.
With boxes, each yes has those of the set's `boxes.csv`.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, product
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from fewtag.cli.console import print_table
from fewtag.formats.answers.edits import Name, Said
from fewtag.formats.answers.store import AnswerStore
from fewtag.formats.registry import read_labels
from fewtag.images.content import content_digest
from fewtag.review.gallery import Gallery, Listing
from fewtag.review.ranking import Ranker, Ranking
from fewtag.review.standing import Moment, Standing
from fewtag.review.views import queue
from fewtag.tagging.background import encode
from fewtag.tagging.model import open_model

ROUNDS = (0, 1, 3, 6, 10)
"""The answers per label after each."""
PEERS = ("five random yeses", "five random examples")


def some_of(folder: Path, count: int) -> Listing:
    """The first pictures by content, which is a fair sample."""
    listing = Listing(folder)
    listing.files = sorted(listing.files, key=listing.digests.get)[:count]
    listing.digests = {path: listing.digests[path] for path in listing.files}
    return listing


class Simulation:
    def __init__(self, root: Path, pictures: int, draw: int) -> None:
        model, encoder = open_model(None, None, None, "auto")
        self.random = np.random.default_rng(draw)
        examples = read_labels(root / f"examples-5shot-{draw}.csv")
        self.labels = dict(enumerate(sorted(examples.labels), 1))
        self.examples = {content_digest(row.image): row.image for row in examples.rows}
        self.gallery = Gallery(some_of(root / "pool", pictures), self.examples, encoder)
        list(self.gallery.encode_folder())
        self.ranker = Ranker(model, self.gallery)

        table = read_labels(root / "labels.csv").only_labels(list(self.labels.values()))
        self.truth = dict(zip((row.image for row in table.rows), table.present, strict=True))
        self.boxes = defaultdict(tuple)
        if (root / "boxes.csv").exists():
            with (root / "boxes.csv").open() as file:
                for image, label, *corners in list(csv.reader(file))[1:]:
                    self.boxes[root / image, label] += (tuple(map(float, corners)),)
        query = some_of(root / "query", pictures).files
        self.query = encode(query, encoder, "", lambda *_: None)[0]
        self.wanted = np.array([self.truth[path] for path in query])
        self.yeses = [self._five_that_show(label) for label in self.labels]

    def _five_that_show(self, label: int) -> list[tuple[int, int]]:
        shown = [self.truth[path][label - 1] for path in self.gallery.paths.values()]
        return [(int(row), label) for row in self.random.permutation(np.flatnonzero(shown))[:5]]

    def answers(self, cards: Iterable[tuple[int, int]], boxed: bool, no: str = "no") -> list[Said]:
        said = []
        for row, label in cards:
            path = self.gallery.paths[picture := self.gallery.digests[row]]
            if self.truth[path][label - 1]:
                boxes = self.boxes[path, self.labels[label]] if boxed else ()
                said.append(Said(label, picture, "yes", boxes))
            else:
                said.append(Said(label, picture, no))
        return said

    def f1(self, ranking: Ranking) -> float:
        """A label that cannot be learned yet tags nothing."""
        tags = np.zeros_like(self.wanted)
        if tagger := ranking.tagger:
            columns = [label - 1 for label in ranking.columns]
            tags[:, columns] = tagger.decide(tagger.predict(self.query)).tags
        shown = self.wanted.any(0)
        return 100 * f1_score(
            self.wanted[:, shown], tags[:, shown], average="macro", zero_division=0
        )

    def run(self, named: bool, boxed: bool) -> list[float]:
        """F1 after each round, and then that of each of `PEERS`."""
        names = (Name(at, name if named else f"K{at}") for at, name in self.labels.items())
        store = start = AnswerStore(Path()).after(names)
        figures, ranking = [], None
        for before, after in zip((0, *ROUNDS), ROUNDS, strict=False):
            if ranking and ranking.tagger:
                standings = [
                    Standing(Moment(store, self.gallery, ranking), one) for one in self.labels
                ]
                cards = queue(standings, (after - before) * len(self.labels))
            else:
                cards = [five[0] for five in self.yeses] if after else []
            *_, ranking = self.ranker.rank(store := store.after(self.answers(cards, boxed)))
            figures.append(self.f1(ranking))
        rows = product((self.gallery.rows[one] for one in self.examples), self.labels)
        for cards in (chain(*self.yeses), rows):
            *_, ranking = self.ranker.rank(start.after(self.answers(cards, boxed, "unlisted")))
            figures.append(self.f1(ranking))
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--pictures", type=int, default=600, help="of pool/, and of query/")
    parser.add_argument("--draws", type=int, default=1)
    arguments = parser.parse_args()
    runs: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for root, draw in product(arguments.sets, range(arguments.draws)):
        simulation = Simulation(root.resolve(), arguments.pictures, draw)
        for boxed, named in product([False, True][: 1 + bool(simulation.boxes)], (True, False)):
            start = ("names" if named else "codes") + ", boxes" * boxed
            runs[start][root.name].append(figures := simulation.run(named, boxed))
            print(root.name, start, np.round(figures, 1), flush=True)

    rows = []
    for start, sets in runs.items():
        curves = {name: np.mean(draws, 0) for name, draws in sets.items()}
        for name, curve in (curves | {"mean": np.mean(list(curves.values()), 0)}).items():
            rows.append([start, name, *(f"{one:.1f}" for one in curve)])
    print_table(["start", "set", *map(str, ROUNDS), *PEERS], rows)


if __name__ == "__main__":
    main()
