"""The review page: answers find their pictures, and a review finds its folder."""
# ruff: noqa: F811 (the fixtures are imported)

import shutil
from pathlib import Path

import numpy as np
import pytest
from browsing import RED, YES, tagged_in, taught, visit, window  # noqa: F401
from pictures import paint_all, write_table
from serving import _painted, folder, opened, rate, serving, written_by  # noqa: F401

from fewtag import FewtagError, Tagger


def test_a_rating_keeps_a_pictures_answers_while_the_page_is_open_and_after(taught, visit, tiny):
    rate(taught.photos / "001.png", 5)
    rate(taught.photos / "004.png", 3)
    (taught.photos / "004.png").rename(taught.photos / "renamed.png")
    with serving(taught.review()) as (server, other):
        page = visit(server.address, other.session, RED)
        assert page.counts()[0] == "Yes 3"
        best = page.focused()
        rate(taught.photos / best, 1)
        page.open_focused().press("n").click("Close")
        saved = Tagger.load(written_by(page.export("tagger")), encoder=tiny)
        assert page.counts()[:2] == ["Yes 3", "No 3"]
        assert "not here" not in page.text("#progress")
    wanted = {"000.png", "001.png", "002.png", "renamed.png", "005.png", best}
    for tagger in (saved, Tagger.fit(taught.answers, taught.photos, encoder=tiny)):
        results = tagger.tag(taught.photos)
        assert {result.image.name for result in results if result.answered} == wanted


def test_examples_that_have_moved_are_found_where_they_are_named(folder, visit):
    rows = paint_all(Path("old"), "pictures", [["red"], ["red"], []], np.random.default_rng(7))
    write_table(Path("old/examples.csv"), [(name, cell and "K1") for name, cell in rows])
    with opened(folder.review(examples=[Path("old/examples.csv")])) as tab:
        tagged = tab.labels()["K1"]["tagged"]
    Path("old").rename("new")
    with serving(folder.review(examples=[Path("new/examples.csv")])) as (server, other):
        page = visit(server.address, other.session, RED)
        assert page.text("#progress") == f"2 yes, 1 no. Tags {tagged} of 72 pictures."
    with opened(folder.review()) as tab:
        assert tab.labels()["K1"]["yes"] == 2


def test_a_corrected_row_of_the_examples_takes_its_yes_back(folder, visit):
    rows = [
        ("photos/001.png", "casual"),
        ("photos/004.png", "casual"),
        ("photos/002.png", "sports"),
    ]
    review = folder.review(examples=[write_table(Path("shoes.csv"), rows)])
    with opened(review) as tab:
        tab.say("yes", 1, "005.png")
    rows[1] = ("photos/004.png", "sports")
    write_table(Path("shoes.csv"), rows)
    with serving(review) as (server, other):
        page = visit(server.address, other.session, "#label=1&show=yes")
        assert sorted(page.names()) == ["001.png", "005.png"]
        page.click("sports").click("Yes 2", "tab")
        assert sorted(page.names()) == ["002.png", "004.png"]


@pytest.mark.parametrize("newcomer_first", [False, True])
def test_a_renamed_folder_keeps_its_review_and_its_namesake_does_not_take_it(
    taught, visit, newcomer_first
):
    january = taught.photos.rename("january")
    paint_all(Path(), "photos", [["green"]] * 12, np.random.default_rng(8))
    for images in [january, taught.photos][:: -1 if newcomer_first else 1]:
        with serving(taught.review(images=images)) as (server, other):
            page = visit(server.address, other.session)
            if images == january:
                assert "This goes on with the review of" in page.text("#notices")
                assert page.go_to_label(1).counts()[0] == "Yes 3"
                assert page.click("Dismiss").locator("#notices").is_hidden()
            else:
                assert page.locator(".place").all_inner_texts() == ["All pictures"]
                assert f"{taught.answers} " in page.text("#notices")
                assert "name it with --answers" in page.text("#notices")


def test_a_copy_says_whose_answers_it_lacks_and_gets_them_once_it_is_the_only_one(taught, visit):
    copy = shutil.copytree(taught.photos, Path("copy"))
    with serving(taught.review(images=copy, labels=["blue"])) as (server, other):
        page = visit(server.address, other.session)
        assert "has answers for 5 of these pictures, and is not used" in page.text("#notices")
    shutil.rmtree(taught.photos)
    with serving(taught.review(images=copy)) as (server, other):
        page.at(server.address, other.session, RED)
        assert (page.text("#title"), page.counts()[0]) == ("red", "Yes 3")


def test_a_saved_taggers_examples_are_no_loss_until_it_is_gone(folder, visit, shop, tiny):
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).save("shop.fewtag")
    with serving(folder.review(tagger=Path("shop.fewtag"))) as (server, other):
        page = visit(server.address, other.session, RED)
        assert "It also learns from 8 answers in the saved tagger" in page.text("#progress")
        assert "not here" not in page.text("main")
        other.say("yes", 1, *YES)
    Path("shop.fewtag").rename("moved.fewtag")
    with serving(folder.review()) as (server, other):
        page.at(server.address, other.session, RED)
        assert "shop.fewtag is gone, so its examples teach nothing" in page.text("#notices")
        with pytest.raises(FewtagError, match="saved tagger is gone"):
            other("export", name="tagger")
        assert "taught it nothing" in page.export("tagger")
        assert page.asked[0].startswith("The saved tagger is gone, with 14 examples.")
    with opened(folder.review(tagger=Path("moved.fewtag"))) as tab:
        assert tab.view()["overview"]["notices"] == []
        assert (tab.labels()["red"]["in_tagger"], tab.labels()["red"]["yes"]) == (8, 3)


def test_a_removed_label_can_be_brought_back_from_a_new_tab(taught, visit):
    with serving(taught.review()) as (server, other):
        other("remove", label=1)
        page = visit(server.address, other.session).click("Bring back “red”")
        assert (page.text("#title"), page.counts()[:2]) == ("red", ["Yes 3", "No 2"])
        assert page.locator(".removed").count() == 0
        assert set(YES) <= tagged_in(page.export())
