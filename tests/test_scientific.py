"""Pictures of more than 8 bits, or of several bands, look like their 8-bit copy."""

import io
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile

from fewtag._common.errors import ImageError
from fewtag.images.decode import decode, upright_size

COPY = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
GREY = COPY[..., 0]


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file


def assert_shows(file, copy):
    assert upright_size(file) == copy.shape[1::-1]
    shown = np.asarray(decode(file, 64)).astype(int)
    assert np.abs(shown - np.atleast_3d(copy)).max() <= 1


def with_bits(copy, bits, kind=np.uint16):
    return (copy / 255 * (2**bits - 1)).round().astype(kind)


def netpbm(values):
    header = f"P{5 if values.ndim == 2 else 6} 32 24 65535\n".encode()
    return io.BytesIO(header + values.astype(">u2").tobytes())


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("copy", [GREY, COPY, COPY // 2 + 20], ids=["grey", "colour", "dull"])
@pytest.mark.parametrize(
    "write",
    [
        tiff,
        lambda values: tiff(values, byteorder=">", compression="lzw", predictor=True),
        lambda values: io.BytesIO(imagecodecs.png_encode(values)),
        netpbm,
    ],
    ids=["tiff", "lzw", "png", "ppm"],
)
def test_fewer_bits_in_a_16_bit_file(write, copy, bits):
    assert_shows(write(with_bits(copy, bits)), copy)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("copy", [GREY, COPY], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("black", "white"), [(0, 1), (0, 255), (-1, 1), (0, 0.01), (-1000, 3000), (10, 40.5)]
)
def test_floats_on_any_scale(kind, copy, black, white):
    assert (copy.min(), copy.max()) == (0, 255)
    values = (black + copy / 255 * (white - black)).astype(kind)
    assert_shows(tiff(values, photometric="rgb" if copy.ndim == 3 else None), copy)


@pytest.mark.parametrize("fill", [np.nan, np.inf, -9999, -1, -3.4028235e38, 9.96921e36])
@pytest.mark.parametrize("rows", [1, 18])
@pytest.mark.parametrize("copy", [GREY, COPY], ids=["grey", "colour"])
def test_no_data_is_black_and_leaves_the_rest_alone(fill, rows, copy):
    values, expected = (copy / 255).astype(np.float32), copy.copy()
    values[:rows], expected[:rows] = fill, 0
    assert_shows(tiff(values, photometric="rgb" if copy.ndim == 3 else None), expected)


def test_a_declared_no_data_value_a_hot_pixel_and_a_narrow_range():
    values, expected = with_bits(GREY, 10), GREY.copy()
    values[0, 0], expected[0, 0] = 65535, 255
    assert_shows(tiff(values), expected)
    expected[0, 0] = 0
    assert_shows(tiff(values, extratags=[(42113, "s", 0, "65535")]), expected)
    assert_shows(tiff(GREY.astype(np.uint16) + 29_000), GREY)
    assert_shows(tiff((GREY.astype(np.int16) - 128).astype(np.int8)), GREY)
    assert_shows(tiff(with_bits(GREY, 32, np.uint32)), GREY)
    assert_shows(tiff(~with_bits(GREY, 16), photometric="miniswhite"), GREY)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("bands", [3, 4, 7])
@pytest.mark.parametrize("layout", ["contig", "separate"])
def test_of_several_bands_the_first_three_are_shown(kind, bands, layout):
    values = np.dstack([COPY, *[GREY] * (bands - 3)]).astype(kind)
    values = values if layout == "contig" else np.moveaxis(values, -1, 0)
    assert_shows(tiff(values, photometric="minisblack", planarconfig=layout), COPY)


def test_alpha_and_orientation_hold_for_deep_pictures():
    values = np.dstack([with_bits(COPY, 10), np.full(GREY.shape, 65535, np.uint16)])
    values[:4, :, 3], (expected := COPY.copy())[:4] = 0, 255
    assert_shows(io.BytesIO(imagecodecs.png_encode(values)), expected)
    turned = tiff(np.rot90(values), photometric="rgb", extratags=[(274, "H", 1, 6)])
    assert_shows(turned, expected)


def test_without_imagecodecs_pillow_reads_what_it_can_and_the_rest_names_the_extra(tmp_path):
    (tmp_path / "a.tif").write_bytes(tiff(with_bits(COPY, 10), compression="lzw").getvalue())
    floats = tiff(COPY.astype(np.float32), photometric="rgb", compression="lzw")
    (tmp_path / "b.tif").write_bytes(floats.getvalue())
    script = (
        "import sys; sys.modules['imagecodecs'] = None\n"
        "from fewtag.images.decode import decode\n"
        "print(decode(open('a.tif', 'rb'), 64).tobytes().hex(), flush=True)\n"
        "decode(open('b.tif', 'rb'), 64)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert bytes.fromhex(done.stdout.decode()) == COPY.tobytes()
    assert b"pip install imagecodecs" in done.stderr.splitlines()[-1]


def test_a_cut_tiff_is_damaged_and_a_vast_one_is_refused_from_its_header():
    data = tiff(COPY.astype(np.float32), photometric="rgb").getvalue()
    with pytest.raises(ImageError, match="damaged"):
        decode(io.BytesIO(data[:2000]), 16)
    with tifffile.TiffFile(file := io.BytesIO(data), mode="r+") as opened:
        for name in ("ImageWidth", "ImageLength"):
            opened.pages.first.tags[name].overwrite(20_000)
    with pytest.raises(ImageError, match="250 megapixels"):
        decode(file, 16)
