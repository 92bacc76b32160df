"""The review page: what it says of the order, the tags and their quality is true."""
# ruff: noqa: F811 (the fixtures are imported)

import re
import threading
from pathlib import Path

import pytest
from browsing import NO, RED, SHORT_PAGE, YES, page, said, tagged_in, taught, visit, window  # noqa: F401
from pictures import contents
from playwright.sync_api import expect
from serving import PATIENCE, _painted, folder, opened, serving, written_by  # noqa: F401

from fewtag import FewtagError, Tagger
from fewtag.encoders.cached import CachedEncoder
from fewtag.formats.registry import read_labels
from fewtag.tagging.expectations import describe


def answer_truthfully(tab, folder, names):
    for word, shows in (("yes", True), ("no", False)):
        chosen = [name for name in names if ("red" in folder.truth[name]) == shows]
        if chosen:
            tab.say(word, 1, *chosen)


def test_an_audit_counts_the_confirmed_pictures_and_stays_in_view(page, taught):
    answer_truthfully(page.other, taught, [card["name"] for card in page.other.cards(1)[:20]])
    page.other("cut", label=1, cut=1)
    tagged = tagged_in(page.idle().export())
    showing = {name for name, colours in taught.truth.items() if "red" in colours}
    recall = 100 * len(tagged & showing) / len(showing)
    assert 70 < recall < 100

    page.click("Audit", "tab").click("Start an audit")
    page.press(*("y" if name in showing else "n" for name in page.names()[:18]))
    assert page.evaluate("scrollY") > 600
    expect(page.locator("#estimate")).to_be_in_viewport(ratio=1)
    expect(page.locator(".focused")).to_be_in_viewport(ratio=1)
    text = page.text("#estimate")
    assert "About 100 of 100 tagged pictures show it" in text
    assert f"and the {len(tagged)} that had a yes before" in text
    # The sample is random, so one audit's interval may miss. It cannot be far off.
    assert int(re.search(r"About (\d+) of 100 pictures that show it", text)[1]) > 50


def test_next_goes_on_with_the_best_pictures_not_yet_seen(page, taught):
    first_page = page.press(*["ArrowDown"] * 7).names()
    # Another tab turns the ranking over.
    page.other.say("no", 1, *YES)
    page.other.say("yes", 1, *NO)
    assert page.idle().names() == first_page
    ranked = [card["name"] for card in page.other.cards(1)]
    assert not set(ranked[:5]) & set(first_page)
    second_page = page.click("Next").names()
    assert second_page[: len(ranked[:5])] == ranked[:5]
    page.reload()
    assert page.idle().names() == second_page
    seen = first_page + second_page + page.click("Next").names() + page.click("Next").names()
    assert sorted(seen) == sorted(set(taught.truth) - {*YES, *NO})
    assert page.locator("#next").is_disabled()
    assert page.click("Previous").click("Previous").names() == second_page


def test_in_a_group_of_exactly_one_no_label_has_a_cut_and_no_cell_is_empty(page, taught):
    page.other.teach("green", ["010.png", "018.png"])
    page.other("cut", label=1, cut=1)
    page.other("group", name="colour", labels=[1, 2])
    assert page.idle().locator("#cut").is_hidden()
    assert page.text("#cut-bar") == "Each picture gets the likeliest label of “colour”."
    with pytest.raises(FewtagError, match="has no cut"):
        page.other("cut", label=1, cut=1)
    tags = contents(read_labels(written_by(page.export())))
    assert {len(labels) for labels in tags.values()} == {1}


def test_a_group_is_not_refused_for_examples_that_cannot_be_shown(folder, visit, shop, tiny):
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).save("shop.fewtag")
    with serving(folder.review(tagger=Path("shop.fewtag"))) as (server, other):
        page = visit(server.address, other.session, RED).click("Groups…")
        for name in ("red", "green"):
            page.get_by_role("checkbox", name=name).check()
        page.get_by_label("Name of the group").fill("colour")
        page.press("Enter")
        assert "a yes on 2 of the examples that cannot be shown" in page.text("#toast")
        assert page.press("Escape").text("#group") == "colour: exactly one"
        assert "from 6 answers in the saved tagger" in page.text("#progress")
        assert "from 8 answers in the saved tagger" in page.press("z").text("#progress")


def test_cards_that_are_no_longer_likeliest_first_say_so_and_a_rename_sorts_them(page):
    def fresh_order():
        return [card["name"] for card in page.other.cards(1)]

    assert page.locator("#out-of-order").is_hidden()
    page.other.say("no", 1, *YES)
    page.other.say("yes", 1, *NO)
    assert page.idle().names() != fresh_order()
    expect(page.locator("#out-of-order")).to_be_in_viewport()
    assert "likeliest first" not in page.text("#hint")
    page.typed = "K1"
    assert page.click("Rename").names() == fresh_order()
    assert page.locator("#out-of-order").is_hidden()
    assert "likeliest first" in page.text("#hint")


def test_while_encoding_the_page_counts_only_what_is_ranked(taught, visit, monkeypatch):
    gates = [threading.Event(), threading.Event()]
    blocks = CachedEncoder.blocks

    def halting(self, paths, *arguments):
        if len(paths) < len(taught.truth):
            yield from blocks(self, paths, *arguments)
            return
        for gate, part in zip(gates, (paths[:30], paths[30:]), strict=True):
            gate.wait(PATIENCE)
            yield from blocks(self, part, *arguments)

    monkeypatch.setattr(CachedEncoder, "blocks", halting)
    with serving(taught.review()) as (server, other):
        try:
            page = visit(server.address, place="#show=questions")
            expect(page.locator("#hint")).to_have_text("Encoding the first pictures…")
            gates[0].set()
            expect(page.locator(".card")).to_have_count(SHORT_PAGE)
            page.locator("[data-label='1'].place").press("Enter")
            expect(page.locator("#progress")).to_contain_text(
                re.compile(r"of the 3\d pictures ranked so")
            )
            assert "so far" in page.text("[data-label='1'].place")
        finally:
            for gate in gates:
                gate.set()
        page.session = other.session
        assert page.idle().text("#progress").endswith(" of 72 pictures.")


def test_the_page_shows_the_expected_quality_and_the_answers_that_look_wrong(page, taught, tiny):
    names = sorted(set(taught.truth) - {*YES, *NO})[:30]
    answer_truthfully(page.other, taught, names)
    mistake = next(name for name in names if not taught.truth[name])
    page.other.say("yes", 1, mistake)
    tagger = Tagger.fit(taught.answers, taught.photos, encoder=tiny)
    assert page.idle().text("#expected") == describe(tagger.checks["red"])

    suspects = page.click("Look wrong", "tab").names()
    assert suspects == [suspect.image.name for suspect in tagger.suspects()]
    assert suspects[0] == mistake
    # An answer that is given again is not questioned again.
    assert mistake not in page.press("y", "r").names()
    assert mistake in page.press("z", "r").names()
    page.press("n")
    assert said(taught.answers)[mistake] is False
