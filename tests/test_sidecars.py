"""Tags beside and inside the photos, checked against exiftool."""

import json
import shutil
import subprocess

import pytest
from pictures import contents, put, snapshot, write_dng, write_table, xmp_packet
from PIL import Image

from fewtag._common.errors import FewtagError
from fewtag.formats.registry import read_labels
from fewtag.formats.sidecars.finder import Finder
from fewtag.formats.sidecars.txt import TextSidecar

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
    assert contents(read_labels(album)) == {
        "a.jpg": {"People|Zoë", "Dog", "mine"},
        "b.jpg": {"beach"},
    }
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
        "a.jpg": {"Pets|猫"},
        "b.jpg": {"café", "dog"},
        "c.jpg": {"one", "猫"},
    }


DARKTABLE = xmp_packet(
    ["Animals", "Jaguar", "darktable", "format", "jpg"], ["Animals|Jaguar", "darktable|format|jpg"]
)


def write(run, album, kind, **tags):
    """Convert a table with these tags for these pictures."""
    rows = [(album / f"{stem}.jpg", cell) for stem, cell in tags.items()]
    table = write_table(album.parent / "t.csv", rows)
    return run("convert", table, "--to", kind, "--read", "separator=;").err


def lists_of(exiftool, path):
    found = exiftool("-j", "-struct", "-XMP:all", path)
    return [found.get(name, []) for name in ("Subject", "HierarchicalSubject", "TagsList")]


def test_only_the_new_tag_is_added_to_a_tree(run, album, exiftool):
    before = snapshot(put(album, {"a.jpg.xmp": DARKTABLE}))
    write(run, album, "xmp", a="grass")
    assert lists_of(exiftool, album / "a.jpg.xmp") == [
        ["Animals", "Jaguar", "darktable", "format", "jpg", "grass"],
        ["Animals|Jaguar", "darktable|format|jpg", "grass"],
        ["Animals/Jaguar", "grass"],
    ]
    assert exiftool("-j", "-validate", album / "a.jpg.xmp")["Validate"] == "OK"
    run("undo", album)
    assert snapshot(album) == before

    write(run, album, "xmp", a="grass;jpg;Cars|Jaguar")
    exiftool("-Rating=5", album / "a.jpg.xmp")
    run("undo", album)
    put(album.parent, {"theirs.xmp": DARKTABLE})
    assert lists_of(exiftool, album / "a.jpg.xmp") == lists_of(exiftool, album / "../theirs.xmp")
    assert exiftool("-j", album / "a.jpg.xmp")["Rating"] == 5


def test_trees_are_read_by_their_whole_path_without_housekeeping(album):
    cars = xmp_packet(["Jaguar", "AC/DC", "b/w"], ["Music|AC/DC"], ["Cars/Jaguar", "Music/AC/DC"])
    old = xmp_packet(["darktable|format|jpg", "a;b", "Animals|Jaguar"], [], [])
    put(album, {"a.jpg.xmp": DARKTABLE, "b.xmp": cars, "c.xmp": old})
    assert contents(read_labels(album)) == {
        "a.jpg": {"Animals|Jaguar"},
        "b.jpg": {"Cars|Jaguar", "Music|AC/DC", "b/w"},
        "c.jpg": {"Animals|Jaguar"},
    }


def test_a_tag_is_written_in_its_place_in_the_tree(run, album, exiftool):
    write(run, album, "xmp", a="Animals|Dog", b="b/w")
    assert lists_of(exiftool, album / "a.jpg.xmp") == [["Dog"], ["Animals|Dog"], ["Animals/Dog"]]
    assert lists_of(exiftool, album / "b.jpg.xmp") == [["b/w"], ["b/w"], []]
    assert contents(read_labels(album)) == {"a.jpg": {"Animals|Dog"}, "b.jpg": {"b/w"}}


def test_undo_takes_the_parents_that_a_tool_added_and_leaves_a_tag_that_was_refiled(
    run, album, exiftool
):
    write(run, album, "xmp", a="Animals|Dog", b="Cat")
    exiftool("-Subject+=Animals", "-Rating=1", album / "a.jpg.xmp")
    exiftool("-HierarchicalSubject=Pets|Cat", album / "b.jpg.xmp")
    run("undo", album)
    assert lists_of(exiftool, album / "a.jpg.xmp") == [[], [], []]
    assert lists_of(exiftool, album / "b.jpg.xmp") == [["Cat"], ["Pets|Cat"], []]


