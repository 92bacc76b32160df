"""The review behind its page: ranking, questions, audits, exports and the server's guards."""
# ruff: noqa: F811 (the fixtures are imported)

import csv
import http.client
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pictures import contents, paint, write_table
from serving import Tab, _painted, folder, opened, serving  # noqa: F401

from fewtag import FewtagError, Tagger
from fewtag.formats.answers.edits import AnswerEdit
from fewtag.formats.registry import read_labels
from fewtag.review import predictions, ranking
from fewtag.tagging import background
from fewtag.tagging.fitting import Fitter


@pytest.mark.parametrize("sample", [30, 1_000])
def test_the_ranking_is_that_of_a_tagger_fitted_on_the_answers(
    folder, shop, tiny, monkeypatch, sample
):
    monkeypatch.setattr(predictions, "_BATCH_SIZE", 20)
    for module in (background, ranking):
        monkeypatch.setattr(module, "FOLDER_SAMPLE", sample)
    with opened(folder.review(examples=[shop.examples])) as tab:
        for card in tab.cards(1, "questions")[:4]:
            tab.say("yes" if "red" in folder.truth[card["name"]] else "no", 1, card["name"])
        tab.say("yes", 1, "001.png", box=(0.1, 0.1, 0.4, 0.4))
        chances = {card["name"]: card["chance"] for card in tab.cards(1)}
    results = Tagger.fit(folder.answers, folder.photos, encoder=tiny).tag(folder.photos)
    wanted = {one.image.name: one.scores["red"] for one in results if not one.answered}
    assert list(chances.values()) == pytest.approx(sorted(wanted.values())[::-1][:60], abs=1e-4)
    assert chances == pytest.approx({name: wanted[name] for name in chances}, abs=1e-4)


def test_a_long_ranking_is_shown_on_the_way_with_the_likeliest_first(folder, monkeypatch):
    with opened(folder.review()) as tab:
        label = tab.teach("red", ["001.png"])
        tab.view()
    before, session = tab.session.ranking, tab.session
    ranker = ranking.Ranker(session.setup, session.gallery)
    monkeypatch.setattr(predictions, "_BATCH_SIZE", 30)
    monkeypatch.setattr(predictions, "_SECONDS_BETWEEN_SHOWINGS", 0)
    steps = [(len(one.rows), one.is_whole) for one in ranker.rank(session.store)]
    assert steps == [(30, False), (60, False), (72, True)]

    store = session.store.after([AnswerEdit(label, folder.digests["005.png"], "no")])
    first, _, last = (one.verdicts.scores[:, 0] for one in ranker.rank(store))
    old = before.verdicts.scores[:, 0]
    order = np.argsort(-old)
    order = order[order != session.gallery.rows[folder.digests["005.png"]]]
    assert first[order[:28]] == pytest.approx(last[order[:28]], abs=1e-5)
    assert first[order[32:]] == pytest.approx(old[order[32:]], abs=1e-5)
    assert first[order[32:]] != pytest.approx(last[order[32:]], abs=1e-5)


def test_a_cut_a_skip_or_an_audit_needs_no_new_fit(folder, monkeypatch):
    with opened(folder.review()) as tab:
        label = tab.teach("red", ["001.png"])
        before = tab.labels()["red"]["tagged"]
        monkeypatch.setattr(Fitter, "fit", None)
        tab.say("skip", label, "002.png")
        tab("audit", label=label)
        tab("cut", label=label, cut=0)
        assert tab.labels()["red"]["tagged"] == 72
        tab("cut", label=label)
        assert tab.labels()["red"]["tagged"] == before < 72


def test_examples_are_taken_in_once_and_never_touched(folder, shop):
    review, before = folder.review(examples=[shop.examples]), shop.examples.read_bytes()
    with opened(review) as tab:
        tab("rename", label=1, name="K1 = crimson")
        tab("remove", label=3)
        tab("add", name="only a name")
        with pytest.raises(FewtagError, match="already is a label"):
            tab("add", name="GREEN")
        with pytest.raises(FewtagError, match="Another review"), review.open():
            pass
    kept = folder.answers.read_bytes()
    for again in (review, folder.review(examples=[folder.answers])):
        with opened(again) as tab:
            assert list(tab.labels()) == ["K1", "green", "only a name"]
    assert folder.answers.read_bytes() == kept
    for answers in (shop.examples, write_table(Path("mine.jsonl"), [])):
        with pytest.raises(FewtagError, match="answers"), folder.review(answers=answers).open():
            pass
    assert shop.examples.read_bytes() == before


def test_the_command_names_labels_and_groups(folder):
    rows = [("photos/001.png", "red"), ("photos/002.png", "green")]
    sheet = write_table(Path("sheet.csv"), rows, ("image", "colour"))
    options = {
        "examples": [sheet],
        "groups": {"colour": None},
        "at_most_one": {"size": "big,small"},
    }
    with opened(folder.review(labels=["big", "small"], **options)) as tab:
        assert tab.view()["overview"]["groups"] == [
            {"name": "colour", "labels": [1, 2], "required": True},
            {"name": "size", "labels": [3, 4], "required": False},
        ]
        assert tab.labels()["red"]["tagged"] + tab.labels()["green"]["tagged"] == 72
        with pytest.raises(FewtagError, match="two groups"):
            tab("group", name="more", labels=[1, 3])
        tab("ungroup", name="colour")
        tab.say("yes", 1, "002.png")
        with pytest.raises(FewtagError, match=r"002\.png would have a yes for two"):
            tab("group", name="colour", labels=[1, 2])
    with opened(folder.review(labels=["big", "small", "red = crimson"], **options)) as tab:
        assert [one["name"] for one in tab.view()["overview"]["groups"]] == ["size"]
        assert tab.labels()["red"]["written"] == "red = crimson"
    with pytest.raises(FewtagError, match="no column"), folder.review(groups={"x": None}).open():
        pass


