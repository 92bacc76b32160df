"""Whose tag is it, after renames, moves, other tools and a person's corrections."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from pictures import put, snapshot, write_dng, write_table, xmp_packet
from PIL import Image

from fewtag._common.errors import FewtagError
from fewtag._common.files import state_folder
from fewtag.formats.sidecars.journal import JOURNAL
from fewtag.formats.sidecars.reader import read_table
from fewtag.formats.sidecars.undo import undo
from fewtag.formats.sidecars.writer import add_tags
from fewtag.labels.results import Result
from fewtag.labels.table import Answer

LABELS = ["cat", "dog", "owl"]
STORED = Path(__file__).parent / "stored"
both_kinds = pytest.mark.parametrize("kind", ["txt", "xmp"])


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for number in (1, 2):
        Image.new("RGB", (8, 8), (100 * number, 0, 0)).save(tmp_path / f"photos/{number}.jpg")
    return tmp_path / "photos"


def sidecar_of(image, kind):
    return image.with_suffix(".txt" if kind == "txt" else ".jpg.xmp")


def guess(kind, tags_by_image, labels=LABELS):
    scores = dict.fromkeys(labels, 0.5)
    results = [Result(image, tags, scores) for image, tags in tags_by_image.items()]
    return add_tags(kind, labels, results, dry_run=False)


def visible(path):
    """The tags that another tool would show, read without fewtag's code."""
    text = path.read_text() if path.exists() else ""
    if path.suffix == ".txt":
        return set(re.findall(r"\w+", text))
    flat = re.search(r"<dc:subject.*?</dc:subject>", text, re.DOTALL)
    return set(re.findall(r"<rdf:li>(\w+)</rdf:li>", flat[0] if flat else ""))


def write_anew(path, tags):
    path.write_text(", ".join(tags) + "\n" if path.suffix == ".txt" else xmp_packet(tags))


def add_by_hand(path, tag):
    text = path.read_text() if path.exists() else ""
    if path.suffix == ".xmp" and "<dc:subject" in text:
        text = text.replace("<rdf:Bag/>", "<rdf:Bag></rdf:Bag>")
        path.write_text(
            re.sub(
                r"(<dc:subject.*?<rdf:Bag>)",
                rf"\1<rdf:li>{tag}</rdf:li>",
                text,
                count=1,
                flags=re.S,
            )
        )
    else:
        write_anew(path, [*sorted(visible(path)), tag])


def delete_by_hand(path, tag):
    if path.suffix == ".xmp":
        path.write_text(path.read_text().replace(f"<rdf:li>{tag}</rdf:li>", ""))
    else:
        write_anew(path, sorted(visible(path) - {tag}))


def move(image, new_image, kind):
    new_image.parent.mkdir(exist_ok=True)
    if sidecar_of(image, kind).exists():
        sidecar_of(image, kind).rename(sidecar_of(new_image, kind))
    return image.rename(new_image)


def said(folder, kind, answer=Answer.YES):
    """The labels with this answer, for each picture that has any."""
    try:
        table = read_table(folder, kind)
    except FewtagError as error:
        if "No picture" not in str(error):
            raise
        return {}
    labels = np.array(table.labels)
    return {
        row.image.name: set(labels[answers == answer].tolist())
        for row, answers in zip(table.rows, table.answers, strict=True)
        if (answers == answer).any()
    }


def another_machine():
    shutil.rmtree(state_folder(), ignore_errors=True)