@pytest.mark.parametrize(
    ("theirs", "written"),
    [
        ("cat\n    seen at dusk, dog nearby \n", "cat, dog\n    seen at dusk, dog nearby \n"),
        ("  cat ,bird, \r\n\r\n\tnote, dog", "  cat ,bird, dog, \r\n\r\n\tnote, dog"),
        ("cat; bird", "cat; bird; dog"),
        ("\n  a note\n", "dog\n  a note\n"),
        ("", "dog"),
    ],
)
def test_txt_keeps_notes_and_spacing(run, album, theirs, written):
    put(album, {"a.txt": theirs})
    write(run, album, "txt", a="dog")
    assert (album / "a.txt").read_bytes() == written.encode()
    put(album, {"a.txt": written + "\n  later"})
    run("undo", album)
    assert (album / "a.txt").read_bytes() == (theirs + "\n  later").encode()


def test_indented_lines_are_notes_unless_they_continue_the_list(album):
    put(album, {"a.txt": "cat,\n  dog\n  seen at dusk, far off\nbird\n"})
    assert contents(read_labels(album)) == {"a.jpg": {"cat", "dog", "bird"}}


def test_one_bad_file_costs_only_its_own_tags(run, album, exiftool):
    Image.new("RGB", (8, 8)).save(album / "a.tif")
    for name in "de":
        Image.new("RGB", (8, 8)).save(album / f"{name}.jpg", xmp=b"<x:xmpmeta><broken")
    exiftool("-IPTC:Keywords=owl", "-m", album / "e.jpg")
    put(album, {"a.xmp": xmp_packet(["cat"]), "b.xmp": xmp_packet(["dog"]), "c.xmp": "<x"})
    said = run("convert", album).err
    assert all(name in said for name in ("a.xmp could belong", "c.xmp", "d.jpg"))
    assert contents(read_labels(album)) == {"b.jpg": {"dog"}, "e.jpg": {"owl"}}
    assert "Added 1 tags" in write(run, album, "xmp", d="fox")


def test_a_raw_file_and_its_jpeg_have_one_sidecar_under_lightrooms_name(run, album, exiftool):
    for name in ("a.dng", "b.dng", "d.dng"):
        write_dng(album / name, Image.new("RGB", (8, 8)))
    Image.new("RGB", (8, 8)).save(album / "a.tif")
    exiftool("-XMP-dc:Subject=owl", album / "b.jpg")
    before = snapshot(album)
    rows = [("a.dng", "dog"), ("a.jpg", "cat"), ("a.tif", "fox"), ("d.dng", "cat")]
    run("convert", write_table(album.parent / "t.csv", rows), "--images", album, "--to", "xmp")
    assert {one.name for one in album.glob("*.xmp")} == {"a.xmp", "a.tif.xmp", "d.xmp"}
    assert contents(read_labels(album)) == {
        **dict.fromkeys(["a.dng", "a.jpg"], frozenset({"cat", "dog"})),
        **dict.fromkeys(["b.dng", "b.jpg"], frozenset({"owl"})),
        "a.tif": {"fox"},
        "d.dng": {"cat"},
    }
    run("undo", album)
    assert snapshot(album) == before


def test_a_read_only_sidecar_is_left_alone(run, album):
    (put(album, {"a.txt": "cat"}) / "a.txt").chmod(0o444)
    assert "read-only" in write(run, album, "txt", a="dog")
    assert (album / "a.txt").read_text() == "cat"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_txt_keeps_its_encoding(run, album, encoding):
    before = snapshot(put(album, {"a.txt": "Käfer\r\n".encode(encoding), "b.txt": b"\xef\xbb\xbf"}))
    assert contents(read_labels(album)) == {"a.jpg": {"Käfer"}, "b.jpg": set()}
    write(run, album, "txt", a="Blüte", b="猫")
    assert (album / "a.txt").read_bytes() == "Käfer, Blüte\r\n".encode(encoding)
    assert (album / "b.txt").read_bytes() == "猫".encode("utf-8-sig")
    assert ("Save it as UTF-8" in write(run, album, "txt", a="猫")) == (encoding == "cp1252")
    run("undo", album)
    assert snapshot(album) == before


