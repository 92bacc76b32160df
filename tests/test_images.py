import io
import os
import struct
import sys
import warnings
import zlib

import numpy as np
import pytest
from pictures import put
from PIL import Image, ImageCms, PngImagePlugin

from fewtag._common.errors import FewtagError, ImageError
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.images import headers
from fewtag.images.collection import collect, stream
from fewtag.images.content import content_digest, open_image_file
from fewtag.images.decode import decode, upright_size
from fewtag.images.pictures import as_source
from fewtag.images.sheet import contact_sheet
from fewtag.images.thumbnail import thumbnail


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


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_pictures_come_upright(orientation, kind):
    upright = np.kron(np.arange(6).reshape(2, 3) * 50, np.ones((8, 8))).astype(np.uint8)
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(
        Image.fromarray(STORED[orientation](upright).copy()), kind, exif=exif, lossless=True
    )
    assert upright_size(file) == (24, 16)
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


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "GIF", "TIFF", "PIL"])
@pytest.mark.parametrize("ink", ["white", "#f0f0e8", "black", "red"])
def test_an_icon_of_any_colour_shows_on_its_ground(ink, kind):
    icon = Image.new("RGBA", (32, 32), (255, 255, 255, 0))
    icon.paste(ink, (8, 8, 24, 24))
    file = io.BytesIO(as_source(icon, 0).data) if kind == "PIL" else saved(icon, kind)
    shown = decode(file, 32).convert("L")
    assert abs(shown.getpixel((0, 0)) - shown.getpixel((16, 16))) > 100
    assert (shown.getpixel((0, 0)) == 255) == (ink in ("black", "red"))


def test_faint_white_and_white_beside_colour_show_too():
    faint = Image.new("LA", (32, 32), (255, 0))
    faint.paste((255, 80), (8, 8, 24, 24))
    logo = Image.new("RGBA", (32, 32))
    logo.paste("white", (8, 8, 24, 24))
    logo.paste("red", (0, 16, 8, 32))
    for picture in (faint, logo):
        shown = decode(saved(picture), 32).convert("L")
        assert shown.getpixel((16, 16)) - shown.getpixel((0, 0)) > 40


def test_animation_gives_its_first_frame():
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    assert colour_of(saved(first, "GIF", save_all=True, append_images=[second])) == (255, 0, 0)


def test_colour_profile_is_applied_and_a_broken_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    red = Image.new("RGB", (8, 8), "red")
    assert colour_of(saved(red, icc_profile=swapped)) == pytest.approx((0, 0, 255), abs=3)
    assert colour_of(saved(red, icc_profile=b"nonsense")) == (255, 0, 0)


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "PPM", "JPEG2000"]
)
def test_formats_are_known_by_content(kind, tmp_path):
    headers._register_heic()
    data = saved(Image.new("RGB", (32, 32), "red"), kind).read()
    for name in ("A.JPG", "b.dat", "c"):
        (tmp_path / name).write_bytes(data)
    (tmp_path / "notes.txt").write_text("BMW and other cars")
    assert [path.name for path in collect(tmp_path)] == ["A.JPG", "b.dat", "c"]
    assert colour_of(io.BytesIO(data)) == pytest.approx((255, 0, 0), abs=6)


def test_heic_without_its_extra_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    monkeypatch.setattr(headers, "_register_heic", headers._register_heic.__wrapped__)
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


@pytest.mark.parametrize(
    "bundle", ["Photos Library.photoslibrary", "Old.APLIBRARY", "Catalog Previews.lrdata"]
)
def test_a_photo_library_is_counted_and_not_entered(bundle, tmp_path):
    inside = ["originals/0/a.jpg", "resources/derivatives/a_thumb.jpg"]
    put(tmp_path, dict.fromkeys(["mine.jpg", *(f"{bundle}/{name}" for name in inside)], b"x"))
    assert [path.name for path in collect(tmp_path)] == ["mine.jpg"]
    assert bundle in collect(tmp_path).skipped()
    assert [path.name for path in collect(tmp_path / bundle)] == ["a.jpg"]


