"""No command destroys bytes that fewtag did not write, and a failed write costs nothing."""

import errno
import os
import shutil
from pathlib import Path

import pytest
from pictures import full_disk, put, snapshot, write_table

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output

NAMES = ["o.csv", "o.jsonl", "o.json", "o.xml"]


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    put(root := tmp_path / "work", {"a.jpg": "a", "b.jpg": "b"})
    write_table(root / "t.csv", [("a.jpg", "cat"), ("b.jpg", "dog")])
    monkeypatch.chdir(root)
    return root


@pytest.mark.parametrize("name", NAMES)
def test_only_its_own_unchanged_result_is_replaced(run, work, name):
    run("convert", "t.csv", "--out", name)
    run("convert", "t.csv", "--out", name)
    own = (work / name).read_bytes()
    (work / name).write_bytes(edited := own.replace(b"cat", b"cow"))
    assert "was changed after" in run("convert", "t.csv", "--out", name, code=1).err
    assert (work / name).read_bytes() == edited
    run("convert", "t.csv", "--out", name, "--force")
    assert (work / name).read_bytes() == own
    assert not [one for one in work.iterdir() if one.name.startswith(".")]


@pytest.mark.parametrize("name", [*NAMES, "o.config.xml"])
def test_a_strangers_file_is_kept(run, work, name):
    before = snapshot(put(work, {name: "image,labels\nz.jpg,mine\n"}))
    said = run("convert", "t.csv", "--out", name.replace("config.xml", "json"), code=1).err
    assert name in said
    assert "--force" in said
    assert snapshot(work) == before


def test_not_even_force_replaces_an_input_or_what_is_no_file(run, work):
    (work / "same.csv").hardlink_to(work / "t.csv")
    (work / "folder.csv").mkdir()
    os.mkfifo(work / "pipe.csv")
    (work / "loop.csv").symlink_to("loop.csv")
    causes = {"same": "an input", "folder": "a folder", "pipe": "regular", "loop": "symbolic"}
    for name, cause in causes.items():
        assert cause in run("convert", "t.csv", "--out", f"{name}.csv", "--force", code=1).err


def test_either_receipt_is_enough_and_without_both_the_file_is_kept(work):
    Output(first := work / "first.csv").write_bytes(b"one")
    shutil.copyfile(first, work / "copy")
    (work / "copy").replace(first)  # As an editor or git would, which drops the attribute.
    Output(first).write_bytes(b"two")
    shutil.rmtree(work.parent / "state")
    shutil.copyfile(first, work / "copy")
    with pytest.raises(FewtagError, match="no record"):
        Output(work / "copy")
    if not getattr(os, "listxattr", lambda _: [])(first):
        pytest.skip("this disk has no extended attributes")
    Output(first.rename(work / "moved.csv")).write_bytes(b"three")


def test_an_empty_file_is_replaced_and_a_read_only_one_is_not(work):
    (path := work / "o.csv").touch(0o640)
    Output(path).write_bytes(b"one")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"one", 0o640)
    path.chmod(0o444)
    with pytest.raises(FewtagError, match="read-only"):
        Output(path)


def test_an_edit_during_the_run_is_kept_and_so_is_the_result(work):
    with pytest.raises(FewtagError, match=r"o-2\.csv"), Output(work / "o.csv").writing() as scratch:
        scratch.write_text("result")
        (work / "o.csv").write_text("mine")
    assert [(work / name).read_text() for name in ("o.csv", "o-2.csv")] == ["mine", "result"]


def test_a_folder_of_links_is_replaced_only_as_it_was_written(run, work):
    command = ("convert", "t.csv", "--to", "links", "--out", "sorted")
    run(*command)
    put(work, {"sorted/.DS_Store": "x"})
    run(*command)
    (work / "sorted/cat/a.jpg").rename(work / "sorted/dog/a.jpg")
    assert "--force" in run(*command, code=1).err
    assert "an input" in run("convert", "sorted", *command[2:], "--force", code=1).err
    assert (work / "sorted/dog/a.jpg").exists()
    run(*command, "--force")
    assert [one.name for one in (work / "sorted/dog").iterdir()] == ["b.jpg"]
    before = snapshot(put(work, {"sorted/cat/notes.txt": "mine"}))
    run(*command, "--force", code=1)
    assert snapshot(work) == before


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("room", [0, 20])
@pytest.mark.parametrize("table", ["t.csv", "scored.csv"])
def test_a_full_disk_is_an_error_and_the_old_file_is_intact(run, work, name, room, table):
    put(work, {"scored.csv": "image,labels,source,error,score:cat\na.jpg,cat,predicted,,0.9\n"})
    run("convert", table, "--out", name)
    before = snapshot(work)
    with full_disk(room):
        said = run("convert", table, "--out", name, code=1).err
    assert f"too large: {name}" in said
    assert snapshot(work) == before
    run("convert", table, "--out", name)


EVERY_KIND = [f"--out {name}" for name in NAMES] + ["--to links --out o", "--to xmp", "--to txt"]


@pytest.mark.parametrize("writing", EVERY_KIND)
def test_a_run_that_could_read_no_picture_fails_and_keeps_the_old_result(
    run, shop, tiny, work, writing
):
    (work / "photos").mkdir()
    photos = [shutil.copy(shop.photos / name, work / "photos") for name in ("001.png", "002.png")]
    command = ("tag", "photos", "--examples", shop.examples, "--encoder", tiny, *writing.split())
    run(*command)
    put(work, dict.fromkeys(photos, "<html>"))
    before = snapshot(work)
    assert "No picture could be read" in run(*command, code=1).err
    assert snapshot(work) == before


@pytest.mark.parametrize("name", [*NAMES, "o.config.xml"])
def test_a_result_that_is_open_in_excel_is_kept_and_so_is_the_new_one(run, work, monkeypatch, name):
    out = name.replace("config.xml", "json")
    run("convert", "t.csv", "--out", out)
    before = snapshot(work)
    replace = os.replace

    def as_on_windows(source, target):
        if Path(target).name == name:
            raise PermissionError(errno.EACCES, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    write_table(work / "t.csv", [("a.jpg", "owl")])
    said = run("convert", "t.csv", "--out", out, code=1).err
    spare = work / Path(name).with_stem(f"{Path(name).stem}-2")
    assert "open in another program" in said
    assert spare.name in said
    assert "owl" in spare.read_text()
    assert (work / name).read_bytes() == before[name]
    assert not list(work.glob("*.partial"))


@pytest.mark.parametrize("writing", EVERY_KIND)
def test_nothing_is_renamed_from_a_dot_name_which_samba_would_keep_hidden(
    run, work, monkeypatch, writing
):
    sources = []

    def watched(rename):
        def call(source, target):
            sources.append(Path(source).name)
            rename(source, target)

        return call

    monkeypatch.setattr(os, "replace", watched(os.replace))
    monkeypatch.setattr(os, "rename", watched(os.rename))
    run("convert", "t.csv", *writing.split())
    assert sources
    assert not [name for name in sources if name.startswith(".")]
