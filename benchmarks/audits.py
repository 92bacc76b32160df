"""How often an audit's intervals hold the true precision and recall of the export.

    python benchmarks/audits.py DATA/aerial

A simulated user reviews a set's pool/, starting from the labels' names, and answers each label's
top cards from the truth. Then each label is audited many times, with 30 true answers each time.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np

from fewtag.cli.console import print_table
from fewtag.review.api import ACTIONS, PageRequest
from fewtag.review.audit import estimate, open_questions
from fewtag.review.opening import Review
from fewtag.review.session import Session
from fewtag.review.snapshot import Snapshot

TOP_CARDS = (0, 10, 30)
AUDITS_PER_LABEL = 20
ANSWERS_PER_AUDIT = 30


def read_truth(root: Path) -> dict[Path, set[str]]:
    """Return the labels of each picture of a set."""
    truth = {}
    with (root / "labels.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            truth[root / row["image"]] = set(row["labels"].split(";")) - {""}
    return truth


def answer_top_cards(session: Session, showing: dict[int, set[str]], count: int) -> None:
    """Answer the best `count` unanswered cards of each label."""
    session.final_ranking()
    snapshot = Snapshot(session)
    for label, progress in snapshot.labels.items():
        offered = [(snapshot.gallery.keys[row], label) for row in progress.ranked_rows[:count]]
        for word, shows in (("yes", True), ("no", False)):
            cards = [card for card in offered if (card[0] in showing[label]) == shows]
            if cards:
                request = PageRequest("benchmark", word=word, cards=cards, offered=offered)
                ACTIONS["answer"](session, request)


def coverage(session: Session, showing: dict[int, set[str]]) -> list[str]:
    """Return how often the intervals of precision and of recall hold, and their mean widths."""
    random = np.random.default_rng(0)
    results = list(session.final_ranking().results())
    held: dict[str, list[bool]] = {"precision": [], "recall": []}
    widths: dict[str, list[float]] = {"precision": [], "recall": []}
    for label, progress in Snapshot(session).labels.items():
        name = session.store.names[label]
        keys = session.gallery.scan.keys
        tagged = {keys[result.image] for result in results if name in result.labels}
        hits = len(tagged & showing[label])
        truth = {
            "precision": hits / max(len(tagged), 1),
            "recall": hits / max(len(showing[label]), 1),
        }
        for _ in range(AUDITS_PER_LABEL):
            audit = progress.new_audit(random)
            questions = open_questions(audit, {}, ())[:ANSWERS_PER_AUDIT]
            answers = {picture: picture in showing[label] for picture in questions}
            figures = estimate(audit, answers, (), random)
            for figure, value in truth.items():
                interval = getattr(figures, figure)
                if interval is not None:
                    held[figure].append(interval.low <= value <= interval.high)
                    widths[figure].append(interval.high - interval.low)
    return [f"{100 * np.mean(values):.0f}" for values in (*held.values(), *widths.values())]


def audit_set(root: Path) -> list[list[str]]:
    """Return a row of the table for each number of answered top cards."""
    truth = read_truth(root)
    names = sorted(set().union(*truth.values()))
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        review = Review(root / "pool", Path(scratch, "answers.jsonl"), labels=names)
        with review.open() as session:
            files = session.gallery.scan.keys.items()
            showing = {}
            for label, name in session.store.names.items():
                showing[label] = {key for path, key in files if name in truth.get(path, ())}
            answered = 0
            for count in TOP_CARDS:
                answer_top_cards(session, showing, count - answered)
                answered = count
                rows.append([root.name, str(count), *coverage(session, showing)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    rows = []
    for root in parser.parse_args().sets:
        rows += audit_set(root.resolve())
    headings = ["precision held %", "recall held %", "precision width", "recall width"]
    print_table(["set", "top cards answered", *headings], rows)


if __name__ == "__main__":
    main()
