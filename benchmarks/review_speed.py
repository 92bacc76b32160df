"""How quickly the review answers, beside a cached `fewtag tag`. `docs/review.md` holds the output.

    python benchmarks/review_speed.py DATA/coco

Needs Playwright and Chromium. The large folder repeats the set's features under new names.
"""

import argparse
import shutil
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from playwright.sync_api import expect, sync_playwright
from timing import FEWTAG, measure

from fewtag.cli.console import print_table
from fewtag.encoders.features import Features
from fewtag.labels.table import Answer
from fewtag.review import views
from fewtag.review.opening import Review
from fewtag.review.ranker import Ranker
from fewtag.review.server import Server
from fewtag.review.session import Session

LARGE, REPEATS = 50_000, 5


def settle(session: Session) -> None:
    session.wait(lambda: session.gallery.done == len(session.gallery) and not session.busy, 3_600)


def reranking(session: Session) -> float:
    """From an answer to the new grid, in seconds."""
    times = []
    for label in session.book.labels[:REPEATS]:
        best = views.grid(session, label.name, "ranked", 0)["cards"][0]
        start = time.perf_counter()
        session.answer([(best["id"], label.name, Answer.YES)])
        settle(session)
        views.grid(session, label.name, "ranked", 0)
        times.append(time.perf_counter() - start)
    return median(times)


def on_the_page(review: Review, session: Session) -> list[float]:
    """The seconds to confirm an answer, to turn a page, and of the longest frame meanwhile."""
    server = Server(0)
    thread = threading.Thread(target=server.run, args=(review, session))
    thread.start()
    times: list[list[float]] = [[], []]
    with sync_playwright() as driver:
        flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        ).new_page()
        page.goto(server.address)
        page.get_by_title(session.book.labels[0].name, exact=True).click()
        expect(page.locator("#cut")).to_be_visible()
        page.evaluate(
            """() => {
              window.frameTimes = [];
              const next = (before) =>
                requestAnimationFrame((now) => (frameTimes.push(now - before), next(now)));
              requestAnimationFrame(next);
              window.timed = (act, watched) => new Promise((done, fail) => {
                setTimeout(() => fail(new Error(`#${watched} did not change`)), 30000);
                const start = performance.now();
                new MutationObserver(() => done(performance.now() - start))
                  .observe(document.getElementById(watched), { childList: true });
                act();
              });
            }"""
        )
        acts = (
            "document.querySelector('footer button').click(), 'tabs'",
            "document.getElementById('next').click(), 'cards'",
        )
        for _ in range(REPEATS):
            for kept, act in zip(times, acts, strict=True):
                kept.append(page.evaluate(f"timed(() => {act})") / 1000)
                page.wait_for_timeout(300)
        frames = page.evaluate("frameTimes")
    server.runner.should_exit = True
    thread.join()
    return [*map(median, times), np.quantile(frames, 0.99) / 1000]


def enlarged(session: Session) -> Session:
    gallery = session.gallery
    rows = torch.arange(LARGE) % len(gallery)
    gallery.features = Features.concat([gallery.features[part] for part in rows.split(1_000)])
    for number in range(len(gallery), LARGE):
        # Another spelling of a picture's path, so that it takes answers of its own.
        path = gallery.paths[number - len(gallery.ready)]
        gallery.paths.append(path.parent / ".." / path.parent.name / path.name)
        gallery.numbers[gallery.paths[-1]] = number
    gallery.folder = np.concatenate([gallery.folder, np.arange(len(gallery.ready), LARGE)])
    gallery.ready, gallery.done, gallery.encode = np.ones(LARGE, bool), LARGE, lambda: iter(())
    return Session(session.book, Ranker(session._ranker.method, gallery))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    root, rows = parser.parse_args().set, []
    images, examples = root / "query", root / "examples-5shot-0.csv"
    with tempfile.TemporaryDirectory() as scratch:
        command = (*FEWTAG, "tag", images, "--examples", examples, "--out", Path(scratch, "t.csv"))
        cached = min(measure(*command).seconds for _ in range(2))
        review = Review(images, Path(scratch, "answers.jsonl"), examples)

        def add_row(session: Session) -> None:
            settle(session)
            seconds = [reranking(session), *on_the_page(review, session)]
            rows.append(
                [f"{len(session.gallery):,}", *(f"{1000 * one:,.0f} ms" for one in seconds)]
            )

        with review.open() as session:
            add_row(session)
        with (session := enlarged(session)).running():
            add_row(session)
    print_table(
        ["Pictures", "re-ranked", "answer confirmed", "page turned", "99% of frames within"], rows
    )
    print(f"\nA fully cached `fewtag tag` of the first folder takes {cached:.1f} s.")


if __name__ == "__main__":
    main()
