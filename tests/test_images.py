import io
import os
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from fewtag._common.errors import FewtagError, ImageError
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.images import decode as decoding
from fewtag.images.collection import collect
from fewtag.images.content import content_digest
from fewtag.images.decode import decode


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    file.seek(0)
    return file


def colour_of(file):
    image = decode(file, 16)
    assert image.mode == "RGB"
    return image.getpixel((0, 0))


# How a camera stores an upright picture under each orientation, from the EXIF standard.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: a[::-1, ::-1],
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_pictures_come_upright(orientation, kind):
    upright = np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(Image.fromarray(STORED[orientation](upright).copy()), kind, exif=exif)
    np.testing.assert_allclose(np.array(decode(file, 32))[..., 0], upright, atol=4)


@pytest.mark.parametrize(
    ("mode", "value", "kind", "expected"),
    [
        ("L", 90, "PNG", (90, 90, 90)),
        ("1", 1, "PNG", (255, 255, 255)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), "PNG", (255, 127, 127)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("I;16", 32896, "PNG", (128, 128, 128)),
        ("I;16B", 32896, "TIFF", (128, 128, 128)),
        ("F", 0.5, "TIFF", (128, 128, 128)),
    ],
)
def test_modes_look_as_in_a_viewer(mode, value, kind, expected):
    assert colour_of(saved(Image.new(mode, (8, 8), value), kind)) == pytest.approx(expected, abs=2)


def test_palette_with_and_without_transparency():
    image = Image.new("P", (8, 8), 1)
    image.putpalette([0, 0, 0, 10, 200, 30])
    assert colour_of(saved(image)) == (10, 200, 30)
    assert colour_of(saved(image, transparency=1)) == (255, 255, 255)


def test_animation_gives_its_first_frame():
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    assert colour_of(saved(first, "GIF", save_all=True, append_images=[second])) == (255, 0, 0)


def test_colour_profile_is_applied_and_a_broken_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red = Image.new("RGB", (8, 8), "red")
    assert colour_of(saved(red, icc_profile=swapped)) == pytest.approx((0, 0, 255), abs=3)
    assert colour_of(saved(red, icc_profile=b"nonsense")) == (255, 0, 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF"])
def test_formats_are_known_by_content(kind, tmp_path):
    decoding._register_heic()
    data = saved(Image.new("RGB", (32, 32), "red"), kind).read()
    for name in ("A.JPG", "b.dat", "c"):
        (tmp_path / name).write_bytes(data)
    (tmp_path / "notes.txt").write_text("BMW and other cars")
    assert [path.name for path in collect(tmp_path)] == ["A.JPG", "b.dat", "c"]
    assert colour_of(io.BytesIO(data)) == pytest.approx((255, 0, 0), abs=6)


def test_heic_without_its_extra_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setattr(decoding, "_register_heic", decoding._register_heic.__wrapped__)
    with pytest.raises(ImageError, match="pip install pillow-heif"):
        decode(io.BytesIO(b"\0\0\0\x18ftypheic" + bytes(64)), 16)


def test_damaged_files_give_a_reason(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    with pytest.raises(ImageError, match="truncated"):
        decode(io.BytesIO(saved(noise, "JPEG").read()[:1500]), 64)
    with pytest.raises(ImageError, match="not a picture"):
        decode(io.BytesIO(b"<html>Not found</html>"), 16)
    (tmp_path / "empty.jpg").touch()
    os.mkfifo(tmp_path / "pipe.jpg")
    for name, reason in {"empty": "empty", "pipe": "regular file", "gone": "no such"}.items():
        with pytest.raises(ImageError, match=reason):
            content_digest(tmp_path / f"{name}.jpg")


def test_200_megapixels_are_decoded_small_and_pillow_keeps_its_limit():
    limit = Image.MAX_IMAGE_PIXELS
    image = decode(saved(Image.new("L", (16320, 12240), 77), "JPEG"), 224)
    assert 448 <= min(image.size) <= max(image.size) < 900
    assert image.getpixel((5, 5)) == (77, 77, 77)
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("side", [16_000, 60_000])
def test_past_the_pixel_limit_is_refused_from_the_header(side):
    data = bytearray(saved(Image.new("L", (1, 1))).read())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(ImageError, match="250 megapixels"):
        decode(io.BytesIO(data), 16)


def test_the_whole_frame_is_used():
    wide = Image.new("RGB", (1000, 100), "black")
    wide.paste("red", (900, 0, 1000, 100))
    config = {"size": {"shortest_edge": 40}, "do_center_crop": True, "crop_size": 32}
    steps = Preprocessing.from_config(config | {"image_mean": [0] * 3, "image_std": [1] * 3})
    pixels = steps.read(saved(wide))
    assert pixels.shape == (3, 32, 32)
    assert pixels[:, 16, -1].tolist() == [255, 0, 0]


def test_clutter_and_loops_are_skipped(tmp_path):
    root = tmp_path / "photos"
    for name in ("x/1.jpg", "y/1.jpg", "._a.jpg", "@eaDir/t.jpg", ".git/h.jpg", "../far/2.jpg"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"x")
    (root / "a-link").symlink_to(root / "y")
    (root / "x/up").symlink_to(tmp_path)
    (root / "x/self").symlink_to(root / "x/self")
    (root / "z").symlink_to(tmp_path / "far")
    (tmp_path / "far/again").symlink_to(tmp_path / "far")
    found = [path.relative_to(root).as_posix() for path in collect(root)]
    assert found == ["x/1.jpg", "y/1.jpg", "z/2.jpg"]


def test_a_missing_or_empty_folder_is_an_error(tmp_path):
    with pytest.raises(FewtagError, match="No images"):
        collect(tmp_path)
    with pytest.raises(FewtagError, match="does not exist"):
        collect(tmp_path / "nowhere")
