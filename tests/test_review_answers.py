"""The answers file: earlier versions, crashes, full disks and damage."""
# ruff: noqa: F811 (the fixtures are imported)

import json
import os
import shutil
from pathlib import Path

import pytest
from pictures import contents
from serving import _painted, folder, opened, rate  # noqa: F401

from fewtag import FewtagError, Tagger
from fewtag.formats.answers.edits import AuditEdit, Change, LabelEdit
from fewtag.formats.answers.log import AnswerLog
from fewtag.formats.registry import read_labels
from fewtag.images.content import content_digest
from fewtag.labels.table import Answer
from fewtag.review.history import History

STORED = Path(__file__).parent / "stored"


def log_of(path, *names):
    log = AnswerLog(path)
    for number, name in enumerate(names, 1):
        log.append(Change(number, (LabelEdit(number, name),)))
    return log


def test_stored_answers_of_version_1_open_whole_and_stay_so_when_upgraded(folder):
    old = STORED / "answers-1.jsonl"
    with opened(folder.review(answers=shutil.copyfile(old, folder.answers))) as tab:
        cat, coded = tab.labels().values()
        assert (cat["cut"], cat["missing"], cat["audit"]["answers"]) == (0.25, 2, 2)
        assert (coded["written"], coded["missing"]) == ("K1 = scratched lid", 1)
    assert Path(f"{folder.answers}.version-1").read_bytes() == old.read_bytes()
    for path, version in ((old, 1), (folder.answers, 3)):
        log, table = AnswerLog.read(path), read_labels(path)
        assert (log.version, log.store().get(AuditEdit(1)).sizes) == (version, (1, 1, 0))
        assert table.answers.tolist() == [[Answer.YES, Answer.UNKNOWN], [Answer.NO, Answer.YES]]
        assert [row.image for row in table.rows] == [Path("/photos/a.jpg"), Path("/photos/b.jpg")]
        assert table.cuts == {"cat": 0.25}


def test_stored_answers_of_version_2_open_whole_with_their_history(tmp_path):
    path = shutil.copyfile(STORED / "answers-2.jsonl", tmp_path / "answers.jsonl")
    table, history = read_labels(path), History(AnswerLog.read(path))
    assert table.vocabulary.written() == ["cat", "K1 = scratched lid"]
    rows = zip(table.rows, table.answers.tolist(), strict=True)
    assert {row.image.name: (said, row.boxes) for row, said in rows} == {
        "000.png": ([Answer.YES, Answer.UNKNOWN], (("cat", (0.1, 0.2, 0.5, 0.6)),)),
        "001.png": ([Answer.UNKNOWN, Answer.YES], (("K1", (0.5, 0.5, 0.5, 0.5)),)),
        "002.png": ([Answer.NO, Answer.NO], ()),
    }
    assert (table.cuts, table.groups) == ({"cat": 0.25}, {"kind": (["cat", "K1"], False)})
    assert history.store.get(AuditEdit(1)).sizes == (7, 1, 0)
    assert sum(said.skipped for said in history.store.answers(1).values()) == 1
    assert history.step("redo", "new")[0] == "Redid the yes for “cat” on 005.png."
    assert [history.step("undo", "new")[0] for _ in range(3)][-1] == "Undid removing “gone”."
    assert len(history.store.answers(3)) == 1


