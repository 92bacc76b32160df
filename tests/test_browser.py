"""The review page, in headless Chromium."""

import re
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest
from pictures import contents
from playwright.sync_api import expect, sync_playwright
from serving import serving, settled

from fewtag import Tagger
from fewtag.encoders.cached import CachedEncoder
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer
from fewtag.review import views
from fewtag.review.opening import Review

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(program):
    # No name resolves, so neither the page nor Chromium itself can reach the network.
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-quic"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=flags)


@pytest.fixture
def tab(browser):
    context, faults = browser.new_context(), []

    def open_at(address):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda one: one.url.startswith(address) or faults.append(one.url))
        page.goto(address)
        return page

    yield open_at
    context.close()
    assert not faults


@pytest.fixture
def review(shop, tiny, tmp_path):
    return Review(shop.photos, tmp_path / "shop-answers.jsonl", encoder=str(tiny))


def idle(page):
    expect(page.locator("#status")).to_have_attribute("data-busy", "false")


def add_label(page, name):
    page.get_by_label("New label", exact=True).fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("#title")).to_have_text(name)
    idle(page)


def show(page, name):
    page.get_by_role("tab", name=name).click()
    expect(page.get_by_role("tab", name=name)).to_have_attribute("aria-selected", "true")


def answer_focused(page, shop, count):
    """Answer from the truth by keyboard, and wait until the page has confirmed and ranked it."""
    name = page.locator(".focused img").get_attribute("alt")
    page.keyboard.press("y" if "red" in shop.truth[shop.photos / name] else "n")
    tallies = "|".join(f"Yes {yes}No {count - yes}$" for yes in range(count + 1))
    expect(page.locator("#tabs")).to_have_text(re.compile(tallies))
    expect(page.get_by_alt_text(name)).to_have_count(0)
    idle(page)


def test_from_nothing_to_an_export(tab, review, shop, tmp_path):
    with serving(review) as (server, session):
        page = tab(server.address)
        idle(page)
        page.get_by_alt_text("001.png").click()
        page.get_by_label("New label for this picture").fill("K1")
        page.keyboard.press("Enter")
        expect(page.locator(".cut-line")).to_be_visible()
        assert (
            "red" in shop.truth[shop.photos / page.locator(".card img").first.get_attribute("alt")]
        )
        show(page, "Questions")
        for count in range(2, 9):
            answer_focused(page, shop, count)

        show(page, "Ranked")
        idle(page)
        expect(page.locator(".cut-line")).to_be_visible()
        before = session.book.table().answers
        for key in ("Shift+ArrowRight", "Shift+ArrowRight", "n"):
            page.keyboard.press(key)
        assert session.wait(lambda: len(session.book.images()) == 11, 60)
        page.keyboard.press("z")
        assert session.wait(lambda: len(session.book.images()) == 8, 60)
        assert (session.book.table().answers == before).all()

        page.locator("#cut").fill("0.5")
        expect(page.locator("#cut-reset")).to_be_visible()
        settled(session)
        show(page, "Audit")
        page.get_by_role("button", name="Start an audit").click()
        expect(page.locator(".card")).to_have_count(12)
        for count in range(9, 18):
            answer_focused(page, shop, count)
        expect(page.locator("#estimate")).to_contain_text("Precision 100% (")

        page.once("dialog", lambda dialog: dialog.accept("red"))
        page.get_by_role("button", name="Rename").click()
        expect(page.locator("#title")).to_have_text("red")
        page.get_by_role("button", name="Export").click()
        for kind, name in (("csv", "shop-tags.csv"), ("tagger", "shop.fewtag")):
            page.locator("#kind").select_option(kind)
            page.get_by_role("button", name="Write").click()
            expect(page.locator("#exported")).to_contain_text(name)
    tags = contents(read_labels(tmp_path / "shop-tags.csv"))
    assert sum(tags[path.name] == shop.truth[path] & {"red"} for path in shop.truth) >= 42
    assert Tagger.load(tmp_path / "shop.fewtag").cuts == {"red": 0.5}


