"""Which tags in a sidecar are fewtag's: replacing them, undoing them, and runs that fail."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from pictures import contents, full_disk, put, snapshot, xmp_packet

from fewtag._common.errors import FewtagError
from fewtag.formats.sidecars.journal import JOURNAL
from fewtag.formats.sidecars.reader import read_table
from fewtag.formats.sidecars.undo import undo
from fewtag.formats.sidecars.writer import add_tags
from fewtag.labels.results import Result

LABELS = ["cat", "dog", "owl"]
STORED = Path(__file__).parent / "stored"
both_kinds = pytest.mark.parametrize("kind", ["txt", "xmp"])


@pytest.fixture
def album(tmp_path):
    return put(tmp_path / "album", {f"{name}.jpg": name for name in "abcd"})


def guess(album, kind, labels=LABELS, answered=(), **tags):
    scores = dict.fromkeys(labels, 0.5)
    results = (
        Result(album / f"{stem}.jpg", list(found), scores, answered=list(answered))
        for stem, found in tags.items()
    )
    return add_tags(kind, labels, results, dry_run=False)


def sidecar(album, kind, stem):
    return album / (f"{stem}.txt" if kind == "txt" else f"{stem}.jpg.xmp")


def theirs(album, kind, stem, tags):
    sidecar(album, kind, stem).write_text(", ".join(tags) if kind == "txt" else xmp_packet(tags))


def tags_in(album, kind, keep_guesses=True):
    found = contents(read_table(album, kind, keep_guesses))
    return {name.removesuffix(".jpg"): tags for name, tags in found.items()}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def add_by_hand(path, tag):
    if path.suffix == ".txt":
        path.write_bytes(f"{tag}, ".encode() + path.read_bytes())
    else:
        edit(path, "</rdf:Bag>", f"<rdf:li>{tag}</rdf:li></rdf:Bag>")


@both_kinds
def test_guesses_are_no_examples_and_a_new_run_replaces_them(album, kind):
    theirs(album, kind, "a", ["cat"])
    guess(album, kind, a=["cat", "dog"], b=["dog", "owl"], c=["owl"], d=["cat"])
    assert tags_in(album, kind, keep_guesses=False) == {"a": {"cat"}}
    add_by_hand(sidecar(album, kind, "b"), "mine")
    assert tags_in(album, kind, keep_guesses=False) == {"a": {"cat"}, "b": {"mine"}}
    changes = guess(album, kind, a=[], b=["dog", "cat"], c=[], d=["cat"])
    assert str(changes) == "Added 1 tags to 1 sidecars, and removed 3 tags from 3 sidecars."
    assert tags_in(album, kind) == {"a": {"cat"}, "b": {"mine", "dog", "cat"}, "d": {"cat"}}
    assert not sidecar(album, kind, "c").exists()


@both_kinds
def test_a_run_leaves_the_guesses_that_it_has_no_verdict_on(album, kind):
    guess(album, kind, a=["cat"], b=["cat"])
    guess(album, kind, ["beach"], a=["beach"])
    add_tags(kind, LABELS, [Result(album / "b.jpg", source="error", error="damaged")], False)
    assert tags_in(album, kind) == {"a": {"cat", "beach"}, "b": {"cat"}}


@both_kinds
def test_a_persons_answer_is_an_example_and_yields_only_to_another(album, kind):
    guess(album, kind, answered=["cat"], a=["cat", "dog"])
    assert tags_in(album, kind, keep_guesses=False) == {"a": {"cat"}}
    guess(album, kind, a=["owl"])
    assert tags_in(album, kind) == {"a": {"cat", "owl"}}
    guess(album, kind, answered=["cat", "owl"], a=["owl"])
    assert tags_in(album, kind) == tags_in(album, kind, keep_guesses=False) == {"a": {"owl"}}


@both_kinds
def test_a_guess_that_a_person_deleted_stays_out(album, kind):
    guess(album, kind, a=["cat", "dog"], b=["dog"])
    gone = ", dog" if kind == "txt" else "<rdf:li>dog</rdf:li>"
    edit(sidecar(album, kind, "a"), gone, "")
    sidecar(album, kind, "b").unlink()  # Starting over is no correction.
    for _ in range(2):
        assert guess(album, kind, a=["cat", "dog"], b=["dog"]).withheld == 1
        assert tags_in(album, kind) == {"a": {"cat"}, "b": {"dog"}}
    add_by_hand(sidecar(album, kind, "a"), "dog")
    assert tags_in(album, kind, keep_guesses=False) == {"a": {"dog"}}


@both_kinds
def test_the_same_result_touches_nothing_and_the_journal_stays_small(album, kind):
    for turn in range(20):
        guess(album, kind, a=[LABELS[turn % 3]], b=["dog"])
    assert len((album / JOURNAL).read_text().splitlines()) <= 8
    times = {one: one.stat().st_mtime_ns for one in album.iterdir()}
    guess(album, kind, a=[LABELS[19 % 3]], b=["dog"], c=[])
    assert {one: one.stat().st_mtime_ns for one in album.iterdir()} == times


WORDS = ["cat", "Cat", "dog", "Animals", "Animals|Dog", "Toys|Dog", "AC/DC", "a & <b>", "猫", "x y"]


def some(random, words, most=4):
    return random.choice(words, random.integers(0, most), replace=False).tolist()


def any_sidecar(random, kind):
    if kind == "xmp":
        lists = (
            some(random, [*WORDS, "a, b", "a;b", "darktable|format|jpg"]),
            some(random, [*WORDS, "Music|AC/DC"]),
            some(random, ["cat", "Animals/Dog", "a|b"]),
        )
        return xmp_packet(*lists).replace("\n", random.choice(["\n", "\r\n"]))
    gaps = [", ", ",", " ; ", "\n", "\r\n", "\n\n    ", ",\n  ", ",, "]
    return "".join(word + random.choice(gaps) for word in some(random, WORDS, 6))


@both_kinds
@pytest.mark.parametrize("seed", range(25))
def test_undo_after_any_runs_is_the_identity_on_all_but_what_people_added(album, kind, seed):
    random = np.random.default_rng(seed)
    for stem in "abc":
        sidecar(album, kind, stem).write_bytes(any_sidecar(random, kind).encode())
    put(album, {"e.jpg": "e"})
    theirs(album, kind, "e", ["owl"])
    before, people = snapshot(album), tags_in(album, kind)
    labels = [word for word in WORDS if word != "Cat"]
    for _ in range(3):
        guess(album, kind, labels, **{stem: some(random, labels) for stem in "abcd"})
        assert tags_in(album, kind, keep_guesses=False) == people
    undo(shutil.copytree(album, copy := album.parent / "copy"), dry_run=False)
    assert snapshot(copy) == before

    for stem in "abc":
        with sidecar(album, kind, stem).open("a") as file:
            file.write("\n\n")
    guess(album, kind, labels, **{stem: some(random, labels) for stem in "ab"})
    undo(album, dry_run=False)
    assert tags_in(album, kind) == people
    assert snapshot(album).keys() == before.keys()
    if kind == "txt":
        assert {name: data.strip() for name, data in snapshot(album).items()} == {
            name: data.strip() for name, data in before.items()
        }


@both_kinds
def test_a_kill_at_any_step_is_undone_and_costs_no_later_file(album, kind, monkeypatch):
    theirs(album, kind, "a", ["owl"])
    before, states = snapshot(album), []

    def watched(call):
        def step(*arguments, **options):
            states.append(snapshot(album))
            call(*arguments, **options)
            states.append(snapshot(album))

        return step

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, watched(getattr(os, name)))
        guess(album, kind, a=["cat"], b=["cat"], c=["dog"])
        first_run, written = len(states), sidecar(album, kind, "b").read_bytes()
        guess(album, kind, a=["dog"], b=["cat", "owl"], c=[])
        undo(album, dry_run=False)
    assert first_run >= 12
    written = re.sub(rb"<fewtag:Record.*</fewtag:Record>", b"", written)
    for number, state in enumerate(states):
        copy, expected = put(album.parent / str(number), state), dict(before)
        if number < first_run and not (later := sidecar(copy, kind, "b")).exists():
            later.write_bytes(written)  # By a person, who happens to say just what fewtag would.
            expected[later.name] = written
        elif number % 3 == 0:
            assert guess(copy, kind, a=["cat", "dog"]).withheld == 0
        undo(copy, dry_run=False)
        assert snapshot(copy) == expected


@both_kinds
@pytest.mark.parametrize("room", [0, 30, 200, 500, 900])
def test_a_full_disk_is_an_error_and_what_was_written_is_undone(album, kind, room):
    theirs(album, kind, "b", ["owl"])
    before = snapshot(album)
    with pytest.raises(OSError, match=r"too large: .*\.(txt|xmp)'"), full_disk(room):
        guess(album, kind, **{stem: ["cat"] for stem in "abcd"})
    theirs(album, kind, "d", ["cat"])
    later = sidecar(album, kind, "d")
    undo(album, dry_run=False)
    assert snapshot(album) == before | {later.name: later.read_bytes()}


@both_kinds
def test_runs_at_once_lose_no_tag_and_are_all_undone(tmp_path, kind):
    stems = [f"p{number}" for number in range(12)]
    album = put(tmp_path / "album", {f"{stem}.jpg": stem for stem in stems})
    theirs(album, kind, "p0", ["mine"])
    before = snapshot(album)

    def run(label):
        return guess(album, kind, [label], **{stem: [label] for stem in stems}).tags

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, LABELS)) == [12] * 3
    assert all(tags >= set(LABELS) for tags in tags_in(album, kind).values())
    undo(album, dry_run=False)
    assert snapshot(album) == before


def test_undo_follows_a_linked_folder_as_tagging_does(album, tmp_path):
    (root := tmp_path / "library").mkdir()
    (root / "trip").symlink_to(album)
    guess(root / "trip", "txt", a=["cat"])
    assert undo(root, dry_run=False).removed == 1


@pytest.mark.parametrize("text", ["mine, cat\n", "mine\n  a note, cat\n"])
def test_a_stored_journal_of_version_1_is_undone(album, text):
    shutil.copy(STORED / "journal-1.jsonl", put(album, {"a.txt": text}) / JOURNAL)
    assert tags_in(album, "txt", keep_guesses=False) == {"a": {"mine", "cat"}}
    undo(album, dry_run=False)
    assert (album / "a.txt").read_text() == text.replace(", cat", "")


def test_a_torn_journal_of_version_1_is_carried_on(album):
    line = (STORED / "journal-1.jsonl").read_text()
    lines = line[:30] + line + line.replace("cat", "dog") + line[:50]
    put(album, {"a.txt": "mine, cat, dog\n", JOURNAL: lines})
    guess(album, "txt", ["cat", "owl"], a=["owl"])
    assert (album / "a.txt").read_text() == "mine, cat, dog, owl\n"
    undo(album, dry_run=False)
    assert (album / "a.txt").read_text() == "mine\n"


def test_a_journal_cannot_reach_other_files_and_a_later_version_is_refused(album):
    line = (STORED / "journal-1.jsonl").read_text()
    put(album.parent, {"a.txt": "cat", "album/a.md": "cat"})
    put(album, {JOURNAL: line.replace("a.txt", "../a.txt") + line.replace("a.txt", "a.md")})
    undo(album, dry_run=False)
    assert (album.parent / "a.txt").read_text() == (album / "a.md").read_text() == "cat"
    put(album, {JOURNAL: line.replace(": 1", ": 99")})
    with pytest.raises(FewtagError, match="later release"):
        undo(album, dry_run=False)


def test_a_stored_journal_of_version_2_is_read_and_undone(album):
    expected = snapshot(album) | snapshot(STORED / "journal-2/before")
    put(album, snapshot(STORED / "journal-2/after"))
    assert tags_in(album, "txt", keep_guesses=False) == {"a": {"mine", "cat"}}
    assert tags_in(album, "xmp", keep_guesses=False) == {"a": {"Animals|Jaguar", "cat"}}
    undo(album, dry_run=False)
    assert snapshot(album) == expected


@both_kinds
def test_no_file_is_removed_or_replaced_while_open_which_windows_refuses(album, kind, monkeypatch):
    files = []
    open_path = Path.open

    def watched_open(path, *arguments, **options):
        files.append(open_path(path, *arguments, **options))
        return files[-1]

    def as_on_windows(call):
        def step(*paths):
            open_names = {str(file.name) for file in files if not file.closed}
            assert open_names.isdisjoint(map(str, paths))
            call(*paths)

        return step

    monkeypatch.setattr(Path, "open", watched_open)
    for name in ("unlink", "replace"):
        monkeypatch.setattr(os, name, as_on_windows(getattr(os, name)))
    before = snapshot(album)
    with pytest.raises(OSError, match="too large"), full_disk(30):
        guess(album, kind, a=["cat"])
    assert snapshot(album) == before
    for label in LABELS * 2:
        guess(album, kind, a=[label])
    undo(album, dry_run=False)
    assert snapshot(album) == before