def test_a_review_of_version_2_goes_on_by_pixels_with_its_undo_and_its_audit(folder):
    names = ["001.png", "004.png", "005.png", "002.png"]
    first, second, third, other = (content_digest(folder.photos / name) for name in names)

    def yes(digest, name):
        answer = {"set": "answer", "label": 1, "picture": digest, "answer": "yes"}
        place = {"set": "place", "of": digest, "path": f"photos/{name}"}
        return {"edits": [answer, place], "did": f"the yes on {name}"}

    audit = {"set": "audit", "label": 1, "sizes": [1, 1, 0], "drawn": [[third], [other], []]}
    changes = [
        {"edits": [{"set": "place", "of": "folder", "path": "photos"}]},
        {"edits": [{"set": "label", "label": 1, "written": "red"}], "did": "adding"},
        yes(first, names[0]),
        yes(second, names[1]),
        {"edits": [audit], "did": "starting an audit"},
        yes(third, names[2]),
    ]
    lines = [{"fewtag": "answers", "version": 2}]
    lines += [{"number": number, **change} for number, change in enumerate(changes, 1)]
    old = "".join(json.dumps(line) + "\n" for line in lines)
    folder.answers.write_text(old)
    shutil.move(folder.photos / "004.png", "away.png")
    with opened(folder.review()) as tab:
        assert [card["name"] for card in tab.cards(1, "audit")] == ["002.png"]
    assert Path(f"{folder.answers}.version-2").read_text() == old

    shutil.move("away.png", folder.photos / "back.png")
    rate(folder.photos / "001.png", 5)
    with opened(folder.review()) as tab:
        red = tab.labels()["red"]
        assert (red["yes"], red["missing"], red["audit"]["confirmed"]) == (3, 0, 2)
        assert read_labels(folder.answers).asked[:, 0].tolist() == [False, False, True]
        assert [tab("undo")["message"] for _ in range(3)][-1] == "Undid the yes on 004.png."
        assert [card["name"] for card in tab.cards(1, "yes")] == ["001.png"]


def test_stored_answers_of_version_3_open_whole():
    table = read_labels(STORED / "answers-3.jsonl")
    assert table.labels == ["K1", "flaw"]
    assert {row.image.name: (row.asked, row.unlabelled) for row in table.rows} == {
        "000.png": (set(), True),
        "001.png": (set(), False),
        "002.png": ({"K1"}, False),
    }
    assert contents(table) == {"000.png": set(), "001.png": {"K1"}, "002.png": set()}
    assert (table.cuts, list(table.cut_shares)) == ({"K1": 0.25}, ["K1"])
    assert (table.unusual, table.false_rejects) == ("flaw", 0.1)


def test_a_review_of_version_1_goes_on_and_its_missing_pictures_may_come_back(folder):
    drawn = [[str(folder.photos / f"00{one}.png") for one in part] for part in ("451", "20", "")]
    audit = {"cut": 0.4, "sizes": [9, 30, 0], "drawn": drawn, "skipped": [drawn[1][0]]}
    labels = [
        {"name": "red", "cut": 0.4, "audit": audit},
        {"name": "K2", "cut": None, "audit": None},
    ]
    lines = [
        {"fewtag": "answers", "version": 1, "labels": labels, "imported": []},
        {"image": "photos/001.png", "labels": ["red"]},
        {"image": "photos/004.png", "labels": ["red"], "absent_labels": ["K2"]},
        {"image": "photos/005.png", "labels": ["red"], "other_labels": "unknown"},
        {"image": "photos/000.png", "labels": [], "unknown_labels": ["K2"]},
    ]
    folder.answers.write_text("".join(json.dumps(line) + "\n" for line in lines))
    shutil.move(folder.photos / "005.png", "away.png")
    with opened(folder.review()) as tab:
        red = tab.labels()["red"]
        assert [red[key] for key in ("yes", "no", "skipped", "missing")] == [2, 1, 1, 1]
        assert (red["audit"]["answers"], red["audit"]["precision"]["value"]) == (4, 1)
    shutil.move("away.png", folder.photos / "005.png")
    with opened(folder.review()):
        pass
    with opened(folder.review(images=folder.photos.rename("archive"))) as tab:
        red = tab.labels()["red"]
        assert (red["yes"], red["missing"], red["audit"]["answers"]) == (3, 0, 4)
    table = read_labels(folder.answers)
    rows = zip(table.rows, table.answers.tolist(), strict=True)
    assert {row.image.name: said for row, said in rows} == {
        "001.png": [Answer.YES, Answer.UNLISTED],
        "004.png": [Answer.YES, Answer.NO],
        "005.png": [Answer.YES, Answer.UNKNOWN],
        "000.png": [Answer.NO, Answer.UNKNOWN],
    }


