"""The review page: answers are kept, land where they were meant, and are what is exported."""
# ruff: noqa: F811 (the fixtures are imported)

import io
import json
import re
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from browsing import (  # noqa: F401
    FIREFOX,
    NO,
    RED,
    SHORT_PAGE,
    YES,
    new_answers,
    page,
    places,
    said,
    tagged_in,
    taught,
    visit,
    window,
)
from pictures import contents, paint, write_table
from PIL import Image
from playwright.sync_api import expect
from serving import PATIENCE, _painted, folder, opened, serving, written_by  # noqa: F401

from fewtag import Tagger
from fewtag.encoders.cached import CachedEncoder
from fewtag.formats.registry import read_labels
from fewtag.review import server as web
from fewtag.tagging.scorers import Scorers


def turn_the_ranking_over(page, folder):
    """Another tab says that red is whatever is not, about pictures that are out of view."""
    hidden = set(folder.truth) - {name for name, *_ in page.in_view()} - set(page.names()[:15])
    page.other.say("no", 1, *YES, *(one for one in hidden if "red" in folder.truth[one]))
    page.other.say("yes", 1, *NO, *sorted(one for one in hidden if not folder.truth[one])[:4])
    page.idle()


def test_answers_and_audits_follow_moved_pictures_and_missing_ones_are_counted(taught, visit):
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, RED).click("Audit", "tab")
        page.click("Start an audit").press(*"ynynynyny")
        before = page.counts(), page.text("#estimate")
    archive = Path(shutil.move(taught.photos, taught.photos.with_name("archive")))
    for path in list(archive.iterdir()):
        path.rename(path.with_stem(f"old-{path.stem}"))
    (archive / "old-001.png").rename(lost := archive.with_name("lost.png"))
    with serving(taught.review(images=archive)) as (server, other):
        page.at(server.address, other.session, f"{RED}&show=audit")
        assert page.counts() == ["Yes 7", "No 6", "Skipped 0"]
        assert "1 more answer is kept for pictures that are not here" in page.text("#progress")
        lost.rename(archive / "back.png")
        assert {"back.png", "old-004.png"} <= tagged_in(page.export())
        assert (page.counts(), page.text("#estimate")) == before
        (archive / "back.png").unlink()
        page.export()
        page.click("Remove")
    assert page.asked == [
        "Remove “red” and its 14 answers? You can bring it back from the list of labels."
    ]


def test_a_picture_that_takes_anothers_name_is_unanswered(taught, visit, tiny):
    paint(taught.photos / "001.png", ["blue"], np.random.default_rng(5))
    results = Tagger.fit(taught.answers, taught.photos, encoder=tiny).tag(taught.photos / "001.png")
    assert next(results).answered == []
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, f"{RED}&show=yes")
        assert page.names() == ["005.png", "004.png"]
        assert "001.png" not in tagged_in(page.export())


def test_a_review_is_found_from_elsewhere_and_a_namesake_has_its_own(folder, visit, monkeypatch):
    root = folder.photos.parent
    a, b = (shutil.copytree(folder.photos, root / f"deep/down/{one}/photos") for one in "ab")
    with opened(folder.review(images=a)) as tab:
        tab.teach("red", YES)
    with serving(folder.review(images=b)) as (server, other):
        page = visit(server.address, other.session)
        assert page.locator(".place").all_inner_texts() == ["All pictures"]
        other.teach("blue", ["003.png"])
    monkeypatch.chdir(b)
    for images, label, count in ((a, "red", "Yes 3"), (b, "blue", "Yes 1")):
        with serving(folder.review(images=images)) as (server, other):
            page.at(server.address, other.session, RED)
            assert (page.text("#title"), page.counts()[0]) == (label, count)


def test_undo_never_erases_what_another_tab_did_since(folder, visit):
    with serving(folder.review()) as (server, other):
        first = visit(server.address, other.session).add_label("red").idle()
        second = visit(server.address, other.session, RED).press("a", "y")
        expect(first.get_by_role("tab", name=f"Yes {SHORT_PAGE}")).to_be_visible()
        first.press("z")
        assert "Cannot undo adding “red”: that would erase later work" in first.text("#toast")
        assert len(said(folder.answers)) == SHORT_PAGE
        name = first.names()[0]
        first.card(name).get_by_label("no").click()
        first.idle()
        second.press("z")
        assert "except where it has been changed since" in second.text("#toast")
        assert said(folder.answers) == {name: False}