def test_fewtags_own_copies_and_unfinished_files_are_skipped(tmp_path):
    names = ["a.jpg", "sorted/.fewtag-links.json", "sorted/cat/a.jpg", "fewtag-1.partial"]
    put(tmp_path, dict.fromkeys(names, saved(noise()).read()))
    assert list(collect(tmp_path)) == [tmp_path / "a.jpg"]
    assert collect(tmp_path).skipped() == ""
    assert list(collect(tmp_path / "sorted")) == [tmp_path / "sorted/cat/a.jpg"]


def test_a_very_thin_picture_can_be_shown(tmp_path):
    Image.new("RGB", (2, 3000), "red").save(tmp_path / "thin.png")
    assert Image.open(io.BytesIO(thumbnail(tmp_path / "thin.png", 100))).size == (1, 100)
    assert contact_sheet([[(tmp_path / "thin.png", "")]]).getpixel((103, 100)) == (255, 0, 0)


def test_a_missing_or_empty_folder_is_an_error(tmp_path):
    with pytest.raises(FewtagError, match="No images"):
        collect(tmp_path)
    with pytest.raises(FewtagError, match="does not exist"):
        collect(tmp_path / "nowhere")


def noise(height=64, width=96):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


JPEGS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"subsampling": 0}]


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("lost", [1, 2])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(options, lost):
    for height in range(8, 24):
        whole = saved(noise(height), "JPEG", **options)
        assert decode(io.BytesIO(whole.getvalue()[:-lost]), 16) == decode(whole, 16)


@pytest.mark.parametrize("options", JPEGS)
def test_a_jpeg_that_lacks_pixels_is_damaged_wherever_it_is_cut(options):
    data = saved(noise(32, 48), "JPEG", **options).getvalue()
    first_scan = data.index(b"\xff\xda")
    for end in range(first_scan, len(data) - 8):
        with pytest.raises(ImageError):
            decode(io.BytesIO(data[:end]), 32)


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("ending", ["a marker", "zeros"])
def test_a_cut_jpeg_is_damaged_whatever_was_put_after_the_cut(options, ending):
    data = saved(noise(128, 128), "JPEG", **options).getvalue()
    for share in (0.08, 0.11, 0.2):
        kept = data[: int(share * len(data))]
        damaged = kept + b"\xff\xd9" if ending == "a marker" else kept.ljust(len(data), b"\0")
        with pytest.raises(ImageError):
            decode(io.BytesIO(damaged), 32)


@pytest.mark.parametrize("options", JPEGS)
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_whole_jpeg_may_end_in_grey_and_have_a_trailer(options, mode):
    picture = noise(67, 93)
    picture.paste((128, 128, 128), (0, 30, 93, 67))
    whole = saved(picture.convert(mode), "JPEG", **options)
    for trailer in (bytes(500), b"\xff\xd8\xff\xdamovie"):
        assert decode(io.BytesIO(whole.getvalue() + trailer), 64) == decode(whole, 64)


def exif_block(*entries):
    """Entries of tag, type, count and four bytes of value, little-endian."""
    fields = b"".join(struct.pack("<HHI4s", *entry) for entry in sorted(entries))
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + fields + bytes(4)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "entry",
    [
        (0x011A, 2, 2, b"7"),  # A resolution as text.
        (0x011A, 7, 1, b"7"),
        (0x010F, 11, 1, b"\0\0\x80?"),  # A camera's make as a float.
        (0x0100, 2, 4, b"big"),
        (0x8769, 2, 4, b"abc"),  # A pointer as text.
        (0x8825, 4, 1, b"\xff\xff\xff\x7f"),
        (0x9999, 99, 1, b""),
    ],
)
def test_a_mistyped_exif_tag_costs_neither_the_picture_nor_its_orientation(entry, kind):
    sound = [(0x0112, 3, 1, b"\x06"), (0x0128, 3, 1, b"\x02")]
    expected = decode(saved(noise(), kind, exif=exif_block(*sound)), 64)
    assert expected.size == (64, 96)
    found = decode(saved(noise(), kind, exif=exif_block(*sound, entry)), 64)
    assert found.tobytes() == expected.tobytes()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("exif", [b"Exif\0\0junk", b"Exif\0\0II*\0\xff\xff\0\0"])