def test_as_examples_the_answers_find_their_pictures_by_content(folder, tiny):
    with opened(folder.review()) as tab:
        tab.teach("red", ["001.png", "004.png"], ["002.png"])
    (folder.photos / "001.png").rename(folder.photos / "renamed.png")
    results = Tagger.fit(folder.answers, folder.photos.rename("archive"), encoder=tiny).tag(
        "archive"
    )
    assert {one.image.name for one in results if one.answered} == {
        "renamed.png",
        "004.png",
        "002.png",
    }


def test_a_crash_at_any_byte_loses_only_the_unconfirmed_line(tmp_path):
    path = tmp_path / "a.jsonl"
    start = log_of(path, "cat").size
    AnswerLog.read(path).append(Change(2, (LabelEdit(2, "猫"),)))
    whole = path.read_bytes()
    for end in range(start, len(whole)):
        path.write_bytes(whole[:end])
        log = AnswerLog.read(path)
        log.append(Change(len(log.changes) + 1, (LabelEdit(3, "dog"),)))
        kept = ["cat", "猫", "dog"] if end == len(whole) - 1 else ["cat", "dog"]
        assert read_labels(path).labels == kept
        assert path.read_bytes().startswith(whole[:end])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [*lines[:2], *lines[3:]], "Line 3 .* damaged"),
        (lambda lines: [*lines[:2], b"\0\0\0\n", *lines[3:]], "Line 3 .* damaged"),
        (lambda lines: [*lines[:3], b"\0\0\0\n"], "Line 4 .* damaged"),
        (lambda lines: [*lines, lines[-1]], "Line 5 .* damaged"),
        (lambda lines: [line.replace(b'"b"', b"7") for line in lines], "Line 3 .* damaged"),
        (lambda lines: [lines[0].replace(b"3", b"4"), *lines[1:]], "later release"),
    ],
)
def test_damage_is_named_and_not_passed_over(tmp_path, damage, message):
    path = log_of(tmp_path / "a.jsonl", "a", "b", "c").path
    path.write_bytes(b"".join(damage(path.read_bytes().splitlines(keepends=True))))
    with pytest.raises(FewtagError, match=message):
        read_labels(path)


def test_a_file_that_an_editor_saved_again_reads_the_same(tmp_path):
    path = log_of(tmp_path / "a.jsonl", "café", "b").path
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").strip())
    assert read_labels(path).labels == ["café", "b"]
    records = map(json.loads, filter(bytes.strip, path.read_bytes().splitlines()))
    turned = (json.dumps(dict(reversed(one.items())), separators=(",", ":")) for one in records)
    path.write_text("\n".join(turned))
    assert read_labels(path).labels == ["café", "b"]


def test_a_second_writer_that_no_lock_stopped_is_refused(tmp_path):
    first = log_of(tmp_path / "a.jsonl", "a")
    second = AnswerLog.read(first.path)
    first.append(Change(2, (LabelEdit(2, "b"),)))
    with pytest.raises(FewtagError, match="Something else has changed"):
        second.append(Change(2, (LabelEdit(2, "c"),)))
    assert read_labels(first.path).labels == ["a", "b"]


def test_an_answer_that_cannot_be_saved_is_not_taken(folder, monkeypatch):
    def full(_):
        raise OSError("No space left on device")

    with opened(folder.review()) as tab:
        label = tab.teach("red", ["001.png"])
        tab.view()
        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, "fsync", full)
            tab.say("yes", label, "002.png")
        tab.say("yes", label, "004.png")
        assert tab.labels()["red"]["yes"] == 2
    assert contents(read_labels(folder.answers)) == {"001.png": {"red"}, "004.png": {"red"}}


@pytest.mark.skipif(os.name != "posix" or os.uname().sysname != "Linux", reason="needs such names")
def test_a_file_name_that_is_not_utf_8_keeps_its_answer(folder):
    odd = (folder.photos / "001.png").rename(folder.photos / os.fsdecode(b"caf\xe9.png"))
    with opened(folder.review()) as tab:
        tab.teach("red", [odd.name])
    with opened(folder.review()) as tab:
        assert [card["name"] for card in tab.cards(1, "yes")] == [odd.name]