def test_a_removed_label_returns_with_its_answers_even_after_a_reload(page):
    page.click("Remove").add_label("red").idle()
    assert page.counts()[0] == "Yes 0"
    page.reload()
    page.idle().press("z", "z")
    assert (page.text("#title"), page.counts()[:2]) == ("red", ["Yes 3", "No 2"])
    assert page.text("#toast") == "Undid removing “red”."
    page.reload()
    assert page.idle().press("Shift+Z").text("#title") == "All pictures"


def test_an_audit_explains_itself_and_a_new_one_can_be_undone(page, taught):
    page.click("Audit", "tab")
    assert "tells how right the tags are" in page.text("#hint")
    assert "no estimate until you start" in page.text("#estimate")
    page.click("Start an audit")
    assert re.search(
        r"No estimate of how many tagged .* needs about \d more", page.text("#estimate")
    )
    assert not any(page.locator(".score").all_inner_texts())
    page.press(*("y" if "red" in taught.truth[name] else "n" for name in page.names()[:12]))
    estimate, counts = page.text("#estimate"), page.counts()
    assert re.search(r"About \d+ of 100 tagged pictures show it \(precision; likely", estimate)
    assert "No estimate" in page.click("Start a new audit").text("#estimate")
    page.click("Undo")
    assert (page.text("#estimate"), page.counts()) == (estimate, counts)


def test_an_export_goes_on_without_a_deleted_file(page, taught):
    (taught.photos / "001.png").unlink()
    tagged = tagged_in(page.export())
    assert "004.png" in tagged
    assert "001.png" not in tagged
    assert f"Tags {len(tagged)} of 71 pictures" in page.text("#progress")


def test_skips_outlast_a_rename_and_a_restart_and_can_be_seen(taught, visit):
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, f"{RED}&show=questions")
        skipped = page.names()[:2]
        page.press("s", "s").typed = "K1 = crimson"
        assert page.click("Rename").text("#title") == "K1 = crimson"
    with serving(taught.review()) as (server, other):
        page.at(server.address, other.session, f"{RED}&show=questions")
        assert not set(skipped) & set(page.names())
        assert page.click("Skipped 2", "tab").names() == skipped[::-1]
        assert page.press("Delete").counts()[2] == "Skipped 1"


def test_a_key_answers_the_first_picture_of_a_new_label_and_never_one_out_of_view(folder, visit):
    with serving(folder.review()) as (server, other):
        page = visit(server.address, other.session).add_label("red")
        expect(page.locator(".focused")).to_be_in_viewport()
        first = page.in_view()[0][0]
        page.press("y")
        assert said(folder.answers) == {first: True}

        page.mouse.move(500, 400)
        page.mouse.wheel(0, 900)
        page.wait_for_function("() => scrollY >= 900")
        expect(page.locator(".focused")).to_be_in_viewport(ratio=0.5)
        lower = page.focused()
        page.press("n")
        assert said(folder.answers) == {first: True, lower: False}

        # A selection that has been scrolled away is shown again, and not answered.
        chosen = page.press(" ").focused()
        page.evaluate("scrollTo(0, 0)")
        page.locator("footer [value=yes]").click()
        expect(page.card(chosen)).to_be_in_viewport()
        assert "out of view" in page.idle().text("#toast")
        assert len(said(folder.answers)) == 2


@pytest.mark.parametrize("tab", ["Ranked", "Questions"])
def test_cards_in_view_keep_their_places_until_the_person_moves_on(page, taught, tab):
    page.click(tab, "tab")
    before, names, focused = page.in_view(), page.names(), page.focused()
    turn_the_ranking_over(page, taught)
    assert (page.in_view(), page.focused()) == (before, focused)
    fresh = [card["name"] for card in page.other.cards(1, tab.lower())]
    rest = [name for name in fresh if name not in names[: len(before)]]
    assert page.names()[len(before) :][:10] == rest[:10] != names[len(before) :][:10]
    page.press("y")
    assert (page.in_view(), new_answers(taught)[focused]) == (before, True)
    assert page.press("r").names() == [one["name"] for one in page.other.cards(1, tab.lower())]


