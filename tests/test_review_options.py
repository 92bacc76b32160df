"""What the command's options do to a review, on its first start and on later ones."""
# ruff: noqa: F811 (the fixtures are imported)

import shutil
from pathlib import Path

import pytest
from pictures import contents, write_table
from serving import _painted, folder, opened, rate, written_by  # noqa: F401

from fewtag import FewtagError, Tagger
from fewtag.formats.registry import read_labels

FIRST = {"001.png": "casual", "004.png": "casual", "002.png": "sports", "003.png": "sandals"}


def examples_file(labels_by_name, name="shoes.csv"):
    rows = [(f"photos/{picture}", labels) for picture, labels in labels_by_name.items()]
    return write_table(Path(name), rows)


def yeses_after(folder, *files):
    """Start the review with these examples, and return each label's yeses."""
    with opened(folder.review(examples=files)) as tab:
        labels = tab.labels().items()
        return {
            name: sorted(card["name"] for card in tab.cards(label["id"], "yes"))
            for name, label in labels
        }


def test_each_edition_of_the_examples_replaces_the_last(folder):
    first = yeses_after(folder, examples_file(FIRST))
    second = {"001.png": "casual", "002.png": "sports", "003.png": "sports"}
    assert yeses_after(folder, examples_file(second)) == {
        "casual": ["001.png"],
        "sports": ["002.png", "003.png"],
    }
    assert yeses_after(folder, examples_file(FIRST)) == first
    corrected_copy = examples_file(FIRST | {"004.png": "sports"}, "corrected.csv")
    assert yeses_after(folder, corrected_copy)["casual"] == ["001.png"]


def test_a_new_edition_leaves_what_was_done_on_the_page(folder):
    with opened(folder.review(examples=[examples_file(FIRST)])) as tab:
        tab("rename", label=1, name="K1")
        tab("remove", label=3)
        tab.say("clear", 1, "001.png")
        tab.say("yes", 1, "004.png")
        tab.say("no", 2, "005.png")
    rate(folder.photos / "002.png", 4)
    edition = FIRST | {"004.png": "sports", "005.png": "sports", "009.png": "casual"}
    assert yeses_after(folder, examples_file(edition)) == {
        "K1": ["004.png", "009.png"],
        "sports": ["002.png", "004.png"],
    }


def test_other_examples_add_to_the_earlier_ones(folder):
    first = yeses_after(folder, examples_file(FIRST))
    more = examples_file({"001.png": "leather", "009.png": "casual"}, "more.csv")
    assert yeses_after(folder, more) == first | {
        "casual": ["001.png", "004.png", "009.png"],
        "leather": ["001.png"],
    }


def test_a_sheet_of_questions_stays_asked_in_the_review_and_its_tagger(folder, tiny):
    rows = [("photos/001.png", "red", "yes", "yes"), ("photos/002.png", "red", "no", "yes")]
    sheet = write_table(Path("q.csv"), rows, ("image", "label", "answer", "asked"))
    with opened(folder.review(examples=[sheet])) as tab:
        tab.say("yes", 1, "004.png")
        tagger = Tagger.load(written_by(tab("export", name="tagger")), encoder=tiny)
    for table in (read_labels(folder.answers), tagger.contents.examples.table):
        assert table.asked[:, 0].tolist() == [True, True, False]


def test_a_moved_cut_keeps_letting_as_many_pictures_pass(folder, tiny):
    with opened(folder.review()) as tab:
        tab.teach("K1", ["001.png", "004.png"], ["002.png"])
        tab("cut", label=1, cut=tab.cards(1)[14]["chance"])
        before = tab.labels()["K1"]
        tab.say("no", 1, "003.png", "006.png", "000.png")
        after = tab.labels()["K1"]
        exported = contents(read_labels(written_by(tab("export", name="csv"))))
    assert after["cut"] != before["cut"]
    assert abs(after["tagged"] - before["tagged"]) <= 2
    results = Tagger.fit(folder.answers, folder.photos, encoder=tiny).tag(folder.photos)
    assert {result.image.name: set(result.labels) for result in results} == exported


def test_the_unusual_label_gives_the_tags_of_tag_and_is_remembered(folder, tiny):
    sound = [name for name, colours in folder.truth.items() if not colours][:10]
    examples = examples_file(dict.fromkeys(sound, ""), "sound.csv")
    options = {"unusual": "flaw", "false_rejects": 0.1}
    tagger = Tagger.fit(examples, folder.photos, encoder=tiny, **options)
    wanted = {result.image.name: set(result.labels) for result in tagger.tag(folder.photos)}
    for review in (folder.review(examples=[examples], **options), folder.review()):
        with opened(review) as tab:
            assert contents(read_labels(written_by(tab("export", name="csv")))) == wanted
            assert tab.labels()["flaw"]["no"] == len(sound)
    results = Tagger.fit(folder.answers, folder.photos, encoder=tiny).tag(folder.photos)
    assert {result.image.name: set(result.labels) for result in results} == wanted
    with opened(folder.review()) as tab:
        tab("rename", label=1, name="odd")
        tab.teach("red", ["001.png"])
        with pytest.raises(FewtagError, match="anything unusual"):
            tab("group", name="both", labels=[1, 2])
        saved = Tagger.load(written_by(tab("export", name="tagger")), encoder=tiny)
    assert (saved.unusual, saved.contents.rules.false_rejects) == ("odd", 0.1)


def test_a_fast_review_exports_a_fast_tagger_and_a_slow_one_is_refused(folder, shop, tiny):
    with opened(folder.review(examples=[shop.examples], fast=True)) as tab:
        exported = contents(read_labels(written_by(tab("export", name="csv"))))
        tagger = Tagger.load(written_by(tab("export", name="tagger")), encoder=tiny)
    assert tagger.fast
    assert {
        result.image.name: set(result.labels) for result in tagger.tag(folder.photos)
    } == exported
    Tagger.fit(shop.examples, shop.photos, encoder=tiny).save("slow.fewtag")
    review = folder.review(tagger=Path("slow.fewtag"), fast=True)
    with pytest.raises(FewtagError, match="without --fast"), review.open():
        pass


def test_a_file_that_was_named_is_mentioned_and_not_taken(folder):
    with opened(folder.review(answers=Path("mine.jsonl"))) as tab:
        tab.teach("red", ["001.png"])
    shutil.copytree(folder.photos, "copy")
    with opened(folder.review()) as tab:
        (notice,) = tab.session.notices
        assert (tab.labels(), "mine.jsonl has answers for 1 of these" in notice) == ({}, True)
