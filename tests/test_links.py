"""`--to links`: on Windows, when interrupted, and as a folder that a person corrects."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from pictures import contents, put, snapshot

from fewtag._common.errors import FewtagError
from fewtag.formats.destination import Destination
from fewtag.formats.reading import Reading
from fewtag.formats.registry import read_labels
from fewtag.images.find import LINKS_MARKER
from fewtag.labels.results import Result
from fewtag.labels.table import Answer

AS_EXAMPLES = Reading(as_examples=True)


@pytest.fixture
def write(tmp_path):
    photos = put(tmp_path / "photos", {f"{name}.jpg": name for name in "abcd"})

    def write_links(force=False, **changes):
        tags = {"a": ["cat"], "b": ["cat", "dog"], "c": ["cat"], "d": ["dog"]} | changes
        results = [
            Result(photos / f"{name}.jpg", labels, answered=["dog"] if name == "d" else [])
            for name, labels in tags.items()
        ]
        destination = Destination.choose(tmp_path / "sorted", "links", force=force)
        destination.write(["cat", "dog"], results)
        return tmp_path / "sorted"

    return write_links


@pytest.fixture(params=["symbolic links", "hard links", "copies"])
def made_of(request, monkeypatch):
    """As on Linux, on Windows without the privilege, and there across two drives."""

    def no_privilege(*arguments, **options):
        raise OSError(errno.EINVAL, "A required privilege is not held by the client")

    def another_drive(*arguments, **options):
        raise OSError(errno.EXDEV, "The system cannot move the file to a different disk drive")

    if request.param != "symbolic links":
        monkeypatch.setattr(os, "symlink", no_privilege)
    if request.param == "copies":
        monkeypatch.setattr(os, "link", another_drive)
    return request.param


def test_links_are_made_and_replaced_whatever_the_system_allows(write, made_of, tmp_path, caplog):
    folder = write()
    link = folder / "dog/b.jpg"
    assert link.read_text() == "b"
    assert link.is_symlink() == (made_of == "symbolic links")
    assert link.samefile(tmp_path / "photos/b.jpg") == (made_of != "copies")
    assert (made_of in caplog.text) == (made_of != "symbolic links")
    write(b=[])
    assert snapshot(folder / "dog") == {"d.jpg": b"d"}
    assert len(snapshot(tmp_path / "photos")) == 4


@pytest.mark.parametrize("made_of", ["hard links", "copies"], indirect=True)
@pytest.mark.parametrize("change", ["original deleted", "copy edited"])
def test_the_last_copy_of_a_picture_is_never_replaced(write, made_of, tmp_path, change):
    folder = write()
    if change == "original deleted":
        (tmp_path / "photos/a.jpg").unlink()
    else:
        (folder / "cat/a.jpg").unlink()
        put(folder, {"cat/a.jpg": "z"})
    before = snapshot(folder)
    with pytest.raises(FewtagError, match="Give --out a new one"):
        write(force=True, a=[])
    assert snapshot(folder) == before


def test_only_a_persons_part_of_the_folder_is_learned(write, made_of, tmp_path):
    folder = write()
    (folder / "cat/a.jpg").rename(folder / "dog/a.jpg")
    (folder / "cat/b.jpg").unlink()
    (folder / "cat/c.jpg").rename(folder / "cat/renamed.jpg")
    table = read_labels(folder, AS_EXAMPLES)
    answers = {
        row.image.name: dict(zip(table.labels, answers.tolist(), strict=True))
        for row, answers in zip(table.rows, table.answers, strict=True)
    }
    assert answers == {
        "a.jpg": {"cat": Answer.NO, "dog": Answer.YES},
        "b.jpg": {"cat": Answer.NO, "dog": Answer.UNKNOWN},
        "d.jpg": {"cat": Answer.UNFILED, "dog": Answer.YES},
    }
    whole = {"a.jpg": {"dog"}, "b.jpg": {"dog"}, "c.jpg": {"cat"}, "d.jpg": {"dog"}}
    assert contents(read_labels(folder)) == whole
    assert contents(read_labels(folder, Reading(as_examples=True, guesses="keep"))) == whole


def test_a_folder_of_guesses_alone_teaches_nothing(write):
    folder = write(d=[])
    shutil.rmtree(folder / "dog")
    with pytest.raises(FewtagError, match="guesses=keep"):
        read_labels(folder, AS_EXAMPLES)


@pytest.mark.parametrize(("text", "cause"), [("[", "damaged"), ('{"version": 9}', "later release")])
def test_a_manifest_that_cannot_be_read_is_named(write, text, cause):
    with pytest.raises(FewtagError, match=f"{LINKS_MARKER}.*{cause}"):
        read_labels(put(write(), {LINKS_MARKER: text}))


@pytest.mark.parametrize("step", range(4))
def test_an_interrupt_leaves_one_whole_folder_in_sight(write, tmp_path, monkeypatch, step):
    folder = write()
    rename = os.rename
    steps = iter(range(100))

    def check():
        # A kill would leave things as they are now.
        assert any(tmp_path.glob("sorted*/cat/c.jpg"))
        if next(steps) == step:
            raise KeyboardInterrupt

    def interrupted(*arguments):
        check()
        rename(*arguments)
        check()

    monkeypatch.setattr(os, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(a=[])
    assert (folder / "cat/a.jpg").exists() == (step < 3)
    assert (folder / "cat/c.jpg").exists()
    assert {path.name for path in tmp_path.iterdir()} - {".state"} == {"photos", "sorted"}


def test_a_folder_that_is_open_elsewhere_is_kept_and_so_is_the_result(write, tmp_path, monkeypatch):
    before = snapshot(write())
    rename = os.rename

    def refusing(source, target):
        if Path(source).name == "sorted":
            raise PermissionError(errno.EACCES, "The process cannot access the file")
        rename(source, target)

    monkeypatch.setattr(os, "rename", refusing)
    with pytest.raises(FewtagError, match=r"open in another program.*sorted-2"):
        write(a=[])
    assert snapshot(tmp_path / "sorted") == before
    assert sorted(snapshot(tmp_path / "sorted-2/cat")) == ["b.jpg", "c.jpg"]
