"""Every command against the ways in which work gets lost, as a user would try them."""

import csv
import json
import os
import shutil
from pathlib import Path

import pytest
from pictures import full_disk, put, snapshot, write_table

FIT = "--examples examples.csv --encoder E"
COMMANDS = {
    "tag": f"tag photos {FIT} --out o.csv",
    "tag-report": f"tag photos {FIT} --report o.html",
    "fit": "fit examples.csv --encoder E --out o.fewtag",
    "evaluate": "evaluate tags.jsonl --truth truth.csv --report o.html",
    "export": "export shop.fewtag --encoder E --out o.onnx",
    "embed": "embed photos --encoder E --out o.npz",
    "search": "search photos --like photos/001.png --encoder E --sheet o.png",
}


@pytest.fixture
def say(run, shop, tiny, tmp_path, monkeypatch):
    """Run a command line in a copy of the shop."""
    monkeypatch.chdir(shutil.copytree(shop.root, tmp_path / "shop"))
    for extra in sorted((tmp_path / "shop/photos").iterdir())[8:]:
        extra.unlink()

    def command(line, *more, code=0):
        return run(*(tiny if word == "E" else word for word in line.split()), *more, code=code)

    return command


@pytest.fixture
def here(say, tmp_path):
    return tmp_path / "shop"


def rows_of(path):
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_keeps_a_strangers_file_and_survives_a_full_disk(say, here, name):
    line = COMMANDS[name]
    if "tags.jsonl" in line:
        say(f"tag photos {FIT} --out tags.jsonl")
    if "shop.fewtag" in line:
        say("fit examples.csv --encoder E --out shop.fewtag")
    out = here / line.split()[-1]
    before = snapshot(put(here, {out.name: "my own work"}))
    assert "--force" in say(line, code=1).err
    assert snapshot(here) == before
    say(line, "--force")
    say(line)
    before = snapshot(here)
    with full_disk():
        assert out.name in say(line, code=1).err
    assert snapshot(here) == before
    out.write_bytes(out.read_bytes()[:-4] + b"edit")
    say(line, code=1)
    assert out.read_bytes().endswith(b"edit")


def test_a_corrected_result_is_kept_and_teaches_the_next_run(say, here):
    say(COMMANDS["tag"])
    (here / "o.csv").write_bytes(
        corrected := (here / "o.csv").read_bytes().replace(b",red,", b",,")
    )
    say(COMMANDS["tag"], code=1)
    said = say("tag photos --examples o.csv --encoder E --out o.csv --force", code=1)
    assert "an input" in said.err
    assert (here / "o.csv").read_bytes() == corrected


def test_a_reviews_answers_are_no_result(say, here, request):
    shutil.copy(request.path.parent / "stored/answers-1.jsonl", here / "answers.jsonl")
    before = snapshot(here)
    say(f"tag photos {FIT} --out answers.jsonl", code=1)
    assert snapshot(here) == before


def test_two_label_files_both_count_and_two_copies_that_disagree_are_named(say, here):
    write_table(here / "more.csv", [("photos/003.png", "sky")])
    say(f"tag photos {FIT} --examples more.csv --out o.jsonl")
    first = json.loads((here / "o.jsonl").read_text().splitlines()[0])
    assert first["scores"].keys() == {"red", "green", "blue", "sky"}
    assert "given 2 times" in say(f"tag photos {FIT} --out a.csv --out b.csv", code=1).err

    shutil.copy(here / "examples/001.png", here / "copy.png")
    put(here, {"no.csv": "image,red\ncopy.png,0\nexamples/004.png,1\n"})
    said = say(f"tag photos {FIT} --examples no.csv --out a.csv", code=1).err
    assert all(place in said for place in ("examples.csv, line 3", "no.csv, line 2"))


