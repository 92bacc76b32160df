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
from fewtag.encoders import generic, weights
from fewtag.encoders.base import DEFAULT_ENCODER
from fewtag.encoders.cache import Cache
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.devices import choose_device
from fewtag.encoders.features import Features
from fewtag.encoders.windows import window_masks


def opened(name):
    return open_encoder(name, torch.device("cpu"), Cache())


def noise(count, side):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, 3, side, side), generator=generator, dtype=torch.uint8)


def test_windows_cover_the_grid_at_each_size():
    masks = window_masks(14, (9, 25, 49))
    assert masks.sum(1).tolist() == [196] + [49] * 9 + [16] * 25 + [4] * 49
    assert all(level.any(0).all() for level in masks.split((1, 9, 25, 49)))


@torch.no_grad()
def test_siglip_regions_are_its_own_head_on_the_windows_patches(tiny):
    from transformers import SiglipModel

    encoder, pixels = opened(tiny), noise(2, 28)
    tower = SiglipModel.from_pretrained(tiny).vision_model
    stock = tower(pixel_values=pixels / 127.5 - 1)
    features = encoder.encode_images(pixels)
    torch.testing.assert_close(features.whole, stock.pooler_output, atol=1e-5, rtol=1e-4)
    for region, mask in enumerate(window_masks(7, encoder.levels)[1:]):
        alone = tower.head(stock.last_hidden_state[:, mask])
        assert cosine_similarity(features.regions[:, region].float(), alone).min() > 0.9995


@torch.no_grad()
def test_a_convolutional_network_gives_its_pooled_output(tiny_resnet):
    from transformers import AutoModel

    pixels = noise(2, 28)
    stock = AutoModel.from_pretrained(tiny_resnet)(pixel_values=pixels / 127.5 - 1).pooler_output
    torch.testing.assert_close(opened(tiny_resnet).encode_images(pixels).whole, stock.flatten(1))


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


def test_the_download_is_announced_before_it_starts(tiny, monkeypatch, caplog):
    class File:
        file_size, will_download = 1_530_000_000, True

    def hub(name, dry_run, **options):
        assert dry_run or "1.5 GB" in caplog.text
        return [File] if dry_run else tiny

    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    assert weights.model_folder("someone/model") == tiny


def test_a_refused_download_is_a_short_error(monkeypatch):
    def hub(*arguments, **options):
        raise OSError("403 Forbidden\nand\nmany\nmore lines")

    monkeypatch.setattr("huggingface_hub.snapshot_download", hub)
    with pytest.raises(FewtagError, match=r"someone/model \(403 Forbidden\)"):
        weights.model_folder("someone/model")


def test_the_best_device_is_chosen(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert choose_device().type == "mps"
    with pytest.raises(FewtagError, match="mps, cpu"):
        choose_device("cuda")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [str(choose_device(name)) for name in ("auto", "cuda:1")] == ["cuda:0", "cuda:1"]


def test_generic_photos_have_the_statistics_they_were_summarised_from():
    generator = torch.Generator().manual_seed(0)
    vectors = 3 + torch.randn(2000, 1, 8, generator=generator) * torch.linspace(0.2, 1, 8)
    vectors = vectors + 0.3 * torch.randn(2000, 5, 8, generator=generator)
    real = Features.of(vectors[:, 0], vectors[:, 1:], (4,))
    drawn = generic.draw(generic.summarise(real), 2000, generator)
    for moment in (torch.mean, torch.std):
        one, other = (moment(features.unit_vectors(), 0) for features in (real, drawn))
        torch.testing.assert_close(one, other, atol=0.015, rtol=0)


@pytest.mark.weights
def test_default_encoder_demo_names_and_no_network(real_weights, run, tmp_path, monkeypatch):
    real_weights(DEFAULT_ENCODER)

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
    torch.testing.assert_close(features.whole, stock.pooler_output.flatten(1), atol=1e-3, rtol=1e-3)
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
    expected = stock((pixels / 255 - mean) / std).detach()
    torch.testing.assert_close(encoder.encode_images(pixels).whole, expected, atol=1e-4, rtol=1e-3)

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
    with pytest.raises(FewtagError, match="pip install timm"):
        opened(tmp_path).encode_images(noise(1, 8))
