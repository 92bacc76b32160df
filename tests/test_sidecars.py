"""Tags beside and inside the photos, checked against exiftool."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from pictures import contents, put, write_table
from PIL import Image

from fewtag.formats.registry import read_labels

THEIRS = """<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"
 xmp:Label="two&#10;lines" xmlns:l="http://ns.adobe.com/lightroom/1.0/">
<l:hierarchicalSubject><rdf:Bag><rdf:li>People|Zoë</rdf:li><rdf:li>Dog</rdf:li></rdf:Bag>
</l:hierarchicalSubject></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>"""


@pytest.fixture
def exiftool(program):
    def call(*arguments):
        command = [program("exiftool"), "-q", "-overwrite_original", *map(str, arguments)]
        out = subprocess.run(command, capture_output=True, check=True).stdout
        return json.loads(out)[0] if out else None

    return call


@pytest.fixture
def album(tmp_path):
    (root := tmp_path / "album").mkdir()
    for name in "abc":
        Image.new("RGB", (8, 8)).save(root / f"{name}.jpg")
    write_table(
        tmp_path / "t.csv", [("album/a.jpg", "dog;<b>"), ("album/b.jpg", "猫"), ("album/c.jpg", "")]
    )
    return root


def snapshot(root):
    return {path.name: path.read_bytes() for path in root.iterdir()}


def test_xmp_is_merged_for_every_tool_and_undone(run, album, exiftool):
    put(album, {"a.xmp": THEIRS})
    exiftool("-XMP-dc:Subject=beach", album / "b.jpg")
    command, before = ("convert", album.parent / "t.csv", "--to", "xmp"), snapshot(album)
    assert "Would add to" in run(*command, "--dry-run").err
    assert snapshot(album) == before
    assert "Added 2 tags to 2 sidecars" in run(*command).err
    first, second = (exiftool("-j", album / name) for name in ("a.xmp", "b.jpg.xmp"))
    assert first["Subject"] == ["Zoë", "Dog", "<b>"]
    assert first["TagsList"] == ["People/Zoë", "Dog", "<b>"]
    assert first["HierarchicalSubject"] == ["People|Zoë", "Dog", "<b>"]
    assert (first["Rating"], first["Label"]) == (4, "two\nlines")
    assert second["TagsList"] == second["Subject"] == ["beach", "猫"]
    written = snapshot(album)
    assert "Added 0 tags" in run(*command).err
    run("undo", album, "--dry-run")
    assert snapshot(album) == written

    exiftool("-XMP-dc:Subject+=mine", album / "a.xmp")
    run("undo", album)
    assert contents(read_labels(album)) == {"a.jpg": {"Zoë", "Dog", "mine"}, "b.jpg": {"beach"}}
    assert snapshot(album) | {"a.xmp": b""} == before | {"a.xmp": b""}


def test_a_sidecar_that_does_not_parse_is_left_alone(run, album):
    put(album, {"a.jpg.xmp": "<x:xmpmeta"})
    said = run("convert", album.parent / "t.csv", "--to", "xmp").err
    assert "a.jpg.xmp" in said
    assert "1 sidecars, and left 1 alone" in said
    assert (album / "a.jpg.xmp").read_text() == "<x:xmpmeta"


def test_txt_appends_without_duplicates_and_never_writes_an_empty_file(run, album):
    before = snapshot(put(album, {"a.txt": "\ufeffDog,  a photo\r\n"}))
    run("convert", album.parent / "t.csv", "--to", "txt")
    assert (album / "a.txt").read_bytes().decode() == "\ufeffDog,  a photo, <b>\r\n"
    assert not (album / "c.txt").exists()
    run("undo", album)
    assert snapshot(album) == before
    run("convert", album.parent / "t.csv", "--to", "txt")
    (album / "b.txt").write_text("猫, mine\n")
    run("undo", album)
    assert (album / "b.txt").read_text() == "mine\n"


@pytest.mark.parametrize("text", ["cat, red car", "cat; red car;", "cat\r\n\r\nred car"])
def test_txt_reads_as_people_type_it(album, text):
    (album / "a.txt").write_text(text, newline="")
    table = read_labels(album)
    assert (table.labels, table.present.tolist()) == (["cat", "red car"], [[True, True]])


def test_pictures_of_one_stem_do_not_share_a_txt(run, album):
    shutil.copy(album / "a.jpg", album / "a.png")
    assert (
        "a.txt could belong to a.jpg" in run("convert", album.parent / "t.csv", "--to", "txt").err
    )
    assert not (album / "a.txt").exists()


def test_embedded_keywords(album, exiftool):
    exiftool("-XMP-lr:HierarchicalSubject=Pets|猫", album / "a.jpg")
    exiftool("-IPTC:Keywords=café", "-IPTC:Keywords=dog", album / "b.jpg")
    exiftool("-XPKeywords=one;猫", album / "c.jpg")
    Image.new("RGB", (8, 8)).save(album / "untagged.png")
    assert contents(read_labels(album)) == {
        "a.jpg": {"猫"},
        "b.jpg": {"café", "dog"},
        "c.jpg": {"one", "猫"},
    }


def test_tag_writes_sidecars_and_leaves_the_pictures(run, shop, tiny_resnet, tmp_path):
    photos = shutil.copytree(shop.photos, tmp_path / "photos")
    before = snapshot(photos)
    run("tag", photos, "--examples", shop.examples, "--encoder", tiny_resnet, "--to", "xmp")
    assert contents(read_labels(photos))["001.png"] == {"red"}
    run("undo", photos)
    assert snapshot(photos) == before


def test_a_stored_journal_of_version_1_is_undone(run, album):
    shutil.copy(Path(__file__).parent / "stored/journal-1.jsonl", album / ".fewtag-added.jsonl")
    run("undo", put(album, {"a.txt": "mine, cat\n"}))
    assert (album / "a.txt").read_text() == "mine\n"
