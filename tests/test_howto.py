"""The how-tos, each followed from its own text."""

import csv
import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from howto import follow
from pictures import paint_all, write_table

TYPES = {"red": "shirt", "green": "shoe", "pink": "wallet"}


def sheet(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_the_shop(run, tiny, tmp_path):
    random = np.random.default_rng(0)
    sets = [[kind, colour] for kind in ("red", "green") for colour in ("blue", "yellow")] * 20
    names = [name for name, _ in paint_all(tmp_path, "photos", sets, random)]
    rows = [(name, TYPES[kind], colour) for name, (kind, colour) in zip(names, sets, strict=True)]
    write_table(tmp_path / "products.csv", rows[:12], ("image", "type", "colour"))
    write_table(tmp_path / "checked.csv", rows[12:], ("image", "type", "colour"))
    wallets = paint_all(tmp_path, "new", [["pink", "blue"], ["pink", "yellow"]] * 3, random)
    write_table(
        tmp_path / "wallets.csv", [(one, "wallet") for one, _ in wallets[:4]], ("image", "type")
    )

    said = follow("shop.md", tmp_path, run, encoder=tiny).said
    for name in ("catalogue.csv", "sure.csv"):
        found = [(row["image"], row["type"], row["colour"]) for row in sheet(tmp_path / name)]
        assert np.mean([one == other for one, other in zip(found, rows, strict=True)]) > 0.9
    (_, _, update), (_, shown, _), (_, tagged, _) = said[-3:]
    assert "Added: wallet.\nLearned again: shirt, shoe.\nUnchanged: blue, yellow." in update
    assert "type: exactly one of shirt, shoe, wallet" in shown
    assert all("wallet" in line for line in tagged.splitlines())


def test_shipping(run, shop, tiny, tmp_path):
    root = shutil.copytree(shop.root, tmp_path / "shop")
    follow("shipping.md", root, run, encoder=tiny)
    expected = list(map(json.loads, (root / "tags.jsonl").read_text().splitlines()))[:8]

    program = "import runpy, sys; sys.modules['fewtag'] = None; runpy.run_path('predict.py')"
    command = [sys.executable, "-c", program, expected[4]["image"]]
    found = json.loads(subprocess.run(command, cwd=root, capture_output=True, check=True).stdout)
    wanted = {label: expected[4]["scores"][label] for label in ("red", "green")}
    assert found == pytest.approx(wanted, abs=0.02)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "service.py", str(port)]
    with subprocess.Popen(command, cwd=root, stderr=subprocess.DEVNULL) as service:

        def post(body):
            while service.poll() is None:
                try:
                    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
                        connection.request("POST", "/", body)
                        reply = connection.getresponse()
                        return reply.status, json.load(reply)
                except ConnectionRefusedError:
                    time.sleep(0.1)
            pytest.fail("the service has stopped")

        try:
            with ThreadPoolExecutor(4) as pool:
                bodies = [(root / one["image"]).read_bytes() for one in expected]
                *replies, refusal = pool.map(post, [*bodies, b"<html>"])
        finally:
            service.terminate()
    assert [(code, one["labels"]) for code, one in replies] == [
        (200, one["labels"]) for one in expected
    ]
    assert (refusal[0], bool(refusal[1]["error"])) == (400, True)