def test_while_encoding_a_clicked_example_goes_first_and_the_grid_holds(folder, visit, monkeypatch):
    go_on, blocks = threading.Event(), CachedEncoder.blocks

    def halting(self, paths, *arguments):
        yield from blocks(self, paths[:30], *arguments)
        if len(paths) > 30:
            go_on.wait(PATIENCE)
            yield from blocks(self, paths[30:], *arguments)

    monkeypatch.setattr(CachedEncoder, "blocks", halting)
    last = max((one for one in folder.truth if "red" in folder.truth[one]), key=folder.digests.get)
    with serving(folder.review()) as (server, other):
        try:
            page = visit(server.address, place=f"#picture={folder.digests[last]}")
            expect(page.locator("#status")).to_contain_text("Encoding 30 of 72")
            page.get_by_label("New label for this picture").fill("K1")
            page.keyboard.press("Enter")
            expect(page.locator(".card .score", has_text="%")).to_have_count(SHORT_PAGE)
            assert "Encoding 30 of 72" in page.text("#status")
            before = page.in_view()
        finally:
            go_on.set()
        page.session = other.session
        assert (page.idle().in_view(), page.text("#range")) == (before, "50 more")


def test_undo_returns_to_its_picture_and_says_so(page, taught):
    first, second = page.names()[:2]
    page.press("y", "z", "n")
    assert (new_answers(taught), page.focused()) == ({first: False}, second)
    assert page.text("#toast") == f"Undid the yes for “red” on {first}."
    page.press(*"yyyyyy").click("All pictures")
    for _ in range(6):
        page.keyboard.down("z")
    page.keyboard.up("z")
    assert len(page.idle() and new_answers(taught)) == 6
    assert page.text("#toast").endswith(f"on {page.focused()}.")
    expect(page.locator(".focused")).to_be_in_viewport()


def test_a_double_click_answers_one_picture_and_points_at_nothing(page, taught):
    name = page.names()[1]
    box = page.card(name).get_by_label("yes").bounding_box()
    for _ in range(2):
        page.mouse.click(box["x"] + 9, box["y"] + 9)
        page.idle()
    assert new_answers(taught) == {name: True}
    assert page.press("z") and new_answers(taught) == {}

    box = page.card(page.names()[0]).bounding_box()
    page.mouse.click(*(spot := [box["x"] + 60, box["y"] + 60]))
    expect(page.locator("#stage .loaded")).to_be_visible()
    assert page.evaluate("(at) => !!document.elementFromPoint(...at).closest('#stage img')", spot)
    if FIREFOX:
        return  # It counts clicks by the clock, and cannot be sent a second one as such.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.idle() and new_answers(taught) == {}


def test_a_selection_outlasts_a_new_ranking_and_ranges_from_the_last_click(page, taught):
    names = page.names()
    page.card(names[2]).get_by_label("Select").click()
    page.card(names[4]).locator(".shot").click(modifiers=["Shift"])
    assert page.names(".card[aria-selected=true]") == names[2:5]
    page.press("a")
    page.other.say("no", 1, *YES)
    page.other.say("yes", 1, *NO)
    assert page.idle().text("#chosen") == f"{SHORT_PAGE} selected"
    page.press("n")
    assert new_answers(taught) == dict.fromkeys(names, False)


