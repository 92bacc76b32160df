"""The review behind its page: answers, ranking, audits, the server's guards, and reports."""

import http.client
import json
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import contents, write_table
from serving import serving, settled

from fewtag import FewtagError, Tagger
from fewtag.formats.registry import read_labels
from fewtag.labels.table import Answer
from fewtag.review import ranker, views
from fewtag.review.audit import Audit
from fewtag.review.book import Book
from fewtag.review.opening import Review
from fewtag.review.questions import best_questions, turns
from fewtag.tagging import background


@pytest.fixture
def review(shop, tiny, tmp_path):
    return Review(shop.photos, tmp_path / "shop-answers.jsonl", shop.examples, encoder=str(tiny))


@contextmanager
def opened(review):
    with review.open() as session:
        yield settled(session)


@pytest.mark.parametrize("sample", [30, 1_000])
def test_the_ranking_is_that_of_a_tagger_fitted_on_the_answers(
    review, shop, tiny, monkeypatch, sample
):
    monkeypatch.setattr(background, "_ENOUGH_WITHOUT_EXAMPLES", 10)
    monkeypatch.setattr(ranker, "_IMAGES_PER_PART", 8)
    for module in (background, ranker):
        monkeypatch.setattr(module, "FOLDER_SAMPLE", sample)
    with opened(review) as session:
        asked = views.grid(session, "red", "questions", 0)["cards"][:4]
        paths = [session.gallery.paths[card["id"]] for card in asked]
        said = [Answer.YES if "red" in shop.truth[path] else Answer.NO for path in paths]
        session.answer([(card["id"], "red", one) for card, one in zip(asked, said, strict=True)])
        table = read_labels(review.answers)
        assert table.answers[
            [[row.image for row in table.rows].index(one) for one in paths]
        ].tolist() == [[one, Answer.UNKNOWN, Answer.UNKNOWN] for one in said]
        assert len(table.rows) == 14 + 4
        cards = views.grid(settled(session), "red", "ranked", 0)["cards"]
    results = Tagger.fit(review.answers, shop.photos, encoder=tiny).tag(shop.photos)
    wanted = {one.image.name: one.scores["red"] for one in results if one.source == "predicted"}
    assert {card["name"]: card["chance"] for card in cards} == pytest.approx(wanted, abs=2e-3)
    assert [card["chance"] for card in cards] == sorted(
        (card["chance"] for card in cards), reverse=True
    )


def test_one_yes_for_a_code_tags_its_like_and_not_the_whole_folder(shop, tiny, tmp_path):
    with opened(Review(shop.photos, tmp_path / "answers.jsonl", encoder=str(tiny))) as session:
        session.add_label("K1", session.gallery.numbers[shop.photos / "001.png"])
        cards = views.grid(settled(session), "K1", "ranked", 0)["cards"]
    tagged = [shop.truth[shop.photos / card["name"]] for card in cards if card["tagged"]]
    assert tagged.count({"red"}) == 5
    assert len(tagged) < 0.75 * len(cards)


def test_a_review_resumes_and_never_touches_the_examples(review, shop):
    before = shop.examples.read_bytes()
    with opened(review) as session:
        session.rename_label("red", "K1 = crimson")
        session.remove_label("blue")
        session.add_label("only a name")
        assert session.answer([(0, "green", Answer.YES)]) == [Answer.NO]
        with pytest.raises(FewtagError, match="already is a label"):
            session.add_label("GREEN")
        with pytest.raises(FewtagError, match="Another review"), review.open():
            pass
        kept = session.book
    with opened(review) as session:
        assert session.book == kept
    assert read_labels(review.answers).vocabulary.written() == [
        "K1 = crimson",
        "green",
        "only a name",
    ]
    for answers in (shop.examples, write_table(review.answers.with_name("mine.jsonl"), [])):
        with (
            pytest.raises(FewtagError, match="answers"),
            Review(shop.photos, answers, shop.examples).open(),
        ):
            pass
    assert shop.examples.read_bytes() == before


def test_an_answer_that_cannot_be_saved_is_not_taken(review, monkeypatch):
    def full(book):
        raise OSError("No space left on device")

    with opened(review) as session:
        before = session.book.table().answers
        monkeypatch.setattr(Book, "save", full)
        with pytest.raises(OSError, match="No space"):
            session.answer([(20, "red", Answer.YES)])
        assert (session.book.table().answers == before).all()


def test_answers_win_in_every_export_and_nothing_is_replaced(review, shop, tmp_path):
    with opened(review) as session:
        best = views.grid(session, "red", "ranked", 0)["cards"][0]
        session.answer([(best["id"], "red", Answer.NO)])
        with session.editing() as book:
            book.label("blue").cut = 0
        for kind in ("csv", "csv", "tagger", "links", "cvat"):
            review.export(session, kind)
    tags = contents(read_labels(tmp_path / "shop-tags-2.csv"))
    assert "red" not in tags[best["name"]]
    assert all("blue" in labels for labels in tags.values())
    assert tags == contents(read_labels(tmp_path / "shop-tags.xml"))
    assert tags == {
        one.image.name: set(one.labels)
        for one in Tagger.load(tmp_path / "shop.fewtag").tag(shop.photos)
    }


def test_evidence_lies_where_the_label_is(review, shop):
    from PIL import Image

    with opened(review) as session:
        hits = []
        for path in (path for path in shop.truth if "red" in shop.truth[path]):
            heat = views.details(session, session.gallery.numbers[path])["labels"][0]["heat"]
            redness = np.array(Image.open(path).resize((2, 2)), int) @ [1, -1, -1]
            hits.append(
                np.array(heat).reshape(2, 7, 2, 7).mean((1, 3)).argmax() == redness.argmax()
            )
    assert np.mean(hits) > 0.8


