"""Reviews in the test's own process, and the page's requests to them."""

import json
import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest
from pictures import paint_all
from PIL import Image, PngImagePlugin

from fewtag.images.content import pixel_digest
from fewtag.review.api import ACTIONS, PageRequest
from fewtag.review.opening import Review
from fewtag.review.server import Server

PATIENCE = 90
_SETS = [[], ["red"], ["green"], ["blue"], ["red", "green"], ["blue", "red"], ["green", "blue"], []]


@pytest.fixture(scope="session")
def _painted(tmp_path_factory):
    root = tmp_path_factory.mktemp("painted")
    return root, paint_all(root, "photos", _SETS * 9, np.random.default_rng(2))


@pytest.fixture
def folder(_painted, tiny, tmp_path, monkeypatch, own_cache):
    """72 pictures that a test may move, in its working folder. `truth` is by file name."""
    root, rows = _painted
    monkeypatch.setenv("FEWTAG_CACHE", str(root / ".cache"))
    monkeypatch.chdir(tmp_path)
    photos = shutil.copytree(root / "photos", tmp_path / "photos")
    plain = Review(photos, encoder=str(tiny))
    return SimpleNamespace(
        photos=photos,
        answers=tmp_path / "photos-answers.jsonl",
        truth={name[len("photos/") :]: set(cell.split(";")) - {""} for name, cell in rows},
        digests={path.name: pixel_digest(path) for path in sorted(photos.iterdir())},
        review=lambda **options: replace(plain, **options),
    )


def settled(session):
    assert session.wait(lambda: not session.busy, PATIENCE)
    assert session.problem is None
    return session


def rate(path, stars):
    """Edit a picture's metadata, as a photo manager does."""
    metadata = PngImagePlugin.PngInfo()
    metadata.add_itxt("XML:com.adobe.xmp", f"<xmp:Rating>{stars}</xmp:Rating>")
    Image.open(path).copy().save(path, pnginfo=metadata)


def written_by(message):
    """The path in the message of an export."""
    return Path(message.removeprefix("Wrote ").partition(" (")[0])


class Tab:
    """Makes the requests that a page does, without a browser or a socket."""

    def __init__(self, session, name="another tab"):
        self.session, self.name = session, name

    def __call__(self, action, **order):
        order = msgspec.convert({"tab": self.name, **order}, PageRequest)
        return json.loads(json.dumps(ACTIONS[action](self.session, order)))

    def view(self, **order):
        settled(self.session)
        return self("view", **order)

    def labels(self):
        return {one["name"]: one for one in self.view()["overview"]["labels"]}

    def cards(self, label, show="ranked"):
        return self.view(label=label, show=show)["list"]["cards"]

    def say(self, word, label, *names, box=None):
        digests = {path.name: one for path, one in self.session.gallery.scan.keys.items()}
        self("answer", word=word, cards=[(digests[name], label) for name in names], box=box)

    def teach(self, name, yes, no=()):
        label = self("add", name=name)["label"]
        for word, names in (("yes", yes), ("no", no)):
            if names:
                self.say(word, label, *names)
        return label


@contextmanager
def opened(review):
    with review.open() as session:
        yield Tab(settled(session))


@contextmanager
def serving(review):
    server = Server(0)
    with review.open() as session:
        thread = threading.Thread(target=server.run, args=[session])
        thread.start()
        while thread.is_alive() and not (server.runner and server.runner.started):
            time.sleep(0.01)
        try:
            yield server, Tab(session)
        finally:
            server.runner.should_exit = True
            thread.join()