def test_the_opened_picture_takes_keys_and_never_shows_the_one_before(page, taught, monkeypatch):
    page.other.teach("blue", ["003.png"])
    first, second = page.idle().names()[:2]
    page.press("Enter")
    expect(page.locator("#stage .loaded")).to_be_visible()
    page.press("y", "ArrowDown", "n", "ArrowUp")
    assert (new_answers(taught), said(taught.answers, "blue")[first]) == ({first: True}, False)

    go_on, preview = threading.Event(), web.preview

    def slow(session, digest, side, frame):
        assert side < 1_000 or go_on.wait(PATIENCE)
        return preview(session, digest, side, frame)

    monkeypatch.setattr(web, "preview", slow)
    page.press("ArrowRight", "n")
    widths = page.locator("#stage img").evaluate_all("all => all.map((one) => one.naturalWidth)")
    go_on.set()
    assert (page.text("#detail-name"), widths) == (second, [0])
    assert second not in new_answers(taught)
    assert page.text("#toast") == "The picture has not loaded yet, so it was not answered."
    page.press("z")
    assert (page.text("#detail-name"), first in said(taught.answers, "blue")) == (first, False)


def test_the_page_the_export_and_tag_agree_and_evaluate_keeps_the_rest(folder, visit, run, tiny):
    root = folder.photos.parent
    rows = [("photos/001.png", "red"), ("photos/004.png", "green"), ("photos/002.png", "green")]
    examples = write_table(root / "examples.csv", [*rows, ("photos/005.png", "red")])
    shutil.copy(folder.photos / "009.png", folder.photos / "copy.png")
    with serving(folder.review(examples=[examples])) as (server, other):
        page = visit(server.address, other.session, RED)
        # That a row lists only green is no firm no for red.
        page.locator("#cut").press("Home")
        assert "Tags 73 of 73" in page.idle().text("#progress")
        page.press("PageUp", "PageUp", "ArrowRight", "ArrowRight", "ArrowLeft")
        expect(page.locator("#cut")).to_be_focused()
        assert page.text("#cut-value") == "21%"
        message = page.export()
        tagged = tagged_in(message)
        assert f"Tags {len(tagged)} of 73 pictures" in page.text("#progress")
        shown = set(page.names(".card.tagged"))
        assert shown == tagged & set(page.names())
        saved = Tagger.load(page.export("tagger")[6:], encoder=tiny)
    assert {one.image.name for one in saved.tag(folder.photos) if "red" in one.labels} == tagged
    run("tag", folder.photos, "--examples", folder.answers, "--encoder", tiny, "--out", "t.csv")
    assert contents(read_labels(Path("t.csv"))) == contents(read_labels(Path(message[6:])))

    truth = [(f"photos/{name}", ";".join(shows - {"blue"})) for name, shows in folder.truth.items()]
    ran = run("evaluate", message[6:], "--truth", write_table(root / "truth.csv", truth))
    # Each label lacks its own two yeses, and not the other's. 004 shows both. The copy counts once.
    assert re.search(r"red +\| 25 .*green +\| 25 .*4 given answers", ran.out, re.DOTALL)


def test_reload_and_back_keep_the_place(page):
    page.click("Questions", "tab").press(*["ArrowDown"] * 4, "y")
    before = page.in_view(), page.focused()
    assert page.evaluate("scrollY") > 0
    page.reload()
    assert (page.idle().in_view(), page.focused()) == before
    page.press("Enter").reload()
    assert page.idle().text("#detail-name") == before[1]
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    page.evaluate("document.querySelector('.place').click()")
    assert page.idle().text("#title") == "All pictures"
    page.go_back()
    assert (page.idle().in_view(), page.focused()) == before


def test_long_names_are_whole_text_stays_text_and_unreadable_files_are_named(folder, visit):
    (folder.photos / "000-broken.jpg").write_text("<html>")
    names = [f"<img src=x> a very long name, of which only the end is number {one}" for one in "12"]
    with serving(folder.review()) as (server, other):
        for name, picture in zip(names, YES, strict=False):
            other.teach(name, [picture])
        page = visit(server.address, other.session, is_phone=True)
        assert "000-broken.jpg" not in page.names()
        assert page.text("#status") == "72 pictures · 1 unreadable"
        assert "000-broken.jpg: " in page.click("Unreadable").text("#files")
        page.click("Questions")
        assert {*page.locator(".asks").all_inner_texts()} == {f"{name}?" for name in names}
        is_whole = "all => all.every((one) => one.scrollWidth <= one.clientWidth)"
        assert page.locator("html, .asks, .place span").evaluate_all(is_whole)
        assert page.locator("img[src=x]").count() == 0
        # However much text stands above the cards, the first key finds one to answer.
        page.go_to_label(1).click("Audit", "tab").click("Start an audit")
        assert page.press("n").counts()[1] == "No 1"