def test_a_label_comes_back_beside_one_that_took_its_name(folder):
    with opened(folder.review()) as first:
        first("remove", label=first.teach("red = crimson", ["001.png"]))
        Tab(first.session, "second").teach("Red", ["004.png", "005.png"])
        first("undo")
        found = {one["written"]: one["yes"] for one in first.labels().values()}
    assert found == {"red 2 = crimson": 1, "Red": 2}


def test_answers_win_in_every_export_and_nothing_is_replaced(folder, shop, tiny):
    Path("photos-tags.csv").write_text("mine")
    with opened(folder.review(examples=[shop.examples])) as tab:
        best = tab.cards(1)[0]["name"]
        tab("export", name="txt")
        assert "red" in (folder.photos / best).with_suffix(".txt").read_text()
        tab.say("no", 1, best)
        tab("cut", label=3, cut=0)
        tab("add", name="K9")
        for kind in ("csv", "tagger", "links", "txt", "cvat"):
            assert "lacks K9" in tab("export", name=kind)
    assert Path("photos-tags.csv").read_text() == "mine"
    tags = contents(read_labels(Path("photos-tags-2.csv")))
    assert "red" not in tags[best]
    assert all("blue" in labels for labels in tags.values())
    assert "red" not in (folder.photos / best).with_suffix(".txt").read_text()
    for name in ("photos-tags.xml", "photos-tags"):
        assert contents(read_labels(Path(name))) == tags
    results = Tagger.load("photos.fewtag", encoder=tiny).tag(folder.photos)
    assert {one.image.name: set(one.labels) for one in results} == tags


def test_a_folder_that_took_a_few_pictures_does_not_take_the_review(folder):
    with opened(folder.review()) as tab:
        tab.teach("red", ["001.png", "004.png", "005.png"])
    (best := Path("best")).mkdir()
    shutil.move(folder.photos / "001.png", best)
    with opened(folder.review(images=best)) as tab:
        assert tab.labels() == {}


def test_the_page_asks_what_the_command_asks(folder, shop, tiny, run):
    with opened(folder.review(examples=[shop.examples], labels=["K1"])) as tab:
        for card in tab.cards(1, "questions")[:4]:
            word = "yes" if "red" in folder.truth[card["name"]] else "no"
            pair = [(card["picture"], 1)]
            tab("answer", word=word, cards=pair, offered=pair, show="questions")
        names = {label["id"]: name for name, label in tab.labels().items()}
        on_page = [(card["name"], names[card["label"]]) for card in tab.cards(None, "questions")]
        assert {card["label"] for card in tab.cards(2, "questions")} == {2}
        shutil.copy(folder.answers, "copy.jsonl")
        for label in names:
            tab("remove", label=label)
        assert tab.cards(None, "questions") == []
    options = ["--examples", "copy.jsonl", "--encoder", tiny, "--count", 60, "--out", "q.csv"]
    run("ask", folder.photos, *options)
    with Path("q.csv").open(encoding="utf-8-sig") as file:
        assert on_page == [(Path(row["image"]).name, row["label"]) for row in csv.DictReader(file)]
    assert len(set(on_page)) == 60


def test_the_server_refuses_strangers_and_serves_only_its_pictures(folder):
    with serving(folder.review()) as (server, tab):

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection("127.0.0.1", server.port)
            data = body if body is None else json.dumps(body)
            connection.request("GET" if body is None else "POST", path, data, headers)
            return connection.getresponse().status

        root, digest, own = f"/{server.token}/", folder.digests["001.png"], {"tab": "a"}
        picture, view = f"{root}picture/{digest}/small", f"{root}api/view"
        assert server.runner.servers[0].sockets[0].getsockname()[0] == "127.0.0.1"
        assert [status(root), status(f"{picture}?part=0,0,0.5,0.5"), status(view, own)] == [200] * 3
        refused = [
            status("/"),
            status("/%C3%A9/api/view", own),
            status(root, Host=f"other.invalid:{server.port}"),
            status(view, own, Origin="http://other.invalid"),
            status(view, own, Origin="null"),
        ]
        assert refused == [403] * 5
        unknown = ["../server.py", "%2e%2e/api.py", "picture/0/small", f"picture/{folder.answers}"]
        assert {status(root + path) for path in unknown} == {404}
        assert {status(f"{picture}?part={one}") for one in ("0,0,2,2", "1,1,0,0", "x")} == {404}
        label = tab.teach("red", ["004.png"])
        yes = own | {"word": "yes", "cards": [[digest, label]]}
        bad = [{"cards": [["x", label]]}, {"cards": [[digest, 9]]}, {"box": [1, 0, 0, 1]}, {"x": 1}]
        assert [status(f"{root}api/answer", yes | one) for one in bad] == [400] * 4
        assert status(f"{root}api/export", own | {"name": "../x"}) == 400
        assert status(f"{root}api/add", own, **{"Content-Length": "30000000"}) == 413

        # What the page shows is what an answer is filed under.
        paint(folder.photos / "001.png", ["blue"], np.random.default_rng(5))
        assert status(picture) == 404
        assert tab.labels()["red"]["yes"] == 1
        assert status(f"{root}api/answer", yes) == 400
