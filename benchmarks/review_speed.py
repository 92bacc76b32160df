"""How quickly the review answers, with five examples of each label.

    python benchmarks/review_speed.py DATA/coco

Each figure is the median of five, with the set's features in the cache.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from fewtag.cli.console import print_table
from fewtag.review.api import ACTIONS, PageRequest
from fewtag.review.opening import Review
from fewtag.review.session import Session

REPEATS = 5


def measure(folder: Path, examples: Path) -> dict[str, float]:
    """Return the median seconds of each step of a review of `folder`."""
    with tempfile.TemporaryDirectory() as scratch:
        review = Review(folder, Path(scratch, "answers.jsonl"), [examples])
        with review.open() as session:
            return _time_steps(session)


def _time_steps(session: Session) -> dict[str, float]:
    seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timed(step: str, clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
        start = clock()
        yield
        seconds[step].append(clock() - start)

    def request(action: str, **fields: Any) -> Any:
        return ACTIONS[action](session, PageRequest("benchmark", **fields))

    def wait_for_ranking() -> None:
        session.wait(lambda: not session.busy)

    wait_for_ranking()
    labels = list(session.store.written)[:REPEATS]
    for label in labels:
        with timed("page of cards"):
            best = request("view", label=label)["list"]["cards"][0]
        cards = [(best["picture"], label)]
        with timed("answered and ranked again"):
            # Another thread begins to rank before this one has finished.
            with timed("answer saved", time.thread_time):
                request("answer", word="yes", cards=cards, offered=cards)
            wait_for_ranking()
        with timed("page of questions"):
            request("view", label=label, show="questions")
    for label in labels:
        with timed("cut moved"):
            request("cut", label=label, cut=0.4)
            wait_for_ranking()
    return {step: median(times) for step, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    rows = []
    for root in parser.parse_args().sets:
        seconds = measure(root / "query", root / "examples-5shot-0.csv")
        rows.append([root.name, *(f"{1000 * value:,.0f} ms" for value in seconds.values())])
    print_table(["set", *seconds], rows)


if __name__ == "__main__":
    main()
