"""Seeded random walks over two tabs, with restarts and moved files, against a simple model."""
# ruff: noqa: F811 (the fixtures are imported)

import random
from collections import defaultdict
from pathlib import Path

import pytest
from browsing import visit, window  # noqa: F401
from pictures import contents
from serving import Tab, _painted, folder, opened, serving  # noqa: F401

from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer

LABELS = {1: "red", 2: "blue"}


class Model:
    """A cell is a label and a picture. It holds a word, and the step that said it.

    A tab undoes its own steps, where they are still the last word.
    """

    def __init__(self):
        self.cells = defaultdict(lambda: ("clear", None))
        self.done, self.undone, self.order = defaultdict(list), defaultdict(list), 0

    def say(self, tab, word, cells):
        old = {cell: self.cells[cell] for cell in cells}
        # A skip does not take a yes or a no away.
        words = {
            c: w if word == "skip" and w in ("yes", "no") else word for c, (w, _) in old.items()
        }
        last = self.done[tab][-1][2] if self.done[tab] else {}
        if all(old[cell] == last.get(cell) and old[cell][0] == words[cell] for cell in cells):
            return
        self.order += 1
        new = {cell: (words[cell], self.order) for cell in cells}
        self.cells.update(new)
        self.done[tab].append((self.order, old, new))
        self.undone[tab] = []

    def travel(self, tab, direction):
        """A step of which nothing is left is passed over."""
        source, target = (self.done, self.undone)[:: 1 if direction == "undo" else -1]
        _, *sides = step = source[tab].pop()
        wanted, expected = sides if direction == "undo" else sides[::-1]
        if free := {cell: wanted[cell] for cell in wanted if self.cells[cell] == expected[cell]}:
            self.cells.update(free)
            target[tab].append(step)

    def restart(self):
        """What a tab can undo after a restart is left to the test of a killed server."""
        self.done, self.undone = defaultdict(list), defaultdict(list)

    def words(self, *kinds):
        return {cell: word for cell, (word, _) in self.cells.items() if word in kinds}


class World:
    """The folder, whose pictures are renamed, hidden and brought back, and which itself moves."""

    def __init__(self, folder, chance):
        self.folder, self.chance, self.photos, self.moves = folder, chance, folder.photos, 0
        self.paths = {digest: folder.photos / name for name, digest in folder.digests.items()}
        self.hidden = set()
        with opened(folder.review(labels=list(LABELS.values()))):
            Path("away").mkdir()

    def stir(self, among, whole_folder=False):
        for digest in self.chance.sample(sorted(among), min(len(among), 3)):
            self.moves += 1
            is_hidden = not self.hidden and self.chance.random() < 0.5
            self.hidden = (self.hidden - {digest}) | ({digest} if is_hidden else set())
            place = Path("away") if is_hidden else self.photos
            self.paths[digest] = self.paths[digest].rename(place / f"moved-{self.moves}.png")
        if whole_folder:
            self.photos = self.photos.rename(self.photos.with_name(f"archive-{self.moves}"))
            for digest in self.paths.keys() - self.hidden:
                self.paths[digest] = self.photos / self.paths[digest].name

    def review(self):
        return self.folder.review(images=self.photos, answers=self.folder.answers)

    def check(self, tab, model):
        """No answer is lost, and the export is what the page shows."""
        exported = contents(read_labels(Path(tab("export", name="csv")[6:])))
        table, firm = read_labels(self.folder.answers), model.words("yes", "no")
        assert firm == {
            (label, row.digest): Answer(said[label - 1]).name.lower()
            for row, said in zip(table.rows, table.answers, strict=True)
            for label in LABELS
            if said[label - 1]
        }
        here = {digest: self.paths[digest].name for digest in self.paths.keys() - self.hidden}
        for label, name in LABELS.items():
            cards = tab.view(label=label, held=[(one, label) for one in here])["grid"]["held"]
            tagged = {picture for picture, tags in exported.items() if name in tags}
            assert {card["name"] for card in cards if card["tagged"]} == tagged
            assert {card["picture"]: card["name"] for card in cards} == here
            for card in cards:
                word = model.cells[label, card["picture"]][0]
                assert ("skip" if card["skipped"] else card["answer"]) == word.replace(
                    "clear", "unknown"
                )
                assert word not in ("yes", "no") or card["tagged"] == (word == "yes")
            summary = tab.labels()[name]
            assert summary["tagged"] == len(tagged)
            assert summary["missing"] == sum((label, one) in firm for one in self.hidden)


def may_travel(model, tab, direction):
    return bool((model.done if direction == "undo" else model.undone)[tab])


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_of_requests(folder, seed):
    chance, model = random.Random(seed), Model()
    world = World(folder, chance)
    # Few pictures, so that the tabs often meet on one.
    few = chance.sample(sorted(world.paths), 6)
    for _ in range(3):
        with opened(world.review()) as observer:
            for step in range(1, 81):
                name = chance.choice("ab")
                tab, act = (
                    Tab(observer.session, name),
                    chance.choice(["say", "say", "undo", "redo"]),
                )
                if act == "say":
                    word, label = (
                        chance.choice(["yes", "no", "skip", "clear"]),
                        chance.choice([1, 2]),
                    )
                    pictures = chance.sample(sorted({*few} - world.hidden), chance.randint(1, 3))
                    tab("answer", word=word, cards=[(one, label) for one in pictures])
                    model.say(name, word, [(label, one) for one in pictures])
                elif may_travel(model, name, act):
                    tab(act)
                    model.travel(name, act)
                if step % 40 == 0:
                    third = Tab(observer.session, "c")
                    third("remove", label=chance.choice([1, 2]))
                    third("undo")
                    third.view()
                    world.stir(few)
                    world.check(observer, model)
        model.restart()
        world.stir(few, whole_folder=True)


def test_a_walk_of_keys_in_the_browser(folder, visit):
    chance, model, pages = random.Random(0), Model(), {}
    world = World(folder, chance)
    for _ in range(2):
        with serving(world.review()) as (server, observer):
            digests = {path.name: digest for digest, path in world.paths.items()}
            for name in "ab":
                place = (server.address, observer.session, "#label=1")
                pages[name] = pages[name].at(*place) if name in pages else visit(*place)
            for _ in range(24):
                page = pages[name := chance.choice("ab")]
                act = chance.choice([*"ynyns", "undo", "undo", "redo", "scroll", "label", "reload"])
                if act in ("y", "n", "s"):
                    label, picture = int(page.url.split("label=")[1][0]), page.focused()
                    assert picture in [one for one, *_ in page.in_view()]
                    word = {"y": "yes", "n": "no", "s": "skip"}[act]
                    model.say(name, word, [(label, digests[picture])])
                    page.keyboard.press(act)
                elif act == "scroll":
                    page.evaluate(_SCROLL, chance.randrange(900))
                elif act == "label":
                    page.locator(f"[data-label='{chance.choice([1, 2])}'].place").press("Enter")
                    page.idle()
                elif act == "reload":
                    page.reload()
                    page.idle()
                elif may_travel(model, name, act):
                    page.keyboard.press("z" if act == "undo" else "Shift+Z")
                    model.travel(name, act)
                page.drained()
            world.check(observer, model)
        model.restart()
        world.stir({digest for _, digest in model.words("yes", "no")}, whole_folder=True)
    assert len(model.words("yes", "no")) > 8


_SCROLL = """(to) => new Promise((done) => {
  scrollTo(0, to);
  requestAnimationFrame(() => requestAnimationFrame(done));
})"""
