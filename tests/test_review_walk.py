"""Seeded random walks over two tabs, against a simple model.

Between the steps the review is restarted, and files are moved, hidden and given a rating.
"""
# ruff: noqa: F811 (the fixtures are imported)

import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from browsing import visit, window  # noqa: F401
from pictures import contents, paint_all, write_table
from serving import Tab, _painted, folder, opened, rate, serving, written_by  # noqa: F401

from fewtag import FewtagError
from fewtag.formats.registry import read_labels
from fewtag.images.content import pixel_digest
from fewtag.labels.table import Answer

LABELS = {1: "red", 2: "blue"}
FIRM = ("yes", "no")


class Model:
    """A cell is a label and a picture. It holds a word, its count of boxes, and who set it.

    A tab undoes its own steps, where they are still the last word.
    """

    def __init__(self):
        self.cells = defaultdict(lambda: ("clear", 0, None))
        self.steps = 0
        self.restart()

    def restart(self):
        """What a tab can undo after a restart is left to the test of a killed server."""
        self.stacks = {"undo": defaultdict(list), "redo": defaultdict(list)}

    def word(self, cell):
        return self.cells[cell][0]

    def takers(self, word, cells):
        """The cells on which a reply has an effect. With none, it is refused."""
        refusing = {"skip": FIRM, "clear": ["clear"], "point": ["no"]}.get(word, [])
        return [cell for cell in cells if self.word(cell) not in refusing]

    def say(self, tab, word, cells):
        old = {cell: self.cells[cell] for cell in self.takers(word, cells)}
        self.steps += 1
        new = {}
        for cell, (_, boxes, _) in old.items():
            if word == "point":
                new[cell] = ("yes", boxes + 1, self.steps)
            else:
                new[cell] = (word, boxes if word == "yes" else 0, self.steps)
        done = self.stacks["undo"][tab]
        last = done[-1][1] if done else {}
        # That includes a refused reply, which has no cells.
        if all(old[cell] == last.get(cell) and old[cell][:2] == new[cell][:2] for cell in old):
            return
        self.cells.update(new)
        done.append((old, new))
        self.stacks["redo"][tab].clear()

    def can(self, tab, direction):
        return bool(self.stacks[direction][tab])

    def step(self, tab, direction):
        """A step of which nothing is left is passed over."""
        old, new = step = self.stacks[direction][tab].pop()
        wanted, expected = (old, new) if direction == "undo" else (new, old)
        free = {cell: wanted[cell] for cell in wanted if self.cells[cell] == expected[cell]}
        if free:
            self.cells.update(free)
            self.stacks["redo" if direction == "undo" else "undo"][tab].append(step)

    def firm(self):
        return {cell: state[:2] for cell, state in self.cells.items() if state[0] in FIRM}


class World:
    """The folder, whose pictures are renamed, rated, hidden and brought back.

    The folder itself moves too, and so do two examples that lie outside it.
    """

    def __init__(self, folder, chance):
        self.folder = folder
        self.chance = chance
        self.photos = folder.photos
        self.moves = 0
        self.paths = {digest: folder.photos / name for name, digest in folder.digests.items()}
        self.hidden = set()
        Path("away").mkdir()

        self.examples = Path("examples").absolute()
        rows = paint_all(self.examples, "pictures", [["red"], ["blue"]], np.random.default_rng(9))
        write_table(self.examples / "examples.csv", rows)
        self.given = {}
        for label, (name, _) in zip(LABELS, rows, strict=True):
            self.given[label, pixel_digest(self.examples / name)] = ("yes", 0)

    def stir(self, among):
        for digest in self.chance.sample(sorted(among), min(len(among), 3)):
            self.moves += 1
            if self.chance.random() < 0.7:
                rate(self.paths[digest], self.moves)
            if self.chance.random() < 0.3:
                continue
            is_hidden = not self.hidden and self.chance.random() < 0.5
            self.hidden = self.hidden | {digest} if is_hidden else self.hidden - {digest}
            place = Path("away") if is_hidden else self.photos
            self.paths[digest] = self.paths[digest].rename(place / f"moved-{self.moves}.png")

    def move_folders(self):
        self.moves += 1
        self.photos = self.photos.rename(self.photos.with_name(f"archive-{self.moves}"))
        for digest in self.paths.keys() - self.hidden:
            self.paths[digest] = self.photos / self.paths[digest].name
        self.examples = self.examples.rename(self.examples.with_name(f"examples-{self.moves}"))
        rate(self.examples / f"pictures/00{self.chance.randrange(2)}.png", self.moves)

    def review(self):
        return self.folder.review(images=self.photos, examples=[self.examples / "examples.csv"])

    def check(self, tab, model):
        """No answer or box is lost, and the export is what the page shows."""
        exported = contents(read_labels(written_by(tab("export", name="csv"))))
        assert self.saved_answers() == model.firm() | self.given
        here = {digest: self.paths[digest].name for digest in self.paths.keys() - self.hidden}
        for label, name in LABELS.items():
            cards = tab.view(label=label, held=[(digest, label) for digest in here])["list"]["held"]
            tagged = {picture for picture, tags in exported.items() if name in tags}
            assert {card["name"] for card in cards if card["tagged"]} == tagged
            assert {card["picture"]: card["name"] for card in cards} == here
            for card in cards:
                word = model.word((label, card["picture"])).replace("clear", "unknown")
                assert ("skip" if card["skipped"] else card["answer"]) == word
                assert word not in FIRM or card["tagged"] == (word == "yes")
            summary = tab.labels()[name]
            missing = [digest for digest in self.hidden if (label, digest) in model.firm()]
            assert (summary["tagged"], summary["missing"]) == (len(tagged), len(missing))

    def saved_answers(self):
        table = read_labels(self.folder.answers)
        assert table.labels == list(LABELS.values())
        saved = {}
        for row, answers in zip(table.rows, table.answers, strict=True):
            for label, name in LABELS.items():
                answer = Answer(answers[label - 1])
                if answer >= Answer.NO:
                    boxes = [box for owner, box in row.boxes if owner == name]
                    saved[label, row.digest] = (answer.name.lower(), len(boxes))
        return saved