@pytest.mark.parametrize("view", ["Questions", "Ranked"])
def test_ranking_again_leaves_the_focus_on_its_picture(tab, review, shop, monkeypatch, view):
    monkeypatch.setattr(views, "PAGE", 12)
    with serving(review) as (server, session):
        page, numbers = tab(server.address), settled(session).gallery.numbers
        add_label(page, "K1")
        session.answer([(numbers[shop.photos / "001.png"], "K1", Answer.YES)])
        expect(page.locator("#cut")).to_be_visible()
        idle(page)
        first = views.grid(session, "K1", view.lower(), 0)["cards"][0]
        # Changing tabs puts the focus on the first picture.
        show(page, "Yes 1")
        show(page, view)
        expect(page.locator(".focused img")).to_have_attribute("alt", first["name"])

        # Another tab says no to all that look like it, and yes to some that do not.
        looks = shop.truth[shop.photos / first["name"]]
        alike = [numbers[one] for one, shown in shop.truth.items() if shown == looks]
        unlike = [numbers[one] for one, shown in shop.truth.items() if shown and not shown & looks]
        noes = [(one, "K1", Answer.NO) for one in alike if one != first["id"]]
        session.answer(noes + [(one, "K1", Answer.YES) for one in unlike[:5]])
        listed = views.grid(settled(session), "K1", view.lower(), 0)["cards"]
        assert first["id"] not in [card["id"] for card in listed]
        expect(page.locator(".card")).to_have_count(13)
        page.keyboard.press("y")
        assert session.wait(lambda: shop.photos / first["name"] in session.book.images(), 60)
        expect(page.get_by_alt_text(first["name"])).to_have_count(0)


def test_a_killed_server_loses_no_answer(tab, shop, tiny, tmp_path):
    @contextmanager
    def started():
        command = [
            sys.executable,
            "-m",
            "fewtag",
            "review",
            shop.photos,
            "--no-browser",
            "--encoder",
            tiny,
        ]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield tab(process.stdout.readline().strip())
            finally:
                process.kill()

    with started() as page:
        add_label(page, "red")
        for count in (1, 2, 3):
            answer_focused(page, shop, count)
        confirmed = page.get_by_role("tab").all_inner_texts()
    page.keyboard.press("y")
    expect(page.locator("#toast")).to_contain_text("not answering")
    with started() as page:
        page.get_by_title("red", exact=True).click()
        expect(page.get_by_role("tab")).to_have_text(confirmed)
    assert len(read_labels(tmp_path / "photos-answers.jsonl").rows) == 3


def test_two_tabs_and_a_label_that_looks_like_markup(tab, review):
    name, dialogs = "<img src=x onerror=alert(1)>", []
    with serving(review) as (server, _):
        first, second = tab(server.address), tab(server.address)
        for page in (first, second):
            page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.accept()))
        add_label(first, name)
        second.get_by_title(name).click()
        for page, picture, word in ((first, "001.png", "yes"), (second, "002.png", "no")):
            idle(page)
            page.locator(f".card:has([alt='{picture}'])").get_by_label(word).click()
        for page in (first, second):
            expect(page.get_by_role("tab")).to_contain_text(["Yes 1", "No 1"])
        first.locator(".card img").first.click()
        expect(first.locator("#detail .name")).to_have_text(name)
        second.get_by_role("button", name="Remove").click()
        expect(first.locator("#title")).to_have_text("All pictures")
        second.get_by_role("button", name="Undo").click()
        expect(first.locator("#detail .name")).to_have_text(name)
        assert first.locator("img[src=x]").count() == 0
    assert dialogs == ["confirm"]
    assert contents(read_labels(review.answers)) == {"001.png": {name}, "002.png": set()}


def test_the_page_works_while_the_folder_is_encoded(tab, review, monkeypatch):
    go_on, blocks = threading.Event(), CachedEncoder.blocks

    def halting(self, paths, *arguments):
        yield from blocks(self, paths[:20])
        go_on.wait(30)
        yield from blocks(self, paths[20:])

    monkeypatch.setattr(CachedEncoder, "blocks", halting)
    with serving(review) as (server, _):
        page = tab(server.address)
        expect(page.locator("#status")).to_contain_text("Encoding 20 of 48")
        page.get_by_label("New label", exact=True).fill("red")
        page.keyboard.press("Enter")
        expect(page.locator(".score", has_text="%")).to_have_count(20)
        go_on.set()
        expect(page.locator(".score", has_text="%")).to_have_count(48)
