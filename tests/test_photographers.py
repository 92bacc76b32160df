"""A photo library, tagged from its own keywords."""

import json
import shutil
import subprocess

import howto
import numpy as np
import pytest
from pictures import contents, paint, put, snapshot, write_dng, write_table, xmp_packet
from PIL import Image

from fewtag.formats.registry import read_labels

KEYWORDS = {"red": "Animals|Dog", "blue": "Animals|Cat"}


def test_the_how_to(run, tiny, program, tmp_path):
    library, random, truth = tmp_path / "library", np.random.default_rng(0), {}
    for number, colour in enumerate(["red", "blue"] * 15):
        photo = paint(library / f"P{number}.JPG", [colour], random)
        truth[photo.name], keyword = KEYWORDS[colour], KEYWORDS[colour]
        if number < 10:
            flat = [*keyword.split("|"), "darktable", "format", "jpg", "Smith wedding"]
            nested = [keyword, "darktable|format|jpg", "Smith wedding"]
            put(library, {f"{photo.name}.xmp": xmp_packet(flat, nested)})
        elif number < 14:
            write_dng(photo.with_suffix(".DNG"), Image.open(photo))
            if number < 12:
                del truth[photo.name]
                photo.unlink()
    examples = contents(read_labels(library))
    raws = {name: data for name, data in snapshot(library).items() if name.endswith(".DNG")}
    exiftool = program("exiftool")

    howto.follow("photographers.md", tmp_path, run, encoder=tiny)

    def keywords(suffix):
        command = [exiftool, "-j", "-struct", "-XMP:all", "-FileName", "-ext", suffix, library]
        found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return {one["FileName"]: one.get("HierarchicalSubject", []) for one in found}

    inside, beside = keywords("jpg"), keywords("xmp")
    assert {name: found[0] for name, found in inside.items()} == truth
    assert all(len(inside[f"P{number}.JPG"]) == 1 for number in range(12, 30))
    assert [beside[f"P{number}.xmp"] for number in range(10, 14)] == [
        [keyword] for keyword in list(KEYWORDS.values()) * 2
    ]
    assert snapshot(library).items() >= raws.items()
    assert contents(read_labels(library)) == examples


@pytest.mark.parametrize("kind", ["txt", "xmp"])
def test_a_second_run_has_the_same_examples_and_replaces_its_guesses(
    run, tiny, shop, tmp_path, kind
):
    photos = shutil.copytree(shop.photos, tmp_path / "photos")
    for path, tags in sorted(shop.truth.items())[:8]:
        text = ", ".join(tags) if kind == "txt" else xmp_packet(tags)
        put(photos, {f"{path.stem}.{kind}": text})
    before, examples = snapshot(photos), contents(read_labels(photos))

    def reds():
        sidecars = photos.glob(f"*.{kind}")
        return {path.name[:3] for path in sidecars if "red" in path.read_text()}

    given = reds()
    command = ("tag", photos, "--examples", photos, "--encoder", tiny, "--to", kind)
    run(*command)
    first, guessed = snapshot(photos), reds() - given
    assert len(guessed) > 5
    assert contents(read_labels(photos)) == examples
    assert "Added 0 tags to 0 sidecars." in run(*command).err
    assert snapshot(photos) == first
    shown = run("convert", photos, "--read", "guesses=keep").out
    assert f"| {len(reds())} " in next(line for line in shown.splitlines() if "red" in line)

    wrong = min(guessed)
    no = write_table(
        tmp_path / "no.csv",
        [(photos / f"{wrong}.png", "", "red")],
        ("image", "labels", "absent_labels"),
    )
    run(*command, "--examples", no)
    assert wrong not in reds()
    run(*command, "--cut", "red=1")
    assert reds() == given
    run("undo", photos)
    assert snapshot(photos) == before
