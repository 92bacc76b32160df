"""Camera raw files."""

import io
import sys

import numpy as np
import pytest
from pictures import write_dng
from PIL import Image
from test_images import STORED

from fewtag._common.errors import ImageError
from fewtag.images.collection import collect
from fewtag.images.content import content_digest
from fewtag.images.decode import decode, upright_size

RED = Image.new("RGB", (96, 64), "red")


@pytest.mark.parametrize("orientation", STORED)
def test_a_raw_file_is_its_upright_preview(orientation, tmp_path):
    blocks = np.arange(6).reshape((2, 3) if orientation < 5 else (3, 2)) * 50
    upright = np.kron(blocks, np.ones((32, 32))).astype(np.uint8)
    preview = Image.fromarray(STORED[orientation](upright).copy()).convert("RGB")
    file = io.BytesIO(write_dng(tmp_path / "a.dng", preview, orientation).read_bytes())
    assert upright_size(file) == upright.shape[::-1]
    np.testing.assert_allclose(np.array(decode(file, 64))[..., 0], upright, atol=4)


def test_a_raw_file_without_a_preview_is_developed(tmp_path):
    with write_dng(tmp_path / "a.dng", None, 6).open("rb") as file:
        assert decode(file, 64).size == (32, 48)


def test_a_raw_file_with_a_jpeg_beside_it_is_that_jpeg(tmp_path):
    alone, paired = (write_dng(tmp_path / f"{name}.DNG", RED) for name in "ab")
    RED.save(tmp_path / "b.JPG")
    assert [path.name for path in collect(tmp_path)] == ["a.DNG", "b.DNG", "b.JPG"]
    assert content_digest(paired) == content_digest(tmp_path / "b.JPG") != content_digest(alone)


@pytest.mark.parametrize(
    ("name", "start"), [("a.nef", b"II*\0"), ("a", b"\0\0\0\x18ftypcrx "), ("a.3fr", b"junk")]
)
def test_a_bad_raw_file_or_a_missing_extra_gives_a_reason(name, start, tmp_path, monkeypatch):
    (tmp_path / name).write_bytes(start + bytes(200))
    with (tmp_path / name).open("rb") as file:
        with pytest.raises(ImageError, match="raw file is damaged"):
            decode(file, 16)
        monkeypatch.setitem(sys.modules, "rawpy", None)
        with pytest.raises(ImageError, match="pip install rawpy"):
            decode(file, 16)
