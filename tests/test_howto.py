"""The tutorial and the how-tos, each followed from its own text."""

import csv
import json
import runpy
import shutil
import socket
import subprocess
import sys
import time
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from howto import DOCS, NOT_RUN, follow
from pictures import paint_all, write_table
from PIL import Image
from serving import Tab

import fewtag
from fewtag.labels.table import Answer
from fewtag.review.server import Server

TYPES = {"red": "shirt", "green": "shoe", "pink": "wallet"}
THINGS = {"red": "cat", "green": "dog", "blue": "car"}


def sheet(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def fill_in(path, column, cell_of):
    """Write `cell_of(row)` into one column of a sheet, as a person would."""
    rows = sheet(path)
    for row in rows:
        row[column] = cell_of(row)
    write_table(path, [row.values() for row in rows], rows[0])


@pytest.mark.parametrize("page", ["tutorial", "shop", "photographers", "inspection", "shipping"])
def test_no_command_of_a_how_to_is_left_out(page):
    assert NOT_RUN not in (DOCS / f"{page}.md").read_text(encoding="utf-8")


def test_the_reference_of_the_commands_is_current():
    pages = runpy.run_path(DOCS.parent / ".ci/command_pages.py")["pages"]()
    assert len(pages) == 2
    for path, text in pages.items():
        assert path.read_text(encoding="utf-8") == text, "Run `make commands`."


def test_the_tutorial(run, tiny, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    sets = [[], ["red"], ["green"], ["blue"], ["red", "green"], ["blue", "red"], ["green", "blue"]]
    rows = paint_all(tmp_path, "photos", sets * 9, random)
    rows += paint_all(tmp_path, "check", sets * 3, random)
    truth = {}
    for name, colours in rows:
        truth[name] = [THINGS[colour] for colour in colours.split(";") if colour]

    def answer_to(row):
        return "yes" if row["label"] in truth[row["image"]] else "no"

    def reader(line):
        if line.startswith("fewtag ask"):
            fill_in(Path(line.split("--out ")[1].split()[0]), "answer", answer_to)
        elif line.endswith("--out truth.csv"):
            fill_in(Path("truth.csv"), "labels", lambda row: ";".join(truth[row["image"]]))

    def answer_on_the_page(server, session):
        tab = Tab(session)
        for name, label in tab.labels().items():
            for card in tab.cards(label["id"], show="questions")[:3]:
                answer = answer_to({"image": f"photos/{card['name']}", "label": name})
                tab.say(answer, label["id"], card["name"])

    monkeypatch.setattr(Server, "run", answer_on_the_page)
    monkeypatch.setattr(webbrowser, "open", lambda address: True)
    follow("tutorial.md", tmp_path, run, encoder=tiny, reader=reader)

    # The tiny encoder reads no names, so all that the tagger knows comes from the answers.
    tagger = fewtag.Tagger.load(tmp_path / "my.fewtag")
    answers = tagger.contents.examples.table.answers
    assert np.isin(answers, [Answer.YES, Answer.NO]).sum() == 2 * 30 + 3 * 3
    assert tagger.cuts["cat"] == 0.6
    assert fewtag.evaluate(tmp_path / "check.jsonl", tmp_path / "truth.csv").mean("f1") > 0.9
    assert len(sheet(tmp_path / "tags.csv")) == len(truth)
    session = onnxruntime.InferenceSession(tmp_path / "my.onnx")
    (tags,) = session.run(["tags"], {"image": np.asarray(Image.open(tmp_path / "check/004.png"))})
    assert tags.tolist() == [label in truth["check/004.png"] for label in tagger.labels]


def test_the_shop(run, tiny, tmp_path):
    random = np.random.default_rng(0)
    sets = [[kind, colour] for kind in ("red", "green") for colour in ("blue", "yellow")] * 20
    names = [name for name, _ in paint_all(tmp_path, "photos", sets, random)]
    rows = [(name, TYPES[kind], colour) for name, (kind, colour) in zip(names, sets, strict=True)]
    write_table(tmp_path / "products.csv", rows[:12], ("image", "type", "colour"))
    write_table(tmp_path / "checked.csv", rows[12:], ("image", "type", "colour"))
    wallets = paint_all(tmp_path, "new", [["pink", "blue"], ["pink", "yellow"]] * 3, random)
    wallet_rows = [(name, "wallet") for name, _ in wallets[:4]]
    write_table(tmp_path / "wallets.csv", wallet_rows, ("image", "type"))

    said = follow("shop.md", tmp_path, run, encoder=tiny).said
    for name in ("catalogue.csv", "sure.csv"):
        tagged = [(row["image"], row["type"], row["colour"]) for row in sheet(tmp_path / name)]
        assert np.mean([tags == truth for tags, truth in zip(tagged, rows, strict=True)]) > 0.9
    (_, _, update), (_, shown, _), (_, tagged, _) = said[-3:]
    assert "Added: wallet.\nLearned again: shirt, shoe.\nUnchanged: blue, yellow." in update
    assert "type: exactly one of shirt, shoe, wallet" in shown
    assert all("wallet" in line for line in tagged.splitlines())


def test_inspection(run, tiny, tmp_path):
    random = np.random.default_rng(0)
    flaws = {"red": "crack", "blue": "stain", "yellow": "dent"}
    write_table(tmp_path / "sound.csv", paint_all(tmp_path, "sound", [[]] * 20, random))
    flawed = paint_all(tmp_path, "flawed", [["red"], ["blue"]] * 3, random)
    write_table(tmp_path / "flaws.csv", [(name, flaws[colour]) for name, colour in flawed])
    line = paint_all(tmp_path, "line", [["red"], ["blue"], ["yellow"]] * 2 + [[]] * 40, random)
    truth = [(name, colour and f"flaw;{flaws[colour]}") for name, colour in line]
    write_table(tmp_path / "truth.csv", truth)

    said = follow("inspection.md", tmp_path, run, encoder=tiny).said
    _, _, (_, unaided, _), (_, _, strict), _, _, (_, figures, _) = said
    is_rejected = [": flaw " in printed for printed in unaided.splitlines()]
    assert any(is_rejected[:6]) and np.mean(is_rejected[6:]) <= 0.15
    assert "takes 99 sound examples" in strict
    assert "flawed parts caught" in figures.lower()
    results = [json.loads(row) for row in (tmp_path / "tags.jsonl").read_text().splitlines()]
    assert all("flaw" in result["labels"] for result in results[:6])
    assert "crack" in results[0]["labels"] and "stain" in results[1]["labels"]
    assert np.mean([bool(result["labels"]) for result in results[6:]]) <= 0.15


def post(port, body):
    """Return the service's status and reply, once it has started."""
    for _ in range(1200):
        try:
            with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
                connection.request("POST", "/", body)
                reply = connection.getresponse()
                return reply.status, json.load(reply)
        except ConnectionRefusedError:
            time.sleep(0.1)
    pytest.fail("the service has not started")


def test_shipping(run, shop, tiny, program, tmp_path):
    program("curl")
    root = shutil.copytree(shop.root, tmp_path / "shop")
    shutil.copy(root / "photos/004.png", root / "photo.jpg")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    replies = []

    def reader(line):
        if line.endswith("&"):
            bodies = [path.read_bytes() for path in sorted(shop.photos.iterdir())[:8]]
            with ThreadPoolExecutor(4) as pool:
                replies.extend(pool.map(lambda body: post(port, body), [*bodies, b"<html>"]))

    said = follow("shipping.md", root, run, encoder=tiny, reader=reader, port=port).said
    printed = {line.split()[0]: out for line, out, _ in said}
    results = [json.loads(line) for line in (root / "tags.jsonl").read_text().splitlines()]

    status, refusal = replies.pop()
    assert (status, bool(refusal["error"])) == (400, True)
    served = [(status, reply["labels"]) for status, reply in replies]
    assert served == [(200, result["labels"]) for result in results[:8]]
    assert json.loads(printed["curl"])["labels"] == results[4]["labels"]

    scores = {label: results[4]["scores"][label] for label in ("red", "green")}
    assert json.loads(printed["python"]) == pytest.approx(scores, abs=0.02)
    no_fewtag = "import runpy, sys; sys.modules['fewtag'] = None; runpy.run_path('predict.py')"
    command = [sys.executable, "-c", no_fewtag, "photo.jpg"]
    assert subprocess.check_output(command, cwd=root, text=True) == printed["python"]