@both_kinds
@pytest.mark.parametrize("then", ["undo", "run"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_persons_sidecar_that_takes_the_name_of_a_guess_is_kept(photos, kind, then, elsewhere):
    guess(kind, {photos / "1.jpg": ["cat"]})
    write_anew(sidecar_of(photos / "2.jpg", kind), ["cat"])
    theirs = sidecar_of(photos / "2.jpg", kind).read_bytes()
    guessed = move(photos / "1.jpg", photos / "0.jpg", kind)
    keyworded = move(photos / "2.jpg", photos / "1.jpg", kind)
    if elsewhere:
        another_machine()
    assert said(photos, kind) == {"1.jpg": {"cat"}}
    if then == "undo":
        undo(photos, dry_run=False)
    else:
        guess(kind, {keyworded: [], guessed: []})
    assert sidecar_of(keyworded, kind).read_bytes() == theirs
    assert not sidecar_of(guessed, kind).exists()


@both_kinds
@pytest.mark.parametrize("command", ["mv photos/* moved/", "cp -p photos/* moved/"])
def test_guesses_stay_guesses_when_the_journal_is_left_behind(photos, kind, command):
    write_anew(sidecar_of(photos / "1.jpg", kind), ["mine"])
    before = snapshot(photos)
    guess(kind, {photos / "1.jpg": ["cat"], photos / "2.jpg": ["dog"]})
    subprocess.run(
        f"mkdir moved; {command}; rm -r photos", shell=True, cwd=photos.parent, check=True
    )
    moved = photos.with_name("moved")
    assert said(moved, kind) == {"1.jpg": {"mine"}}
    assert undo(moved, dry_run=False).removed == 2
    assert snapshot(moved) == before


@both_kinds
def test_a_damaged_state_folder_stops_nothing(photos, kind):
    put(state_folder(), {"sidecars.sqlite": "not a database" * 100})
    before = snapshot(photos)
    assert guess(kind, {photos / "1.jpg": ["cat"]}).tags == 1
    move(photos / "1.jpg", photos / "0.jpg", kind)
    undo(photos, dry_run=False)
    assert sorted(snapshot(photos).values()) == sorted(before.values())


def test_xmp_carries_its_record_through_exiftool_to_another_machine(photos, program):
    guess("xmp", {photos / "1.jpg": ["cat", "dog"]})
    image = move(photos / "1.jpg", photos.with_name("moved") / "new.jpg", "xmp")
    path = sidecar_of(image, "xmp")
    edits = ["-Rating=5", "-Subject-=dog", "-Subject+=mine", "-XMP:Title=x"]
    exiftool = [program("exiftool"), "-q", "-overwrite_original"]
    subprocess.run([*exiftool, *edits, path], check=True)
    subprocess.run([*exiftool, "-Rating=2", image], check=True)
    another_machine()
    assert said(image.parent, "xmp") == {"new.jpg": {"mine"}}
    assert said(image.parent, "xmp", Answer.NO) == {"new.jpg": {"dog"}}
    undo(image.parent, dry_run=False)
    assert visible(path) == {"mine"}
    assert "fewtag" not in path.read_text()
    assert "Rating>5<" in path.read_text()


def test_a_record_that_a_tool_rewrote_as_an_attribute_still_counts(photos):
    guess("xmp", {photos / "1.jpg": ["cat"]})
    path = photos / "1.jpg.xmp"
    record = re.search(r">(\w+)</fewtag:Record>", path.read_text())[1]
    attribute = f'xmlns:f="urn:fewtag:sidecar/" f:Record="{record}" xmp:Rating'
    path.write_text(xmp_packet(["cat", "mine"]).replace("xmp:Rating", attribute))
    undo(photos, dry_run=False)
    assert visible(path) == {"mine"}
    assert record not in path.read_text()


@pytest.mark.parametrize("text", ["zz", "7b7d", "5b5d", json.dumps({"version": 3}).encode().hex()])
def test_a_damaged_record_leaves_the_tags_to_the_person(photos, text):
    guess("xmp", {photos / "1.jpg": ["cat"]})
    path = sidecar_of(move(photos / "1.jpg", photos.with_name("new") / "1.jpg", "xmp"), "xmp")
    path.write_text(re.sub(r">\w+</fewtag:", f">{text}</fewtag:", path.read_text()))
    assert undo(path.parent, dry_run=False).removed == 0
    assert visible(path) == {"cat"}


@both_kinds
def test_a_sidecar_copied_onto_another_picture_is_the_persons(photos, kind):
    guess(kind, {photos / "1.jpg": ["cat"]})
    shutil.copy2(sidecar_of(photos / "1.jpg", kind), sidecar_of(photos / "2.jpg", kind))
    assert said(photos, kind) == {"2.jpg": {"cat"}}
    undo(photos, dry_run=False)
    assert visible(sidecar_of(photos / "2.jpg", kind)) == {"cat"}


@both_kinds
def test_a_new_picture_under_an_old_name_inherits_nothing(photos, kind):
    guess(kind, {photos / "1.jpg": ["cat", "dog"]})
    move(photos / "1.jpg", photos.with_name("archive") / "1.jpg", kind)
    write_anew(sidecar_of(move(photos / "2.jpg", photos / "1.jpg", kind), kind), ["cat"])
    assert said(photos, kind) == {"1.jpg": {"cat"}}
    assert said(photos, kind, Answer.NO) == {}
    guess(kind, {photos / "1.jpg": ["dog"]})
    assert visible(sidecar_of(photos / "1.jpg", kind)) == {"cat", "dog"}


@both_kinds
def test_a_picture_that_was_rated_and_renamed_or_else_resized_keeps_its_guesses(
    photos, kind, program
):
    guess(kind, {photos / "1.jpg": ["cat"], photos / "2.jpg": ["cat"]})
    subprocess.run([program("exiftool"), "-q", "-Rating=2", photos / "1.jpg"], check=True)
    move(photos / "1.jpg", photos / "0.jpg", kind)
    Image.new("RGB", (4, 4)).save(photos / "2.jpg")
    assert said(photos, kind) == {}
    assert undo(photos, dry_run=False).removed == 2


@both_kinds
def test_an_unproven_guess_is_neither_removed_nor_learned(photos, kind):
    guess(kind, {photos / "1.jpg": ["cat", "dog"]})
    image = move(photos / "1.jpg", photos / "0.jpg", kind)
    write_anew(sidecar_of(image, kind), ["cat", "mine"])
    for _ in range(2):
        assert said(photos, kind) == {"0.jpg": {"mine"}}
        assert said(photos, kind, Answer.NO) == {"0.jpg": {"dog"}}
        guess(kind, {image: ["dog", "owl"]})
        assert visible(sidecar_of(image, kind)) == {"cat", "mine", "owl"}
    assert "1 guesses stay in" in str(undo(photos, dry_run=False))
    assert visible(sidecar_of(image, kind)) == {"cat", "mine"}


@pytest.fixture
def raws(tmp_path):
    write_dng(tmp_path / "raws/P1.DNG", Image.new("RGB", (8, 8)))
    return tmp_path / "raws"


@pytest.mark.parametrize("nested", [["darktable|format|dng"], ["darktable|format|dng", "cat"]])
@pytest.mark.parametrize("twin", [False, True])
@pytest.mark.parametrize("run_between", [False, True])
def test_guesses_that_darktable_imported_stay_guesses(raws, nested, twin, run_between):
    if twin:
        Image.new("RGB", (8, 8)).save(raws / "P1.JPG")
    images = sorted(raws.iterdir(), reverse=True)
    guess("xmp", {image: ["cat", "dog"] for image in images})
    imported = raws / "P1.DNG.xmp"
    imported.write_text(xmp_packet(["cat", "mine", "darktable", "format", "dng"], nested))
    if run_between:
        guess("xmp", dict.fromkeys(images, LABELS))
        assert visible(raws / "P1.xmp") == {"cat", "owl"}
    assert said(raws, "xmp")["P1.DNG"] == {"mine"}
    assert said(raws, "xmp", Answer.NO)["P1.DNG"] == {"dog"}
    undo(raws, dry_run=False)
    assert visible(imported) == {"mine", "darktable", "format", "dng"}
    assert not (raws / "P1.xmp").exists()


def test_a_second_sidecar_from_a_tool_that_imports_nothing_keeps_its_tags(raws):
    guess("xmp", {raws / "P1.DNG": ["cat", "dog"]})
    write_anew(raws / "P1.DNG.xmp", ["cat"])
    assert said(raws, "xmp") == said(raws, "xmp", Answer.NO) == {}
    undo(raws, dry_run=False)
    assert visible(raws / "P1.DNG.xmp") == {"cat"}


@pytest.mark.parametrize("thrown_away", ["P1.DNG", "P1.JPG"])
def test_guesses_stay_guesses_when_half_of_a_shot_is_thrown_away(raws, thrown_away):
    Image.new("RGB", (8, 8)).save(raws / "P1.JPG")
    guess("xmp", {raws / "P1.JPG": ["cat"]})
    add_by_hand(raws / "P1.xmp", "mine")
    (raws / thrown_away).unlink()
    undo(raws, dry_run=False)
    assert visible(raws / "P1.xmp") == {"mine"}


def old_line(version, kind, path, tags):
    line = {"version": version, "kind": kind, "sidecar": path.name, "image": "1.jpg"}
    line |= {"tags": tags, "created": True}
    if version == 2:
        digest = hashlib.sha256(path.read_bytes()).hexdigest()
        line |= {"guessed": tags, "traces": {}, "sha256": digest}
    return json.dumps(line) + "\n"


@both_kinds
@pytest.mark.parametrize("version", [1, 2])
def test_labels_that_the_first_journal_lists_are_a_persons_answers(photos, kind, version):
    path = sidecar_of(photos / "1.jpg", kind)
    write_anew(path, ["cat"])
    line = json.loads(old_line(1, kind, path, ["cat"]))
    if version == 2:  # As release 0.3.0 copied it, when it wrote the journal anew.
        line |= {"version": 2, "guessed": ["cat"], "answers": [], "traces": None, "sha256": ""}
    put(photos, {JOURNAL: line})
    for tags in ([], ["dog"], []):
        guess(kind, {photos / "2.jpg": ["owl"], photos / "1.jpg": tags})
        assert said(photos, kind) == {"1.jpg": {"cat"}}
        assert visible(path) == {"cat", *tags}
    assert {json.loads(text)["version"] for text in (photos / JOURNAL).open()} == {3}


@both_kinds
@pytest.mark.parametrize("version", [1, 2])
def test_an_old_journal_does_not_claim_a_renamed_persons_sidecar(photos, kind, version):
    path = sidecar_of(photos / "1.jpg", kind)
    path.write_text("cat\n" if kind == "txt" else xmp_packet(["cat"]).replace("'3'", "'0'"))
    write_anew(sidecar_of(photos / "2.jpg", kind), ["cat"])
    put(photos, {JOURNAL: old_line(version, kind, path, ["cat"])})
    move(photos / "1.jpg", photos / "0.jpg", kind)
    image = move(photos / "2.jpg", photos / "1.jpg", kind)
    while image.stat().st_ctime_ns <= (photos / JOURNAL).stat().st_ctime_ns:
        os.utime(image)  # The clock of a disk may tick more slowly than this test runs.
    guess(kind, {image: []})
    undo(photos, dry_run=False)
    assert visible(path) == {"cat"}


@both_kinds
def test_a_journal_of_version_2_follows_renames_once_a_run_has_migrated_it(tmp_path, kind):
    album = put(tmp_path / "album", {"a.jpg": "a", "b.jpg": "b"})
    put(album, snapshot(STORED / "journal-2/after"))
    guess(kind, {album / "a.jpg": [], album / "b.jpg": []}, labels=["owl"])
    move(album / "a.jpg", album / "x.jpg", kind)
    move(album / "b.jpg", album / "a.jpg", kind)
    assert said(album, kind).keys() == {"x.jpg"}
    undo(album, dry_run=False)
    before = sidecar_of(STORED / "journal-2/before/a.jpg", kind)
    assert sidecar_of(album / "x.jpg", kind).read_bytes() == before.read_bytes()
    assert not sidecar_of(album / "a.jpg", kind).exists()


@both_kinds
def test_a_stored_journal_of_version_3_is_read_and_undone(tmp_path, kind):
    album = put(tmp_path / "album", {"a.jpg": "a", "b.jpg": "b"})
    put(album, snapshot(STORED / "journal-3"))
    assert said(album, kind) == {"a.jpg": {"mine", "cat"}}
    assert said(album, kind, Answer.NO) == {"b.jpg": {"dog"}}
    undo(album, dry_run=False)
    assert visible(sidecar_of(album / "a.jpg", kind)) == {"mine"}
    assert visible(sidecar_of(album / "b.jpg", kind)) == set()


@both_kinds
def test_only_a_firm_no_removes_a_persons_yes(run, photos, kind):
    def convert(rows, header=("image", "labels")):
        run("convert", write_table(photos.parent / "t.csv", rows, header), "--to", kind)
        return visible(sidecar_of(photos / "1.jpg", kind))

    assert convert([("photos/1.jpg", "cat")]) == {"cat"}
    assert convert([("photos/1.jpg", "sofa"), ("photos/2.jpg", "cat")]) == {"cat", "sofa"}
    scored = ("image", "labels", "source", "score:cat", "score:sofa")
    assert convert([("photos/1.jpg", "sofa", "given", 0.1, 1)], scored) == {"cat", "sofa"}
    assert convert([("photos/1.jpg", 0, 1)], ("image", "cat", "sofa")) == {"sofa"}


@both_kinds
def test_a_deleted_guess_is_a_firm_no_that_moves_with_the_picture(photos, kind):
    guess(kind, {photos / "1.jpg": ["cat"], photos / "2.jpg": ["cat", "dog"]})
    for name in ("1.jpg", "2.jpg"):
        delete_by_hand(sidecar_of(photos / name, kind), "cat")
    guess(kind, {photos / "1.jpg": ["cat"], photos / "2.jpg": ["cat", "dog"]})
    moved = photos.with_name("moved")
    for name in ("1.jpg", "2.jpg"):
        move(photos / name, moved / name, kind)
    assert said(moved, kind, Answer.NO) == {"1.jpg": {"cat"}, "2.jpg": {"cat"}}
    assert guess(kind, {moved / "1.jpg": ["cat"], moved / "2.jpg": ["dog"]}).withheld == 1
    add_by_hand(sidecar_of(moved / "2.jpg", kind), "cat")
    assert said(moved, kind) == {"2.jpg": {"cat"}}


def test_a_guess_that_was_filed_under_another_parent_is_no_firm_no(photos):
    guess("xmp", {photos / "1.jpg": ["Animals|Dog"]}, labels=["Animals|Dog"])
    path = photos / "1.jpg.xmp"
    path.write_text(path.read_text().replace("Animals", "Pets"))
    assert said(photos, "xmp") == {"1.jpg": {"Pets|Dog"}}
    assert said(photos, "xmp", Answer.NO) == {}


@both_kinds
def test_a_deleted_guess_stays_out_of_every_output(run, tiny, shop, tmp_path, kind):
    photos = shutil.copytree(shop.photos, tmp_path / "photos")
    for image, tags in sorted(shop.truth.items())[:8]:
        write_anew(photos / f"{image.stem}.{kind}", sorted(tags))
    command = ("tag", photos, "--examples", photos, "--encoder", tiny)
    run(*command, "--to", kind)
    path = max(path for path in photos.glob(f"*.{kind}") if "red" in visible(path))
    name = f"{path.name[:3]}.png"
    assert name > "007.png"
    delete_by_hand(path, "red")

    run(*command, "--to", "links", "--out", tmp_path / "links")
    assert name not in snapshot(tmp_path / "links/red")
    results = map(json.loads, run(*command, "--out", "-").out.splitlines())
    result = next(result for result in results if result["image"].endswith(name))
    assert "red" not in result["labels"]
    assert result["answered"] == ["red"]
    run(*command, "--to", kind)
    assert "red" not in visible(path)


@dataclass
class Photo:
    """What is true of one picture's sidecar.

    Nobody can tell a guess from a tag that was deleted and typed again between two runs. So the
    person does not type those in `seen_by_fewtag`, which fewtag last left there as its own.
    """

    theirs: set = field(default_factory=set)
    seen_by_fewtag: set = field(default_factory=set)


class Library:
    """Two folders in which a person and fewtag take random turns."""

    def __init__(self, root, kind, seed):
        self.kind = kind
        self.random = np.random.default_rng(seed)
        self.folders = [root / "x", root / "y"]
        self.contents = count()
        self.photos = {}
        for _ in range(3):
            self.new_picture()

    def pick(self, items):
        items = sorted(items)
        return items[self.random.integers(len(items))]

    def free_name(self):
        names = {folder / f"{number}.jpg" for folder in self.folders for number in range(3)}
        return self.pick(names - self.photos.keys())

    def new_picture(self):
        if len(self.photos) < 5:
            image = self.free_name()
            put(image.parent, {image.name: f"picture {next(self.contents)}"})
            self.photos[image] = Photo()

    def after_fewtag(self, images):
        for image in images:
            photo = self.photos[image]
            photo.seen_by_fewtag = visible(sidecar_of(image, self.kind)) - photo.theirs

    def run(self):
        folder = self.pick(self.folders)
        images = [image for image in sorted(self.photos) if image.parent == folder]
        tags = {image: [x for x in LABELS if self.random.random() < 0.4] for image in images}
        assert guess(self.kind, tags).skipped == 0
        self.after_fewtag(images)

    def undo(self):
        folder = self.pick(self.photos).parent
        assert undo(folder, dry_run=False).skipped == 0
        self.after_fewtag([image for image in self.photos if image.parent == folder])

    def move(self):
        image = self.pick(self.photos)
        self.photos[move(image, self.free_name(), self.kind)] = self.photos[image]
        del self.photos[image]

    def copy(self):
        if len(self.photos) < 5:
            image = self.pick(self.photos)
            twin = self.free_name()
            twin.parent.mkdir(exist_ok=True)
            copy = [shutil.copy, shutil.copy2][self.random.integers(2)]
            copy(image, twin)
            self.photos[twin] = Photo()
            if sidecar_of(image, self.kind).exists() and self.random.random() < 0.5:
                copy(sidecar_of(image, self.kind), sidecar_of(twin, self.kind))
                photo = self.photos[image]
                self.photos[twin] = Photo(set(photo.theirs), set(photo.seen_by_fewtag))

    def throw_away(self):
        image = self.pick(self.photos)
        image.unlink()
        sidecar_of(image, self.kind).unlink(missing_ok=True)
        del self.photos[image]
        self.new_picture()

    def add_tag(self):
        image = self.pick(self.photos)
        path = sidecar_of(image, self.kind)
        tag = self.pick(LABELS)
        if tag not in visible(path) | self.photos[image].seen_by_fewtag:
            add_by_hand(path, tag)
            self.photos[image].theirs.add(tag)

    def delete_tag(self):
        image = self.pick(self.photos)
        path = sidecar_of(image, self.kind)
        if visible(path):
            tag = self.pick(visible(path))
            delete_by_hand(path, tag)
            self.photos[image].theirs.discard(tag)

    def rewrite_sidecar(self):
        path = sidecar_of(self.pick(self.photos), self.kind)
        write_anew(path, sorted(visible(path)))

    def delete_sidecar(self):
        image = self.pick(self.photos)
        sidecar_of(image, self.kind).unlink(missing_ok=True)
        self.photos[image].theirs.clear()

    def lose_notes(self):
        if self.random.random() < 0.5:
            another_machine()
        else:
            (self.pick(self.folders) / JOURNAL).unlink(missing_ok=True)

    def take_turn(self, actions):
        action = self.pick(actions)
        getattr(self, action)()
        return action


@both_kinds
@pytest.mark.parametrize("seed", range(20))
def test_no_sequence_of_runs_renames_moves_and_edits_costs_a_persons_tag(tmp_path, kind, seed):
    library = Library(tmp_path, kind, seed)
    actions = ["run", "move", "add_tag"] * 4 + ["delete_tag"] * 2
    actions += ["undo", "copy", "throw_away", "rewrite_sidecar", "delete_sidecar", "lose_notes"]
    history = []
    for _ in range(80):
        history.append(library.take_turn(actions))
        for image, photo in library.photos.items():
            assert photo.theirs <= visible(sidecar_of(image, kind)), (image, history)


@both_kinds
@pytest.mark.parametrize("seed", range(5))
def test_after_any_runs_and_moves_exactly_the_persons_tags_are_examples(tmp_path, kind, seed):
    library = Library(tmp_path, kind, seed)
    for _ in range(4):
        library.add_tag()
    # An XMP file is known again whatever is edited in it, and a text file while it is not.
    actions = ["run", "move"] + (["add_tag", "delete_tag"] if kind == "xmp" else [])
    for _ in range(40):
        library.take_turn(actions)
    for folder in filter(Path.exists, library.folders):
        photos = {image: photo for image, photo in library.photos.items() if image.parent == folder}
        assert said(folder, kind) == {x.name: photos[x].theirs for x in photos if photos[x].theirs}
        undo(folder, dry_run=False)
        for image, photo in photos.items():
            assert visible(sidecar_of(image, kind)) == photo.theirs
