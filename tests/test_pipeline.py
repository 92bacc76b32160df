"""From files to cached features: of whole pictures, and of any view of them."""

import hashlib
import os
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pictures import paint
from PIL import Image

from fewtag import FewtagError, Tagger
from fewtag._common.errors import ImageError
from fewtag.encoders import crops, digests
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.views import WHOLE, View

LEFT, CORNER = View(frame=(0, 0, 0.5, 1)), View(frame=(0.5, 0.5, 1, 1))


def cached(folder, cache=None):
    cache = cache or Cache()
    return CachedEncoder(fastest(open_encoder(folder, "cpu", cache), cache), cache)


def pictures_of(encoder, paths):
    (block,) = encoder.blocks(paths)
    return block.pictures


def test_a_view_is_that_part_of_the_upright_picture(tiny, tmp_path):
    quarters = np.uint8([[[250, 0, 0], [0, 250, 0]], [[0, 0, 250], [250, 250, 0]]])
    upright = Image.fromarray(quarters).resize((112, 56), Image.Resampling.NEAREST)
    exif = Image.Exif()
    exif[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    upright.crop((0, 0, 56, 56)).save(tmp_path / "left.png")
    upright.crop((56, 28, 112, 56)).save(tmp_path / "corner.png")
    encoder = cached(tiny)
    turned = pictures_of(encoder, [tmp_path / "turned.png"])
    cut = pictures_of(encoder, [tmp_path / "left.png", tmp_path / "corner.png"]).features()
    left, whole, corner = turned.views([LEFT, WHOLE, CORNER])
    # Resampling a view reads a pixel beyond its edge, which a cut file lacks.
    np.testing.assert_allclose(np.vstack([left.whole, corner.whole]), cut.whole, atol=0.1)
    assert np.abs(whole.whole - cut.whole).max(1).min() > 0.5
    np.testing.assert_allclose(corner.layout.boxes, 0.5 + whole.layout.boxes / 2)
    assert turned.sizes().tolist() == [[112, 56]]


def test_views_share_one_decoding_and_are_cached_by_content(tiny, shop, tmp_path, monkeypatch):
    paths, decodings, decode = sorted(shop.truth)[:5], [], crops.decode_picture
    pictures = pictures_of(cached(tiny), paths)
    monkeypatch.setattr(
        crops, "decode_picture", lambda *given: decodings.append(1) or decode(*given)
    )
    _, corner = pictures.views([LEFT, CORNER])
    assert len(decodings) == 5
    copy = pictures_of(cached(tiny), [Path(shutil.copy(paths[3], tmp_path / "copy.png"))])
    assert copy.features(CORNER).to_bytes() == corner[3:4].to_bytes()
    assert pictures[np.array([4, 1, 4])].features(CORNER).to_bytes() == corner[[4, 1, 4]].to_bytes()
    assert len(pictures[:0].features(CORNER)) == 0
    assert len(decodings) == 5


def test_a_view_does_not_depend_on_the_views_asked_with_it(tiny, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(90, 90, 3), dtype=np.uint8)
    Image.fromarray(noise).resize((2800, 2800)).save(path := tmp_path / "large.jpg")
    speck = View(frame=(0.5, 0.5, 0.505, 0.505))
    alone, together = (
        pictures_of(cached(tiny, Cache(max_bytes=0)), [path]).views(views)[0]
        for views in ([LEFT], [LEFT, speck])
    )
    assert alone.to_bytes() == together.to_bytes()


def test_a_file_that_is_gone_before_a_closer_look_is_named(tiny, shop, tmp_path):
    path = Path(shutil.copy(shop.photos / "001.png", tmp_path))
    pictures = pictures_of(cached(tiny), [path])
    path.unlink()
    with pytest.raises(FewtagError, match=r"001\.png"):
        pictures.features(LEFT)


def test_only_the_default_encoder_offers_patches(tiny, shop):
    pictures = pictures_of(cached(tiny), [shop.photos / "001.png"])
    assert pictures.offers(LEFT)
    assert not pictures.offers(View("patches"))


def test_an_encoder_in_use_can_be_pickled_and_shared_by_threads(tiny, shop):
    encoder, paths = cached(tiny), sorted(shop.truth)
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: pictures_of(encoder, paths).features().to_bytes(), range(4)))
    Cache().clear()
    assert found == {pictures_of(pickle.loads(pickle.dumps(encoder)), paths).features().to_bytes()}


