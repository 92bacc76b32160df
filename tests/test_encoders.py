import json
import shutil
import socket
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn.functional import cosine_similarity

from fewtag import FewtagError, Tagger
from fewtag.cli.drawings import draw_set
from fewtag.encoders import generic
from fewtag.encoders.base import PATCH_ENCODER
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.features import Features
from fewtag.encoders.windows import window_layout, window_masks


def opened(name):
    return open_encoder(name, "cpu", Cache())


def noise(count, side):
    return np.random.default_rng(0).integers(256, size=(count, 3, side, side), dtype=np.uint8)


def test_windows_cover_the_grid_at_each_size():
    masks = window_masks(14, (3, 5, 7))
    assert masks.sum(1).tolist() == [196] + [49] * 9 + [16] * 25 + [4] * 49
    assert all(masks[run].any(0).all() for run in window_layout(14, (3, 5, 7)).runs)
    assert np.flatnonzero(masks[-48]).tolist() == [2, 3, 16, 17]


@torch.no_grad()
def test_siglip_regions_are_its_own_head_on_the_windows_patches(tiny):
    from transformers import SiglipModel

    encoder, pixels = opened(tiny), noise(2, 28)
    tower = SiglipModel.from_pretrained(tiny).vision_model
    stock = tower(pixel_values=torch.tensor(pixels) / 127.5 - 1)
    features = encoder.encode_images(pixels)
    np.testing.assert_allclose(features.whole, stock.pooler_output, atol=1e-5, rtol=1e-4)
    for region, mask in enumerate(window_masks(7, encoder.windows_across)[1:]):
        alone = tower.head(stock.last_hidden_state[:, mask])
        assert (
            cosine_similarity(torch.tensor(features.regions[:, region]).float(), alone).min()
            > 0.9995
        )


@torch.no_grad()
def test_a_convolutional_network_gives_its_pooled_output(tiny_resnet):
    from transformers import AutoModel

    pixels = noise(2, 28)
    stock = AutoModel.from_pretrained(tiny_resnet)(
        pixel_values=torch.tensor(pixels) / 127.5 - 1
    ).pooler_output
    np.testing.assert_allclose(
        opened(tiny_resnet).encode_images(pixels).whole, stock.flatten(1), atol=1e-5
    )


def test_identity_follows_weights_and_preprocessing_not_place(tiny_resnet, tmp_path):
    copy = shutil.copytree(tiny_resnet, tmp_path / "copy")
    tags = [opened(tiny_resnet).cache_tag, opened(copy).cache_tag]
    settings = copy / "preprocessor_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"image_std": [0.3] * 3}))
    tags.append(opened(copy).cache_tag)
    tensors = {key: value + 1 for key, value in load_file(copy / "model.safetensors").items()}
    save_file(tensors, copy / "model.safetensors")
    tags.append(opened(copy).cache_tag)
    assert tags[0] == tags[1]
    assert len(set(tags)) == 3


def test_incomplete_or_pickled_weights_are_refused(tiny_resnet, tmp_path):
    copy = shutil.copytree(tiny_resnet, tmp_path / "copy")
    save_file({"other": torch.zeros(1)}, copy / "model.safetensors")
    with pytest.raises(FewtagError, match="lack"):
        opened(copy).encode_images(noise(1, 28))
    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(FewtagError, match="safetensors"):
        opened(copy)