def test_pointing_with_the_mouse_is_a_yes_with_a_place_and_the_card_zooms_to_it(page, taught):
    name, scores = page.focused(), [card["chance"] for card in page.other.cards(1)[1:]]
    page.press("Enter")
    expect(page.locator("#stage .loaded")).to_be_visible()
    left, top, width, height = page.locator("#stage .frame").bounding_box().values()
    page.mouse.move(left + 0.3 * width, top + 0.4 * height)
    page.mouse.down()
    page.mouse.move(left + 0.1 * width, top + 0.25 * height, steps=2)
    page.mouse.up()
    page.idle()
    np.testing.assert_allclose(places(taught)[name], [(0.1, 0.25, 0.3, 0.4)], atol=0.01)
    assert new_answers(taught) == {name: True}
    assert [card["chance"] for card in page.other.cards(1)[:-1]] != scores
    assert page.other.session.ranking.contents.examples.marks()
    zoomed = page.card(name).locator(".shot > .frame")
    part = json.loads(f"[{zoomed.locator('img').get_attribute('src').partition('=')[2]}]")
    np.testing.assert_allclose(part, [0, 0.025, 0.6, 0.625], atol=0.02)
    expect(zoomed.locator(".box.marked")).to_be_visible()
    expect(page.card(name).locator(".inset .loaded")).to_be_visible()

    page.mouse.click(left + 0.8 * width, top + 0.7 * height)
    np.testing.assert_allclose(page.idle() and places(taught)[name][1], [0.8, 0.7] * 2, atol=0.01)
    assert len(page.press("z") and places(taught)[name]) == 1


def test_cards_show_their_evidence_and_zoom_where_it_is_small(taught, visit, monkeypatch):
    predict, box = Scorers.predict, [0.0, 0.5, 0.5, 1.0]

    def with_box(self, pictures):
        found = predict(self, pictures)
        return replace(found, boxes=np.broadcast_to(box, (*found.scores.shape, 4)))

    def drawn():
        """The first card's box, as fractions of what it shows."""
        frame = page.locator(".shot > .frame").first
        expect(frame.locator(".evidence")).to_be_visible()
        left, top, side, _ = frame.bounding_box().values()
        x, y, width, height = frame.locator(".evidence").bounding_box().values()
        return np.array([x - left, y - top, x + width - left, y + height - top]) / side

    monkeypatch.setattr(Scorers, "predict", with_box)
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, RED)
        np.testing.assert_allclose(drawn(), box, atol=0.01)
        box = [0.8, 0.1, 0.9, 0.2]
        assert page.press("n").locator(".card").first.locator(".inset").count() == 0
        page.press("r")
        np.testing.assert_allclose(drawn(), [1 / 3, 1 / 3, 2 / 3, 2 / 3], atol=0.01)
        source = page.locator(".shot > .frame img").first.get_attribute("src")
        assert source.endswith("part=0.7,0,1,0.3")
        zoomed = Image.open(io.BytesIO(page.request.get(server.address + source).body()))
        corner = Image.open(taught.photos / page.focused()).getpixel((27, 5))
        np.testing.assert_allclose(np.mean(zoomed, (0, 1)), corner, atol=15)
        assert page.click("Audit", "tab").click("Start an audit").locator(".box").count() == 0


