"""The review page: no key, click or box gives an answer that the person did not mean."""
# ruff: noqa: F811 (the fixtures are imported)

import numpy as np
from browsing import NO, YES, new_answers, page, places, said, taught, visit, window  # noqa: F401
from playwright.sync_api import expect
from serving import _painted, folder  # noqa: F401

from fewtag.formats.registry import read_labels

BOX = (0.2, 0.3, 0.7, 0.8)


def drag_box(page):
    return page.drag(BOX[:2], BOX[2:])


def test_a_name_typed_after_a_box_goes_into_the_field(page, taught):
    page.press("y", "n", "y", "z").click("All pictures")
    before = said(taught.answers)
    page.card("003.png").click()
    drag_box(page.loaded())
    # This name begins with two shortcuts.
    page.keyboard.type("snazzy pizzas")
    expect(page.locator("#label-here")).to_have_value("snazzy pizzas")
    assert said(taught.answers) == before
    assert page.idle().locator("#redo").is_enabled()
    page.press("Enter")
    expect(page.locator("#title")).to_have_text("snazzy pizzas")
    np.testing.assert_allclose(places(taught, "snazzy pizzas")["003.png"], [BOX], atol=0.01)


def test_a_box_on_a_no_goes_to_the_label_that_is_named_and_the_no_stays(page, taught):
    name = page.click("No 2", "tab").focused()
    drag_box(page.open_focused())
    assert "“red” stays a no" in page.text("#where")
    page.keyboard.type("K1\n")
    expect(page.locator("#title")).to_have_text("K1")
    assert said(taught.answers)[name] is False
    assert (said(taught.answers, "K1"), places(taught)[name]) == ({name: True}, [])
    np.testing.assert_allclose(places(taught, "K1")[name], [BOX], atol=0.01)

    # On an unanswered picture the box is a yes at once, so naming a label asks whose it is.
    name = page.go_to_label(1).focused()
    drag_box(page.open_focused()).idle()
    assert new_answers(taught) == {name: True}
    page.keyboard.type("K2\n")
    expect(page.locator("#title")).to_have_text("K2")
    assert page.asked == ["Is the place that you just marked for “K2”, and not for “red”?"]
    assert new_answers(taught) == {}
    np.testing.assert_allclose(places(taught, "K2")[name], [BOX], atol=0.01)


def test_a_click_never_overturns_a_no_but_the_yes_button_does(page, taught):
    name = page.click("No 2", "tab").focused()
    saved = taught.answers.read_bytes()
    page.open_focused().mouse.click(*page.spot(0.5, 0.5))
    assert "“red” stays a no" in page.idle().text("#where")
    page.press("Escape")
    assert page.locator("#detail").is_visible()
    assert page.locator("#boxes .box.marked").count() == 0
    assert taught.answers.read_bytes() == saved

    page.mouse.click(*page.spot(0.25, 0.75))
    page.locator(".detail-row .yes").press("Enter")
    page.idle()
    assert said(taught.answers)[name] is True
    np.testing.assert_allclose(places(taught)[name], [(0.25, 0.75, 0.25, 0.75)], atol=0.01)


def test_a_button_on_a_selected_card_answers_the_whole_selection(page, taught):
    names = page.names()
    page.press(*["Shift+ArrowRight"] * 7)
    assert page.text("#chosen") == "8 selected"
    page.card(names[8]).get_by_label("no").click()
    assert page.idle() and new_answers(taught) == {names[8]: False}
    page.card(names[6]).get_by_label("yes").click()
    page.idle()
    assert new_answers(taught) == dict.fromkeys(names[:8], True) | {names[8]: False}


def test_skipping_a_yes_says_so_and_logs_nothing(page, taught):
    saved = taught.answers.read_bytes()
    first = page.click("Yes 3", "tab").focused()
    page.press("s")
    assert "already answered, so it was not skipped" in page.text("#toast")
    assert (taught.answers.read_bytes(), page.focused()) == (saved, first)


def test_answers_down_a_list_are_asked_and_those_picked_by_eye_are_not(page, taught):
    def asked():
        return {row.image.name for row in read_labels(taught.answers).rows if row.asked}

    names = page.names()
    page.press("y", "ArrowRight", "y")
    assert asked() == {names[0]}
    page.card(names[1]).get_by_label("no").click()
    page.idle()
    assert asked() == set(names[:3])

    question = page.click("Questions", "tab").press("ArrowRight").focused()
    page.open_focused().press("n").click("Close")
    drawn = page.click("Audit", "tab").click("Start an audit").focused()
    page.press("n")
    # A correction changes nothing of who chose the picture.
    page.click("No 5", "tab").press("y", "y", "y", "y", "y")
    assert asked() == {*names[:3], question, drawn}
    assert all(said(taught.answers)[name] for name in [*YES, *NO, drawn])
