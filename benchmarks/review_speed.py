"""How quickly the review answers. `docs/review.md` holds the output.

    python benchmarks/review_speed.py DATA/coco

The figures are processor time, summed over all threads, with the set's features in the cache.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from fewtag.cli.console import print_table
from fewtag.review.api import ACTIONS, PageRequest
from fewtag.review.opening import Review
from fewtag.review.session import Session

REPEATS = 3


def costs(session: Session) -> dict[str, float]:
    """The median milliseconds of each step."""
    spent: dict[str, list[float]] = {}

    def timed(step: str, work: Callable[[], object]) -> None:
        # The first two steps run in this thread, while another may already be ranking.
        clock = time.thread_time if step in ("answer saved", "page of cards") else time.process_time
        start = clock()
        work()
        spent.setdefault(step, []).append(1000 * (clock() - start))

    def act(action: str, **fields: object) -> dict:
        return ACTIONS[action](session, PageRequest("benchmark", **fields))

    def settle() -> None:
        session.wait(lambda: not session.busy)

    settle()
    for label in list(session.store.written)[:REPEATS]:
        cards = [(act("view", label=label)["list"]["cards"][0]["picture"], label)]
        timed("answer saved", lambda: act("answer", word="yes", cards=cards))  # noqa: B023
        timed("ranked again", settle)
        timed("page of cards", lambda: act("view", label=label))  # noqa: B023
        timed("cut moved", lambda: (act("cut", label=label, cut=0.4), settle()))  # noqa: B023
    return {step: median(times) for step, times in spent.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    rows = []
    for root in parser.parse_args().sets:
        with tempfile.TemporaryDirectory() as scratch:
            answers, examples = Path(scratch, "answers.jsonl"), [root / "examples-5shot-0.csv"]
            with Review(root / "query", answers, examples).open() as session:
                found = costs(session)
                sizes = (session.gallery.folder_size, len(session.store.written))
        times = (f"{one:,.0f} ms" for one in found.values())
        rows.append([root.name, *(f"{one:,}" for one in sizes), *times])
    print_table(["set", "pictures", "labels", *found], rows)


if __name__ == "__main__":
    main()