@pytest.mark.skipif(bool(FIREFOX), reason="only Chromium can be sent touches")
def test_pointing_by_touch_starts_a_label_on_a_phone(folder, visit):
    with serving(folder.review()) as (server, other):
        page = visit(server.address, other.session, is_phone=True)
        page.card("001.png").tap()
        expect(page.locator("#stage .loaded")).to_be_visible()
        left, top, width, height = page.locator("#stage .frame").bounding_box().values()
        finger = page.context.new_cdp_session(page.page)
        for kind, at in (
            ("touchStart", [0.5]),
            ("touchMove", [0.7]),
            ("touchMove", [0.9]),
            ("touchEnd", []),
        ):
            points = [{"x": left + one * width, "y": top + one * height} for one in at]
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        expect(page.get_by_label("New label for this picture")).to_be_focused()
        page.keyboard.type("K1\n")
        expect(page.locator("#title")).to_have_text("K1")
        name = page.idle().press("Enter").text("#detail-name")
        expect(page.locator("#stage .loaded")).to_be_visible()
        page.locator("#stage .frame").tap(position={"x": 0.25 * width, "y": 0.1 * height})
        expect(page.locator("#boxes .point")).to_be_visible()
        found = page.idle() and places(folder, "K1")
    np.testing.assert_allclose(found["001.png"], [(0.5, 0.5, 0.9, 0.9)], atol=0.01)
    np.testing.assert_allclose(found[name], [(0.25, 0.1, 0.25, 0.1)], atol=0.01)


def test_a_group_made_on_the_page_decides_as_in_tag(taught, visit, tiny):
    with serving(taught.review()) as (server, other):
        other.teach("green", ["010.png", "018.png"])
        page = visit(server.address, other.session, "#label=2").click("Groups…")
        for name in ("red", "green"):
            page.get_by_role("checkbox", name=name).check()
        page.get_by_label("Name of the group").fill("colour")
        page.get_by_label("How many apply").select_option("At most one")
        page.get_by_role("button", name="Group", exact=True).press("Enter")
        assert page.idle().press("Escape").text("#group") == "colour: at most one"
        assert not set(YES) & set(page.press("r").names())
        other.say("yes", 2, "004.png")
        assert said(taught.answers)["004.png"] is False
        tags = contents(read_labels(Path(page.export("jsonl")[6:])))
    assert {len(one) for one in tags.values()} == {0, 1}
    tagger = Tagger.fit(taught.answers, taught.photos, encoder=tiny)
    assert tagger.at_most_one == {"colour": ["red", "green"]}
    assert {one.image.name: set(one.labels) for one in tagger.tag(taught.photos)} == tags


def test_a_review_starts_from_a_saved_tagger(folder, visit, shop, tiny):
    examples = shutil.copytree(shop.root, folder.photos.with_name("shop")) / "examples.csv"
    saved = Tagger.fit(examples, shop.photos, encoder=tiny, cuts={"blue": 0.9})
    saved.save("shop.fewtag")
    shutil.rmtree(examples.parent)
    before = {one.image.name: set(one.labels) for one in saved.tag(folder.photos)}
    with serving(folder.review(tagger=Path("shop.fewtag"))) as (server, other):
        page = visit(server.address, other.session, RED)
        assert contents(read_labels(Path(page.export()[6:]))) == before
        best = page.focused()
        page.press("n").typed = "crimson"
        page.click("Rename")
    with opened(folder.review()) as tab:
        newer = Tagger.load(tab("export", name="tagger")[6:], encoder=tiny)
    after = {one.image.name: set(one.labels) for one in newer.tag(folder.photos)}
    assert (newer.labels, newer.cuts["blue"]) == (["crimson", "green", "blue"], 0.9)
    assert newer.checks["crimson"].examples >= saved.checks["red"].examples
    assert "crimson" not in after[best]
    assert all(after[name] - {"crimson"} == before[name] - {"red"} for name in before)


def test_a_killed_server_loses_no_answer(taught, visit, tiny):
    @contextmanager
    def started():
        command = [sys.executable, "-m", "fewtag", "review", "photos", "--no-browser"]
        with subprocess.Popen(
            [*command, "--encoder", tiny], stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                yield visit(process.stdout.readline().strip(), place=RED)
            finally:
                process.kill()

    with started() as page:
        expect(page.locator(".focused")).to_be_visible()
        first, second = page.names()[:2]
        page.keyboard.press("y")
        expect(page.card(first)).to_have_attribute("data-answer", "yes")
    page.keyboard.press("y")
    expect(page.locator("#toast")).to_contain_text("not answering")
    expect(page.locator(".focused")).to_have_attribute("data-name", second)
    assert new_answers(taught) == {first: True}
    with opened(taught.review()) as tab:
        assert tab("undo")["message"] == f"Undid the yes for “red” on {first}."
