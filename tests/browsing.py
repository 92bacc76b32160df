"""The review page in a headless browser. Nothing here waits for a time, only for a state.

It is Chromium, unless FEWTAG_TEST_BROWSER names a Firefox, such as firefox-esr.
"""

import os

import pytest
from pictures import contents
from playwright.sync_api import expect, sync_playwright
from serving import PATIENCE, opened, serving, settled, written_by

from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer
from fewtag.review import snapshot

SHORT_PAGE = 21
RED = "#label=1"
YES, NO = ["001.png", "004.png", "005.png"], ["000.png", "002.png"]
FIREFOX = os.environ.get("FEWTAG_TEST_BROWSER")
expect.set_options(timeout=1000 * PATIENCE)
_SAVED = """async () => {
  const { allSaved } = await import("./server.js");
  await (await import("./keys.js")).inTurn(allSaved);
}"""
_DRAINED = f"""async () => {{
  await ({_SAVED})();
  const {{ page }} = await import("./server.js");
  // The first may only find that its label is gone, and go elsewhere.
  await page.refresh();
  await page.refresh();
}}"""
_IN_VIEW = """() => [...document.querySelectorAll(".card")]
  .map((card) => [card, card.getBoundingClientRect()])
  .filter(([, box]) => box.bottom > 54 && box.top < innerHeight - keys.offsetHeight)
  .map(([card, box]) => [card.dataset.name, Math.round(box.left), Math.round(box.top)])"""


@pytest.fixture(scope="module")
def window(program):
    """All tests share it, since opening a window costs more than most of them."""
    with sync_playwright() as driver:
        if FIREFOX:
            browser = _firefox(driver, program(FIREFOX))
        else:
            browser = _chromium(driver, program("chromium"))
        size = {"width": 900, "height": 640}
        context = browser.new_context(viewport=size, has_touch=not FIREFOX)
        context.set_default_timeout(1000 * PATIENCE)
        context.new_page()
        yield context
        browser.close()


def _chromium(driver, path):
    # No name resolves, so neither the page nor Chromium itself can reach the network.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    # A graphics card that is emulated costs more than the page.
    flags += ["--disable-gpu", "--disable-software-rasterizer", "--process-per-site"]
    return driver.chromium.launch(executable_path=path, args=flags)


def _firefox(driver, path):
    """This channel drives an ordinary Firefox, by WebDriver BiDi."""
    no_names = {"network.dns.disabled": True}
    return driver.firefox.launch(
        channel="moz-firefox", executable_path=path, firefox_user_prefs=no_names
    )


@pytest.fixture
def visit(window, monkeypatch):
    """Opens a tab. A script error, or anything that the page's policy blocks, fails the test."""
    pages, faults = [], []
    monkeypatch.setattr(snapshot, "PAGE_SIZE", SHORT_PAGE)

    def open_tab(address, session=None, place="", is_phone=False):
        pages.append(page := window.new_page())
        if is_phone:
            page.set_viewport_size({"width": 360, "height": 700})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda one: "Security Policy" in one.text and faults.append(one.text))
        return Browsed(page).at(address, session, place)

    yield open_tab
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def taught(folder):
    """The folder, with three yeses and two noes for red."""
    with opened(folder.review()) as tab:
        tab.teach("red", YES, NO)
    return folder


@pytest.fixture
def page(taught, visit):
    """At red's ranking. `page.other` is another tab."""
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, RED)
        page.other, page.address = other, server.address
        yield page


def said(answers, label="red"):
    """The firm answers that the file holds, by picture name."""
    table = read_labels(answers)
    pairs = zip(table.rows, table.answers[:, table.labels.index(label)], strict=True)
    return {row.image.name: bool(one == Answer.YES) for row, one in pairs if one >= Answer.NO}


def new_answers(folder):
    return {name: one for name, one in said(folder.answers).items() if name not in YES + NO}


def tagged_in(message):
    exported = contents(read_labels(written_by(message)))
    return {name for name, tags in exported.items() if "red" in tags}


def places(folder, label="red"):
    rows = read_labels(folder.answers).rows
    return {
        row.image.name: [box for of, box in row.boxes if of == label] for row in rows if row.boxes
    }


class Browsed:
    """A page, with what a person does to it. The rest is Playwright's."""

    def __init__(self, page):
        self.page, self.asked = page, []
        page.on("dialog", self._accept)

    def _accept(self, dialog):
        self.asked.append(dialog.message)
        dialog.accept(self.typed) if dialog.type == "prompt" else dialog.accept()

    def __getattr__(self, name):
        return getattr(self.page, name)

    def at(self, address, session, place=""):
        self.session = session
        self.page.goto(address + place)
        return self.idle() if session else self

    def drained(self):
        """Once all that was pressed is saved and shown."""
        self.evaluate(_DRAINED)
        return self

    def idle(self):
        """Once it is ranked too."""
        self.evaluate(_SAVED)
        settled(self.session)
        return self.drained()

    def press(self, *keys):
        for key in keys:
            self.keyboard.press(key)
        return self.idle()

    def click(self, name, role="button"):
        # By the keyboard, since two quick clicks on one spot count as a double click.
        self.get_by_role(role, name=name).first.press("Enter")
        return self.idle()

    def go_to_label(self, label):
        self.locator(f"[data-label='{label}'].place").press("Enter")
        return self.idle()

    def open_focused(self):
        self.keyboard.press("Enter")
        return self.loaded()

    def loaded(self):
        """Once the opened picture and its labels are there."""
        expect(self.locator("#stage .loaded")).to_be_visible()
        return self.drained()

    def spot(self, x, y):
        """Where in the window these fractions of the opened picture are."""
        frame = self.locator("#stage .frame").bounding_box()
        return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]

    def drag(self, start, end):
        self.mouse.move(*self.spot(*start))
        self.mouse.down()
        self.mouse.move(*self.spot(*end), steps=2)
        self.mouse.up()
        return self

    def add_label(self, name):
        self.get_by_label("New label", exact=True).fill(name)
        self.keyboard.press("Enter")
        expect(self.locator("#title")).to_have_text(name)
        return self

    def export(self, kind="csv"):
        self.click("Export").locator("#kind").select_option(kind)
        self.click("Write")
        expect(self.locator("#exported")).not_to_have_text("Writing…")
        message = self.text("#exported")
        self.press("Escape")
        return message

    def card(self, name):
        return self.locator(f".card[data-name='{name}']")

    def names(self, selector=".card"):
        return self.locator(selector).evaluate_all("all => all.map((one) => one.dataset.name)")

    def focused(self):
        return next(iter(self.names(".focused")), None)

    def in_view(self):
        """The name and place of each card that can be seen."""
        return self.evaluate(_IN_VIEW)

    def text(self, selector):
        return self.locator(selector).inner_text()

    def counts(self):
        return self.get_by_role("tab").all_inner_texts()[3:6]