def test_half_precision_is_close_and_redoes_what_overflows(tiny):
    exact, pixels = opened(tiny), noise(2, 28)
    half, wanted = exact.in_half_precision(), exact.encode_images(pixels)
    assert half.cache_tag != exact.cache_tag
    assert 0 < np.abs(half.encode_images(pixels).whole - wanted.whole).max() < 0.05
    for encoder in (exact, half):
        encoder.network.tower.embeddings.patch_embedding.weight.data *= 1e6
    np.testing.assert_allclose(
        *(one.encode_images(pixels).whole for one in (half, exact)), atol=1e-5
    )


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory (MPS allocated: ")]
)
@pytest.mark.parametrize("room", [3, 0])
def test_batches_shrink_when_memory_runs_out(room, error, shop, tiny, tmp_path):
    encoder, paths, sizes = opened(tiny), sorted(shop.truth)[:20], []
    (wanted,) = CachedEncoder(encoder, Cache(tmp_path / "other")).blocks(paths)

    def limit(module, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room:
            raise error

    encoder.network.register_forward_pre_hook(limit)
    blocks = CachedEncoder(encoder, Cache()).blocks(paths)
    if not room:
        with pytest.raises(FewtagError, match="does not fit in the memory"):
            next(blocks)
        return
    np.testing.assert_allclose(next(blocks).features.whole, wanted.features.whole, atol=1e-5)
    assert sizes == [8, 4, *[2] * 10]


def test_generic_photos_have_the_statistics_they_were_summarised_from():
    random, layout = np.random.default_rng(0), window_layout(14, (2,))
    vectors = 3 + random.standard_normal((2000, 1, 8)) * np.linspace(0.2, 1, 8)
    real = Features.of(vectors + 0.3 * random.standard_normal((2000, 5, 8)), layout)
    drawn = generic.draw(generic.summarise(real), layout, 2000, random)
    for moment in (np.mean, np.std):
        one, other = (moment(features.unit_vectors(), 0) for features in (real, drawn))
        np.testing.assert_allclose(one, other, atol=0.015)


@pytest.mark.weights
def test_default_encoder_demo_names_and_no_network(real, real_weights, run, tmp_path, monkeypatch):
    real_weights(PATCH_ENCODER)

    def refuse(*arguments):
        raise AssertionError("the network was used")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    out = run("demo", "--keep", tmp_path / "demo").out
    assert out.count("| right") >= 20
    assert "no benchmark" in out

    truth, pictures = draw_set(tmp_path / "again"), tmp_path / "demo/pictures"
    assert len(generic.generic_photos(opened(None))) > 0
    for images in (pictures, None):
        tagger = Tagger.fit(images=images, labels=["car", "K1 = balloon"])
        results = list(tagger.tag(pictures))
        for label, thing in (("car", "car"), ("K1", "balloon")):
            right = [(label in one.labels) == (thing in truth[one.image.name]) for one in results]
            assert np.mean(right) > 0.7


@pytest.mark.weights
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "microsoft/resnet-50"])
@torch.no_grad()
def test_other_encoders_match_transformers(real_weights, name, tmp_path):
    from transformers import AutoModel

    folder = real_weights(name)
    draw_set(tmp_path, pictures=1)
    settings = json.loads((folder / "preprocessor_config.json").read_text())
    image = Image.open(tmp_path / "pictures/01.png").resize((224, 224), settings["resample"])
    inputs = (np.array(image) / 255 - settings["image_mean"]) / settings["image_std"]
    stock = AutoModel.from_pretrained(folder)(torch.tensor(inputs).permute(2, 0, 1)[None].float())
    encoder = opened(name)
    with (tmp_path / "pictures/01.png").open("rb") as file:
        features = encoder.encode_images(encoder.preprocessing.read(file)[None])
    np.testing.assert_allclose(features.whole, stock.pooler_output.flatten(1), atol=1e-3, rtol=1e-3)
    assert len(features.to_bytes()) < 70_000


@pytest.mark.weights
def test_timm_encoder_matches_timm_and_trains(real_weights, corpus, run, tmp_path):
    timm = pytest.importorskip("timm", reason="needs the timm extra: run `make test-timm`")
    name = "timm/resnet18.a1_in1k"
    real_weights(name)
    encoder, pixels = opened(name), noise(2, 224)
    stock = timm.create_model(f"hf_hub:{name}", pretrained=True, num_classes=0).eval()
    settings = timm.data.resolve_model_data_config(stock)
    mean, std = (torch.tensor(settings[key])[:, None, None] for key in ("mean", "std"))
    expected = stock((torch.tensor(pixels) / 255 - mean) / std).detach()
    np.testing.assert_allclose(encoder.encode_images(pixels).whole, expected, atol=1e-4, rtol=1e-3)

    model, out = tmp_path / "m.safetensors", tmp_path / "tags.jsonl"
    options = ["--split", "all", "--method", "laso", "--encoder", name, "--episodes", 2]
    run("train", corpus.table, *options, "--fine-tune", "--out", model)
    draw_set(tmp_path, pictures=2)
    examples = tmp_path / "examples.csv"
    run("tag", tmp_path / "pictures", "--examples", examples, "--model", model, "--out", out)
    assert len(out.read_text().splitlines()) == 2


def test_timm_without_its_extra_names_the_cure(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "timm", None)
    settings = {
        "input_size": [3, 8, 8],
        "interpolation": "bicubic",
        "mean": [0] * 3,
        "std": [1] * 3,
    }
    config = {"architecture": "resnet18", "num_features": 512, "pretrained_cfg": settings}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_file({}, tmp_path / "model.safetensors")
    with pytest.raises(FewtagError, match="timm extra"):
        opened(tmp_path).encode_images(noise(1, 8))
