"""A picture keeps its pixel digest when its metadata is edited."""

import io
import subprocess

import numpy as np
import pytest
from pictures import write_dng
from PIL import Image

from fewtag.images import headers
from fewtag.images.content import content_digest, pixel_digest
from fewtag.images.pictures import Picture

KINDS = {
    "a.jpg": {},
    "progressive.jpg": {"progressive": True},
    "a.png": {},
    "a.webp": {},
    "lossless.webp": {"lossless": True},
    "a.gif": {},
    "a.tif": {},
    "lzw.tif": {"compression": "tiff_lzw"},
    "a.heic": {},
    "a.avif": {},
    "a.jp2": {},
    "a.dng": {},
}


def write(path, seed):
    headers._register_heic()
    image = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8))
    if path.suffix == ".dng":
        return write_dng(path, image)
    image.save(path, **KINDS.get(path.name, {}))
    return path


def test_a_rating_and_keywords_from_exiftool_keep_the_digest(tmp_path, program):
    paths = [write(tmp_path / name, 0) for name in KINDS]
    contents = [content_digest(path) for path in paths]
    pixels = [pixel_digest(path) for path in paths]
    edits = ["-XMP:Rating=4", "-XMP:Subject=cat", "-EXIF:Artist=Ada", "-Comment=hello"]
    command = [program("exiftool"), "-q", "-m", "-overwrite_original", *edits, *paths]
    subprocess.run(command, check=True)
    for path, content, pixel in zip(paths, contents, pixels, strict=True):
        assert content_digest(path) != content, path.name
        assert pixel_digest(path) == pixel, path.name


@pytest.mark.parametrize("name", [*list(KINDS)[:-1], "a.bmp", "a.ppm"])
def test_other_pixels_give_another_digest(name, tmp_path):
    assert pixel_digest(write(tmp_path / name, 0)) != pixel_digest(write(tmp_path / name, 1))


def test_a_trailer_after_a_jpeg_is_metadata(tmp_path):
    path = write(tmp_path / "a.jpg", 0)
    assert pixel_digest(Picture(path, path.read_bytes() + b"\xff\xd8video")) == pixel_digest(path)


def test_a_later_page_of_a_tiff_counts():
    digests = set()
    for colour in ("red", "blue"):
        file = io.BytesIO()
        later = [Image.new("RGB", (8, 8), colour)]
        Image.new("RGB", (8, 8)).save(file, "TIFF", save_all=True, append_images=later)
        digests.add(pixel_digest(Picture("a.tif", file.getvalue())))
    assert len(digests) == 2


@pytest.mark.parametrize("name", KINDS)
def test_a_damaged_file_still_has_a_digest(name, tmp_path):
    data = write(tmp_path / name, 0).read_bytes()
    random = np.random.default_rng(0)
    for _ in range(40):
        damaged = bytearray(data[: random.integers(1, len(data) * 2)])
        for position in random.integers(min(len(damaged), 400), size=3):
            damaged[position] = random.integers(256)
        assert len(pixel_digest(Picture(name, bytes(damaged)))) == 64


def test_the_recipe_never_changes():
    """The digest is that of the segments' bodies, here a table, a scan's header and its data."""
    jpeg = b"\xff\xd8\xff\xe1\0\x04xx\xff\xdb\0\x03a\xff\xda\0\x03bc\xff\xd9"
    sha256_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    assert pixel_digest(Picture("a.jpg", jpeg)) == sha256_of_abc