def send(tab, word, cells, chance):
    cards = [(picture, label) for label, picture in cells]
    if word == "point":
        tab("point", cards=cards, box=[chance.random() / 2, 0.1, 0.6, 0.7])
    else:
        tab("answer", word=word, cards=cards)


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_of_requests(folder, seed):
    chance = random.Random(seed)
    model = Model()
    world = World(folder, chance)
    # Few pictures, so that the tabs often meet on one.
    few = set(chance.sample(sorted(world.paths), 6))
    for _ in range(3):
        with opened(world.review()) as observer:
            for step in range(1, 81):
                tab = Tab(observer.session, chance.choice("ab"))
                act = chance.choice(["yes", "no", "skip", "clear", "point", *["undo", "redo"] * 2])
                if act not in ("undo", "redo"):
                    label = chance.choice([1, 2])
                    count = 1 if act == "point" else chance.randint(1, 3)
                    pictures = chance.sample(sorted(few - world.hidden), count)
                    cells = [(label, picture) for picture in pictures]
                    if model.takers(act, cells):
                        send(tab, act, cells, chance)
                    else:
                        with pytest.raises(FewtagError):
                            send(tab, act, cells, chance)
                    model.say(tab.name, act, cells)
                elif model.can(tab.name, act):
                    tab(act)
                    model.step(tab.name, act)
                if step % 40 == 0:
                    label = chance.choice([1, 2])
                    Tab(observer.session, "c")("remove", label=label)
                    Tab(observer.session, "d")("restore", label=label)
                    observer.view()
                    world.stir(few)
                    world.check(observer, model)
        model.restart()
        world.stir(few)
        world.move_folders()


def test_a_walk_of_keys_and_the_mouse_in_the_browser(folder, visit):
    chance = random.Random(0)
    model = Model()
    world = World(folder, chance)
    pages = {}
    for _ in range(2):
        with serving(world.review()) as (server, observer):
            digests = {path.name: digest for digest, path in world.paths.items()}
            for name in "ab":
                place = (server.address, observer.session, "#label=1")
                pages[name] = pages[name].at(*place) if name in pages else visit(*place)
            acts = [*"ynynynyns", *["point", "undo", "redo"] * 2, "undo", "point at a no"]
            acts += ["point at a no", "scroll", "scroll", "label", "label", "reload", "type"]
            # The last two leave a box for the moves that follow, whatever was undone before.
            for act in [*chance.sample(acts, len(acts)), "label", "point"]:
                name = chance.choice("ab")
                act_in_browser(act, name, pages[name], model, digests, chance)
                assert pages[name].drained().locator("#detail").is_hidden(), act
                assert world.saved_answers() == model.firm() | world.given, act
            world.check(observer, model)
        model.restart()
        world.stir({digest for _, digest in model.firm()})
        world.move_folders()
    assert len(model.firm()) > 8
    assert any(boxes for _, boxes in model.firm().values())


def act_in_browser(act, tab, page, model, digests, chance):
    # In a tab behind another, Firefox lets no key press a button.
    page.bring_to_front()
    picture = page.focused()
    assert picture in [name for name, *_ in page.in_view()]
    cell = (int(page.url.split("label=")[1][0]), digests[picture])
    if act in ("y", "n", "s"):
        page.keyboard.press(act)
        model.say(tab, {"y": "yes", "n": "no", "s": "skip"}[act], [cell])
    elif act in ("point", "point at a no", "type"):
        page.open_focused()
        if act == "point at a no":
            page.keyboard.press("n")
            model.say(tab, "no", [cell])
        if act != "type":
            page.drag((chance.uniform(0.1, 0.4), 0.2), (0.8, 0.6))
            model.say(tab, "point", [cell])
        # Whatever came before, none of these letters may answer or undo.
        page.keyboard.type("pizzas")
        page.drained().click("Close")
    elif act == "scroll":
        page.evaluate(_SCROLL, chance.randrange(900))
    elif act == "label":
        page.go_to_label(chance.choice([1, 2]))
    elif act == "reload":
        page.reload()
        page.idle()
    elif model.can(tab, act):
        page.keyboard.press("z" if act == "undo" else "Shift+Z")
        model.step(tab, act)


_SCROLL = """(to) => new Promise((done) => {
  scrollTo(0, to);
  requestAnimationFrame(() => requestAnimationFrame(done));
})"""