def test_a_tagger_whose_end_is_zeroed_is_refused(say, here):
    say(COMMANDS["fit"])
    data = (here / "o.fewtag").read_bytes()
    (here / "o.fewtag").write_bytes(data[:-4096] + bytes(4096))
    assert "damaged" in say("tag photos --tagger o.fewtag --out o.csv", code=1).err


@pytest.mark.parametrize("part", ["start", "middle", "end"])
def test_a_damaged_cache_changes_no_score(say, here, part):
    say(COMMANDS["tag"])
    sound = (here / "o.csv").read_bytes()
    cache = Path(os.environ["FEWTAG_CACHE"])
    for name, data in snapshot(cache).items():
        start = {"start": 0, "middle": len(data) // 2, "end": max(len(data) - 4096, 0)}[part]
        (cache / name).write_bytes(
            (data[:start] + b"\xff" * 4096 + data[start + 4096 :])[: len(data)]
        )
    say(COMMANDS["tag"])
    assert (here / "o.csv").read_bytes() == sound


def test_links_inside_the_folder_do_not_double_the_next_run(say, here):
    shutil.rmtree(here / "examples")
    write_table(here / "names.csv", [("001.png", "red"), ("002.png", "green")])
    for _ in range(2):
        say("tag photos --examples names.csv --encoder E --to links --out photos/sorted")
    assert (here / "photos/sorted/red/001.png").samefile(here / "photos/001.png")
    say("tag photos --examples names.csv --encoder E --out o.csv")
    assert len(rows_of(here / "o.csv")) == 8


WRITINGS = ["--out o.csv", "--out o.jsonl", "--out o.json", "--to links --out o", "--to xmp"]


@pytest.mark.parametrize("writing", [*WRITINGS, "--to txt", "--report o.html", "--out -"])
def test_a_link_to_itself_and_names_that_are_not_utf8(say, here, writing):
    odd = here / "photos" / os.fsdecode(b"caf\xe9")
    shutil.copy(here / "photos/001.png", put(odd, {"notes": "x"}) / os.fsdecode(b"\xff.png"))
    for name in ("self.jpg", "self"):
        (here / "photos" / name).symlink_to(name)
    assert "1 unreadable" in say(f"tag photos {FIT} {writing}").err
    if writing.startswith("--to") and "links" not in writing:
        assert "guess" in say("convert photos", code=1).err
        say("undo photos")
        assert len(list(odd.iterdir())) == 2


@pytest.mark.parametrize(
    "line",
    [
        f"tag X {FIT} --out o.csv",
        f"tag photos {FIT} --out X/o.csv",
        "tag photos --examples X --encoder E",
        "tag photos --examples X/t.csv --encoder E --out o.xml",
        "tag photos --tagger X",
        "fit X --images X --encoder E --out o.fewtag",
        "convert X --out o.csv",
        "convert X/t.csv --images X --to xmp",
        "evaluate X --truth X",
        "embed X --encoder E --out o.npz",
        "search X --like X/red/1.png --encoder E --sheet o.png",
        "undo X",
        "show X",
    ],
)
@pytest.mark.parametrize("odd", ["loop", os.fsdecode(b"caf\xe9")], ids=["loop", "latin"])
def test_an_odd_path_gives_a_result_or_a_message(say, here, line, odd, tiny, capsys):
    from fewtag.cli import main

    if odd == "loop":
        (here / odd).symlink_to(odd)
    else:
        red, green = ((here / f"photos/00{number}.png").read_bytes() for number in (1, 2))
        table = "image,labels\nred/1.png,red\ngreen/1.png,green\n"
        put(here / odd, {"red/1.png": red, "green/1.png": green, "t.csv": table})
    words = [str(tiny) if word == "E" else word.replace("X", odd) for word in line.split()]
    with pytest.raises(SystemExit) as stop:
        main(words)
    said = capsys.readouterr().err
    needs_a_file = line.split()[0] in ("evaluate", "show") or "--tagger" in line or ".xml" in line
    assert stop.value.code == ("Error: " in said)
    assert odd == "loop" or needs_a_file or stop.value.code == 0, said