def test_hashing_keeps_the_order_and_names_failures(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_HASHED_AT_ONCE", 3)
    paths = sorted(shop.truth)[:7]
    *found, (_, failure) = digests.hashed([*paths, tmp_path / "gone.png"], Cache())
    assert found == [(path, hashlib.sha256(path.read_bytes()).hexdigest()) for path in paths]
    assert isinstance(failure, ImageError)


def test_a_second_run_opens_only_changed_files(shop, tiny, tmp_path, monkeypatch):
    root = shutil.copytree(shop.root, tmp_path / "shop")
    monkeypatch.setattr(digests, "SETTLED_NANOSECONDS", 0)
    opened_files, original = set(), Path.open
    monkeypatch.setattr(
        Path, "open", lambda path, *a, **k: opened_files.add(path) or original(path, *a, **k)
    )

    def images_opened():
        opened_files.clear()
        list(Tagger.fit(root / "examples.csv", root / "photos", encoder=tiny).tag(root / "photos"))
        return [path.name for path in opened_files if path.suffix == ".png"]

    assert len(images_opened()) == 14 + 48
    assert images_opened() == []
    edited, before = root / "photos/001.png", (root / "photos/001.png").stat()
    time.sleep(0.02)
    paint(edited, ["black"], np.random.default_rng(0))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert images_opened() == ["001.png"]


def test_results_stream_from_an_endless_input(shop, tiny):
    tagger, taken = Tagger.fit(shop.examples, encoder=tiny), []

    def endless():
        while True:
            taken.append(1)
            yield shop.photos / "001.png"

    assert next(tagger.tag(endless())).scores
    assert len(taken) <= 128


def test_a_closer_look_hashes_no_file_again(tiny, shop, monkeypatch):
    pictures = pictures_of(cached(tiny), sorted(shop.truth)[:5])
    monkeypatch.setattr(digests, "content_digest", None)
    assert len(pictures[1:4].features(LEFT)) == 3
    assert pictures.sizes().tolist() == [[32, 32]] * 5


def store_as_the_last_release(encoder, path, features):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    key = cache_key(encoder.main.cache_tag, digest, [0.0, 0.0, 1.0, 1.0])
    encoder.cache.put({key: features.to_bytes()})


def test_older_features_serve_only_pictures_that_are_still_decoded_alike(tiny, shop, tmp_path):
    encoder = cached(tiny)
    old = pictures_of(encoder, [shop.photos / "001.png"]).features()
    for ink in ("white", "black"):
        icon = Image.new("RGBA", (32, 32))
        icon.paste(ink, (8, 8, 24, 24))
        icon.save(tmp_path / f"{ink}.png")
    Image.open(shop.photos / "002.png").save(tmp_path / "cut.jpg", progressive=True)
    data = (tmp_path / "cut.jpg").read_bytes()
    (tmp_path / "cut.jpg").write_bytes(data[: data.rindex(b"\xff\xc4")])
    paths = [tmp_path / name for name in ("black.png", "white.png", "cut.jpg")]
    for path in paths:
        store_as_the_last_release(encoder, path, old)
    fresh = pictures_of(cached(tiny, Cache(tmp_path / "other")), paths[1:2]).features()
    for _ in range(2):
        (block,) = encoder.blocks(paths)
        assert block.features[:1].to_bytes() == old.to_bytes()
        assert block.features[1:].to_bytes() == fresh.to_bytes()
        assert "truncated" in block.errors[paths[2]]


@pytest.mark.parametrize("suffix", [".tif", ".gif", ".webp", ".png"])
def test_later_pages_and_frames_are_counted_once_in_every_run(suffix, tiny, shop, tmp_path, caplog):
    first, *later = (Image.new("RGB", (32, 32), colour) for colour in ("red", "green", "blue"))
    first.save(tmp_path / f"scan{suffix}", save_all=True, append_images=later)
    first.save(tmp_path / f"single{suffix}")
    for _ in range(2):
        caplog.clear()
        results = list(Tagger.fit(shop.examples, tmp_path, encoder=tiny).tag(tmp_path))
        assert [result.error for result in results] == [None, None]
        assert caplog.text.count(f"scan{suffix}, 2 in all") == 1
        assert "single" not in caplog.text


def test_a_tiffs_reduced_copies_are_no_pages(tiny, tmp_path, caplog):
    with tifffile.TiffWriter(tmp_path / "map.tif") as file:
        file.write(np.zeros((32, 32), np.uint8))
        file.write(np.zeros((16, 16), np.uint8), subfiletype=1)
    assert len(pictures_of(cached(tiny), [tmp_path / "map.tif"])) == 1
    assert "Left out" not in caplog.text