def test_an_exif_block_of_junk_is_ignored(exif):
    assert decode(saved(noise(), "JPEG", exif=exif), 64).size == (96, 64)


def test_a_png_with_broken_or_oversized_metadata_or_no_end_is_read():
    (text := PngImagePlugin.PngInfo()).add_text("Comment", "checksummed")
    (long := PngImagePlugin.PngInfo()).add_text("Comment", "x" * 2_000_000, zip=True)
    for data in (
        saved(noise(), pnginfo=text).getvalue().replace(b"checksummed", b"overwritten"),
        saved(noise(), pnginfo=long).getvalue(),
        saved(noise()).getvalue()[:-12],
    ):
        assert decode(io.BytesIO(data), 64).tobytes() == noise().tobytes()
    with pytest.raises(ImageError, match="damaged"):
        decode(io.BytesIO(saved(noise()).getvalue()[:9000]), 64)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_the_callers_settings_are_neither_obeyed_nor_changed_meanwhile(kind, monkeypatch):
    seen = []

    class Watched(io.BytesIO):
        def read(self, *size):
            seen.append((Image.MAX_IMAGE_PIXELS, list(warnings.filters)))
            return super().read(*size)

    decode(file := saved(noise(), kind), 16)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    decode(Watched(file.getvalue()), 16)
    assert seen == [(100, warnings.filters)] * max(len(seen), 1)


def test_every_file_skipped_for_its_type_is_counted(tmp_path, caplog):
    for name in ("a.mp4", "b.MP4", "c.psd", "notes", ".DS_Store"):
        (tmp_path / name).write_bytes(b"x")
    with pytest.raises(FewtagError, match=r"Skipped 4 files .*: 2 \.mp4, 1 \.psd"):
        collect(tmp_path)
    noise().save(tmp_path / "p.ppm")
    for sidecar in ("p.txt", "p.ppm.xmp", "p-1.txt"):
        (tmp_path / sidecar).touch()
    with caplog.at_level("INFO", "fewtag"):
        assert len(stream(tmp_path)) == 1
    assert caplog.text.count("Skipped 5 files") == 1


def test_a_link_to_a_picture_of_the_same_folder_is_no_second_picture(tmp_path):
    (root := tmp_path / "photos").mkdir()
    for name in ("a.jpg", ".store.jpg", "../far.jpg"):
        noise().save(root / name)
    targets = {"again": "a.jpg", "kept": ".store.jpg", "far": "../far.jpg", "self": "self.jpg"}
    for name, target in targets.items():
        (root / f"{name}.jpg").symlink_to(target)
    assert [path.stem for path in collect(root)] == ["a", "far", "kept", "self"]
    with pytest.raises(ImageError, match="symbolic links"):
        content_digest(root / "self.jpg")


def test_bytes_and_file_objects_are_the_file_that_they_hold(tmp_path):
    noise().save(path := tmp_path / "a.jpg")
    data, digest = path.read_bytes(), content_digest(path)
    with path.open("rb") as file:
        for one in (data, bytearray(data), io.BytesIO(data), file):
            assert list(map(content_digest, stream(one))) == [digest]
        mixed = collect([tmp_path, data, file])
    assert list(map(content_digest, [*mixed, *mixed])) == [digest] * 6
    with pytest.raises(ImageError, match="empty"), open_image_file(*collect(b"")):
        pass
    with pytest.raises(FewtagError, match="'rb'"):
        collect(io.StringIO("text"))


def test_a_parquet_file_of_pictures_is_a_collection(tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    data = saved(noise()).getvalue()
    cells = [{"bytes": data, "path": "a.png"}] * 2
    parquet.write_table(pa.table({"image": cells}), path := tmp_path / "set.parquet")
    found = collect([path, data])
    assert (len(found), list(found.files())) == (3, [])
    assert [one.name.name for one in found] == ["set.parquet#0", "set.parquet#1", "<image 1>"]
    assert Image.open(io.BytesIO(thumbnail(tmp_path / "set.parquet#1", 48))).size == (48, 32)