def test_questions_are_doubtful_and_unlike_each_other():
    wholes, chances = torch.eye(5)[[0, 0, 1, 2, 3]], np.array([0.6, 0.6, 0.5, 0.999, 0.001])
    assert sorted(best_questions(chances, np.zeros(5, np.uint8), np.arange(5), wholes, 2)) == [0, 2]


def test_labels_short_of_yeses_are_asked_first_but_not_for_ever():
    answers, plenty = np.zeros((100, 3), np.uint8), np.array([50, 50, 50])
    answers[:4, 0] = answers[:1, 1] = answers[:2, 2] = Answer.YES
    assert turns(answers, plenty, 3) == [1, 1, 2]
    assert turns(answers, np.array([2, 0, 1]), 12) == [2, 0, 0]
    answers[10:60, 1] = Answer.NO
    assert 1 not in turns(answers, plenty, 4)


def test_the_queue_of_all_labels_starts_with_the_newest(review, shop):
    with opened(review) as session:
        session.add_label("K1", session.gallery.numbers[shop.photos / "001.png"])
        session.add_label("K2")
        cards = views.grid(settled(session), None, "questions", 0)["cards"]
        assert len({(card["id"], card["label"]) for card in cards}) == 12
        assert cards[0]["label"] == "K1"
        for label in list(session.book.labels):
            session.remove_label(label.name)
        assert views.grid(settled(session), None, "questions", 0)["cards"] == []


def test_audit_intervals_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    for _ in range(100):
        truth = random.random(600) < np.interp(
            np.arange(600), [0, 60, 200, 600], [0.95, 0.5, 0.05, 0.01]
        )
        audit = Audit.draw(list(map(str, range(600))), 60, 0.5, random)
        said = {one: bool(truth[int(one)]) for one in audit.open_questions({}.get)[:45]}
        found, hits = audit.estimate(said.get, random), truth[:60].sum()
        pairs = ((found.precision, hits / 60), (found.recall, hits / truth.sum()))
        covered.append([share.low <= value <= share.high for share, value in pairs])
    assert (np.mean(covered, 0) >= 0.88).all()
    picked = dict.fromkeys(audit.drawn[0][1:], True)
    assert audit.estimate(picked.get, random).precision is None


def test_stored_answers_of_version_1_open_whole():
    book = Book.open(Path(__file__).parent / "stored/answers-1.jsonl")
    cat, coded = book.labels
    assert (cat.cut, cat.audit.sizes, coded.written) == (0.25, [1, 1, 0], "K1 = scratched lid")
    assert book.table().answers.tolist() == [[Answer.YES, Answer.UNKNOWN], [Answer.NO, Answer.YES]]


def test_the_server_refuses_strangers_and_serves_only_its_pictures(review):
    with serving(review) as (server, _):

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            connection.request("GET" if body is None else "POST", path, body, headers)
            return connection.getresponse().status

        root = f"/{server.token}/"
        assert server.runner.servers[0].sockets[0].getsockname()[0] == "127.0.0.1"
        assert [
            status(root),
            status(f"{root}picture/0/small"),
            status(f"{root}api/overview", "{}"),
        ] == [200] * 3
        refused = [
            status("/"),
            status("/%C3%A9/api/overview", "{}"),
            status(root, Host=f"other.invalid:{server.port}"),
            status(f"{root}api/overview", "{}", Origin="http://other.invalid"),
            status(f"{root}api/overview", "{}", Origin="null"),
        ]
        assert refused == [403] * 5
        for path in (
            "../server.py",
            "%2e%2e/book.py",
            "picture/9999/small",
            f"picture/{review.answers}",
        ):
            assert status(root + path) == 404
        bad = [{"answers": [{"id": -1, "label": "red", "answer": "yes"}]}, {"id": "x"}, []]
        assert [status(f"{root}api/answer", json.dumps(one)) for one in bad] == [400] * 3
        assert status(f"{root}api/export", '{"name": "../x"}') == 400
        assert status(f"{root}api/add", "{}", **{"Content-Length": "2000000"}) == 413


def test_reports_stand_alone_and_keep_text_as_text(run, shop, tiny_resnet, tmp_path):
    class Page(HTMLParser):
        def __init__(self, path):
            super().__init__()
            self.tags, self.sources, self.text = [], [], ""
            self.feed(path.read_text())

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            self.sources += [value for key, value in attributes if key in ("src", "href")]

        def handle_data(self, data):
            self.text += data

    label, root = "<script>x</script>", shutil.copytree(shop.root, tmp_path / "shop")
    for name in ("examples.csv", "truth.csv"):
        (root / name).write_text((root / name).read_text().replace("red", label))
    (root / "photos/001.png").rename(root / 'photos/"><script>.png')
    out, report = tmp_path / "t.csv", tmp_path / "report.html"
    options = ("--encoder", tiny_resnet, "--cut", "blue=0", "--out", out, "--report", report)
    run("tag", root / "photos", "--examples", root / "examples.csv", *options)
    first = Page(report)
    run("evaluate", out, "--truth", root / "truth.csv", "--report", report)
    for page in (first, second := Page(report)):
        assert "script" not in page.tags
        assert label in page.text
        assert page.tags.count("img") > 20
        assert all(source.startswith(("data:", "#")) for source in page.sources)
    assert (second.tags.count("polyline"), "tagged wrongly" in second.text) == (3, True)
    report.write_text("my page")
    assert (
        "no report"
        in run("evaluate", out, "--truth", shop.truth_file, "--report", report, code=1).err
    )
