"""`--fast`: the same weights on fewer tokens."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from fewtag import FewtagError, Tagger
from fewtag._common.arrays import unit
from fewtag.encoders.backends import fastest
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.generic import generic_photos
from fewtag.encoders.graphs.runtime import onnx_runtime
from fewtag.encoders.views import View
from fewtag.encoders.windows import window_masks


def opened(name, **options):
    return open_encoder(name, "cpu", Cache(), **options)


@torch.no_grad()
def test_both_back_ends_are_transformers_with_the_nearest_positions(tiny):
    from transformers import SiglipModel

    tower = SiglipModel.from_pretrained(tiny).vision_model
    positions = tower.embeddings.position_embedding.weight.T.reshape(1, -1, 7, 7)
    nearest = torch.nn.functional.interpolate(positions, (5, 5), mode="nearest-exact")
    tower.embeddings.interpolate_pos_encoding = lambda *arguments: nearest.flatten(2).mT
    pixels = np.random.default_rng(0).integers(256, size=(2, 3, 20, 20), dtype=np.uint8)
    stock = tower(torch.tensor(pixels) / 127.5 - 1, interpolate_pos_encoding=True).pooler_output
    on_torch = opened(tiny, fast=True)
    on_runtime = pickle.loads(pickle.dumps(fastest(on_torch, Cache())))
    first, second = (encoder.encode_images(pixels) for encoder in (on_torch, on_runtime))
    np.testing.assert_allclose(first.whole, stock, atol=1e-4)
    np.testing.assert_allclose(second.unit_vectors(), first.unit_vectors(), atol=0.01)


def test_a_stored_identity_opens_as_it_was_made(tiny):
    full, fast = opened(tiny), opened(tiny, fast=True)
    assert full.cache_tag != fast.cache_tag
    assert opened(None, expected=fast.identity).cache_tag == fast.cache_tag
    assert opened(None, expected=fast.identity, fast=True).cache_tag == fast.cache_tag
    assert opened(None, expected=full.identity).cache_tag == full.cache_tag
    with pytest.raises(FewtagError, match="made without --fast"):
        opened(None, expected=full.identity, fast=True)


def test_only_a_siglip_can_be_fast(tiny_resnet):
    with pytest.raises(FewtagError, match="--fast needs"):
        opened(tiny_resnet, fast=True)


@pytest.mark.weights
def test_the_default_encoder_keeps_names_tiles_patches_and_generic_photos(real, tmp_path):
    encoder = CachedEncoder(fastest(opened(None, fast=True), Cache()), Cache())
    assert encoder.main.int8
    masks = window_masks(9, encoder.main.base.windows_across)
    assert all(masks[run].any(0).all() for run in encoder.main.layout.runs)
    assert len(generic_photos(encoder.main)) > 0

    picture = Image.new("RGB", (400, 200), "red")
    picture.paste("blue", (200, 0, 400, 200))
    picture.save(tmp_path / "halves.png")
    (block,) = encoder.blocks([tmp_path / "halves.png"])
    halves = block.pictures.views([View(frame=(0, 0, 0.5, 1)), View(frame=(0.5, 0, 1, 1))])
    texts = unit(encoder.texts(["the colour red", "the colour blue"]))
    assert [(half.whole @ texts.T).argmax() for half in halves] == [0, 1]
    assert block.pictures.offers(View("patches"))


@pytest.mark.parametrize("detail", [1, 2])
def test_a_fast_tagger_is_saved_updated_and_exported_as_fast(shop, tiny, tmp_path, detail):
    fitted = Tagger.fit(shop.examples, shop.photos, encoder=tiny, fast=True, detail=detail)
    fitted.save(tmp_path / "t.fewtag")
    tagger = Tagger.load(tmp_path / "t.fewtag").update(labels=["teal"])
    assert tagger.encoder.main.preprocessing.side == 20
    tagger.export(tmp_path / "t.onnx")
    session = onnx_runtime().InferenceSession(tmp_path / "t.onnx")
    differences = []
    for result in tagger.tag(sorted(shop.truth)[:8]):
        (scores,) = session.run(["scores"], {"image": np.array(Image.open(result.image))})
        differences.append(scores - list(result.scores.values()))
    assert np.abs(differences).mean() < 0.01