@pytest.mark.parametrize("kind", ["txt", "xmp"])
def test_answers_copied_into_sidecars_do_not_outrank_where_they_came_from(run, album, kind):
    filed = put(album.parent / "filed", {"cat/a.jpg": "a", "dog/b.jpg": "b"})
    run("convert", filed, "--to", kind)
    assert read_labels(filed).format == "folders"
    write_table(album / "labels.csv", [("a.jpg", "cat")])
    run("convert", album, "--to", kind)
    write_table(album / "labels.csv", [("a.jpg", "dog")])
    assert contents(read_labels(album)) == {"a.jpg": {"dog"}}


@pytest.mark.parametrize("kind", ["txt", "xmp"])
@pytest.mark.parametrize(
    ("theirs", "ours"), [("long_hair", "long hair"), ("Long hair", "long_hair")]
)
def test_an_underscore_and_a_space_spell_one_tag(run, album, kind, theirs, ours):
    path = (
        put(album, {f"a.{kind}": theirs if kind == "txt" else xmp_packet([theirs])}) / f"a.{kind}"
    )
    before = path.read_bytes()
    write(run, album, kind, a=ours, b=ours)
    assert path.read_bytes() == before
    assert contents(read_labels(album)) == {"a.jpg": {theirs}, "b.jpg": {theirs}}


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        (["café", "猫"], "utf-8"),
        (["Żółw"], "utf-8"),
        (["кошка", "собака"], "cp1251"),
        (["Käfer", "Blüte"], "cp1252"),
    ],
)
def test_iptc_keywords_without_a_marker_keep_their_letters(run, album, exiftool, words, encoding):
    charset = "UTF8" if encoding == "utf-8" else encoding
    keywords = [f"-IPTC:Keywords={word}" for word in words]
    exiftool("-charset", f"iptc={charset}", *keywords, album / "a.jpg")
    assert words[0].encode(encoding) in (album / "a.jpg").read_bytes()
    assert contents(read_labels(album)) == {"a.jpg": set(words)}
    write(run, album, "xmp", a="dog")
    assert lists_of(exiftool, album / "a.jpg.xmp")[0] == [*words, "dog"]


@pytest.mark.parametrize(
    ("data", "tags"),
    [
        ("кошка, собака".encode("cp1251"), {"кошка", "собака"}),
        ("猫の写真, 動物".encode("cp932"), {"猫の写真", "動物"}),
        ("\ufeffcat, 猫".encode("utf-16-be"), {"cat", "猫"}),
        ("狗\uff0c猫".encode(), {"狗", "猫"}),
    ],
)
def test_txt_reads_other_scripts(run, album, data, tags):
    put(album, {"a.txt": data})
    write(run, album, "txt", a="dog")
    assert (album / "a.txt").read_bytes().startswith(data)
    assert contents(read_labels(album)) == {"a.jpg": {*tags, "dog"}}


def test_txt_names_its_code_page_and_takes_another(run, album):
    put(album, {"a.txt": "Käfer".encode("cp1252")})
    assert "--read encoding=" in run("convert", album).err
    assert "Kдfer" in run("convert", album, "--read", "encoding=cp1251").out


def test_plain_ascii_goes_on_as_utf8(run, album):
    put(album, {"a.txt": "cat"})
    write(run, album, "txt", a="café")
    assert (album / "a.txt").read_bytes() == "cat, café".encode()


def test_two_spellings_of_a_name_are_one_picture_on_a_disk_that_ignores_case(album):
    (album / "a.JPG").hardlink_to(album / "a.jpg")
    assert Finder(TextSidecar).place(album / "a.JPG") == album / "a.txt"
    shutil.copy(album / "b.jpg", album / "b.JPG")
    with pytest.raises(FewtagError, match="could belong"):
        Finder(TextSidecar).place(album / "b.JPG")
