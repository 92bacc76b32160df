"""The fast paths give the right answers. How fast they are is for `benchmarks/`."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from pictures import paint
from torch.nn.functional import cosine_similarity

from fewtag import FewtagError, Tagger
from fewtag.encoders import backends, digests
from fewtag.encoders.base import DEFAULT_ENCODER, Encoder
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.int8.encoder import Int8Encoder
from fewtag.encoders.int8.graph import Graph, Linear, quantise
from fewtag.encoders.int8.runtime import load_graph
from fewtag.encoders.int8.tokens import Tokens


@pytest.fixture
def int8(monkeypatch):
    """Lets the tiny encoder take the 8-bit path, on any processor."""
    monkeypatch.setattr(backends, "_NARROWEST_FOR_INT8", 0)
    monkeypatch.setattr(backends, "int8_processor", lambda: "any")


def opened(folder):
    return open_encoder(folder, torch.device("cpu"), Cache())


def noise(count):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, 3, 28, 28), generator=generator, dtype=torch.uint8)


def scores(results):
    return np.array([list(result.scores.values()) for result in results])


def test_quantised_weights_cannot_saturate_a_16_bit_sum():
    weight = torch.randn(64, 200, generator=torch.Generator().manual_seed(0)).abs()
    integers, scales = quantise(weight)
    assert (255 * integers.long().view(32, 2, -1).sum(1)).max() <= 2**15 - 1
    assert ((integers * scales - weight).abs() <= 0.501 * scales).all()


def test_a_huge_token_does_not_blur_the_others():
    generator = torch.Generator().manual_seed(0)
    x, weight = torch.randn(6, 64, generator=generator), torch.randn(64, 32, generator=generator)
    x[0] *= 1_000
    graph = Graph()
    run = load_graph(graph.to_bytes((6, 64), graph.gelu_linear("x", Linear.of(weight))))
    assert cosine_similarity(run(x), torch.nn.functional.gelu(x) @ weight).min() > 0.999


def test_int8_matches_transformers_whatever_the_batch(tiny, tmp_path):
    from safetensors.torch import load_file, save_file

    # A new model's norms and biases are all ones and zeros, which would hide a wrong fold.
    folder, generator = shutil.copytree(tiny, tmp_path / "m"), torch.Generator().manual_seed(0)
    weights = load_file(tiny / "model.safetensors")
    for key, value in weights.items():
        weights[key] = value + (value.ndim == 1) * 0.3 * torch.randn(
            value.shape, generator=generator
        )
    save_file(weights, folder / "model.safetensors")
    exact, pixels, texts = opened(folder), noise(3), ["Red", "green blue " * 20]
    fast = Int8Encoder(exact, Cache())
    got, wanted = fast.encode_images(pixels), exact.encode_images(pixels)
    assert cosine_similarity(got.unit_vectors(), wanted.unit_vectors(), dim=-1).min() > 0.999
    assert cosine_similarity(fast.encode_texts(texts), exact.encode_texts(texts)).min() > 0.999
    assert fast.encode_images(pixels[1:2]).to_bytes() == got[1:2].to_bytes()


@pytest.mark.weights
def test_the_pruned_vocabulary_gives_the_tokens_of_transformers(real_weights):
    from transformers import AutoTokenizer

    folder = real_weights(DEFAULT_ENCODER)
    texts = [
        "A photo of a traffic light.",
        "Crème  brûlée",
        "猫 🧑‍🎨 𐎀",
        "<eos> <b>007</b>",
        "x y" * 90,
    ]
    options = {"padding": "max_length", "truncation": True, "max_length": 64}
    wanted = AutoTokenizer.from_pretrained(folder)([text.lower() for text in texts], **options)
    assert Tokens(folder, 64)(texts) == wanted["input_ids"]


def test_the_conversion_and_its_check_happen_once(int8, tiny, monkeypatch):
    first = backends.fastest(opened(tiny), Cache()).encode_images(noise(1))
    monkeypatch.setattr(Int8Encoder, "_convert", None)
    monkeypatch.setattr(Encoder, "encode_images", None)
    again = backends.fastest(opened(tiny), Cache())
    assert again.encode_images(noise(1)).to_bytes() == first.to_bytes()
    assert again.cache_tag != opened(tiny).cache_tag


def test_a_machine_that_computes_wrongly_gets_float32(int8, tiny, monkeypatch, caplog):
    monkeypatch.setattr(Int8Encoder, "encode_texts", lambda self, texts: torch.ones(len(texts), 32))
    assert not isinstance(backends.fastest(opened(tiny), Cache()), Int8Encoder)
    assert "Using float32" in caplog.text


@pytest.mark.parametrize(
    ("machine", "vectors", "able"),
    [
        ("x86_64", "AVX2", True),
        ("AMD64", "AVX512", True),
        ("arm64", "DEFAULT", True),
        ("x86_64", "DEFAULT", False),
    ],
)
def test_the_processor_decides(machine, vectors, able, monkeypatch):
    monkeypatch.setattr(backends.platform, "machine", lambda: machine)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: vectors)
    assert bool(backends.int8_processor()) == able


def test_a_tagger_moves_between_back_ends(int8, shop, tiny, tmp_path, monkeypatch):
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny)
    tagger.save(tmp_path / "t")
    monkeypatch.setenv("FEWTAG_PRECISION", "float32")
    fast, exact = (scores(one.tag(shop.photos)) for one in (tagger, Tagger.load(tmp_path / "t")))
    assert 0 < np.abs(fast - exact).mean() < 0.02
    monkeypatch.setenv("FEWTAG_PRECISION", "high")
    with pytest.raises(FewtagError, match="auto or float32"):
        Tagger.load(tmp_path / "t")


def test_the_runtime_is_loaded_with_its_telemetry_off():
    code = (
        "import os, sys, fewtag.tagging.tagger, fewtag.encoders.int8.runtime as r;"
        "assert 'onnxruntime' not in sys.modules; r.onnx_runtime();"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_half_precision_is_close_and_redoes_what_overflows(tiny):
    exact, pixels = opened(tiny), noise(2)
    half, wanted = exact.in_half_precision(), exact.encode_images(pixels)
    assert half.cache_tag != exact.cache_tag
    assert 0 < (half.encode_images(pixels).whole - wanted.whole).abs().max() < 0.05
    for encoder in (exact, half):
        encoder.network.tower.embeddings.patch_embedding.weight.data *= 1e6
    torch.testing.assert_close(half.encode_images(pixels).whole, exact.encode_images(pixels).whole)


@pytest.mark.parametrize("room", [3, 0])
def test_batches_shrink_when_memory_runs_out(room, shop, tiny, tmp_path):
    encoder, paths, sizes = opened(tiny), sorted(shop.truth)[:20], []
    (wanted,) = CachedEncoder(encoder, Cache(tmp_path / "other")).blocks(paths)

    def limit(module, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError

    encoder.network.register_forward_pre_hook(limit)
    blocks = CachedEncoder(encoder, Cache()).blocks(paths)
    if not room:
        with pytest.raises(FewtagError, match="--device cpu"):
            next(blocks)
        return
    torch.testing.assert_close(next(blocks).features.whole, wanted.features.whole)
    assert sizes == [8, 4, *[2] * 10]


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


def test_ray_is_joined_and_never_started(run, shop, tmp_path):
    options = ("--labels", "red", "--out", tmp_path / "t.csv", "--ray", "local")
    assert "HOST:PORT" in run("tag", shop.photos, *options, code=1).err
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot join" in run("tag", shop.photos, *options[:-1], address, code=1).err


def test_ray_gives_the_same_result_although_a_worker_is_killed(shop, tiny_resnet, tmp_path):
    script = Path(__file__).with_name("ray_cluster.py")
    (tmp_path / "photos").mkdir()
    for number, path in enumerate(sorted(shop.truth) * 2):
        shutil.copy(path, tmp_path / f"photos/{number:02}.png")
    (tmp_path / "photos/bad.jpg").touch()
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny_resnet)
    tagger.save(tmp_path / "t.fewtag")
    # Without this file, Ray's head asks the cloud providers' metadata services where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    settings = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback, on Linux too.
    }
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "killed a worker on 127.0.0.1" in done.stdout
    rows = [json.loads(line) for line in (tmp_path / "tags.jsonl").read_text().splitlines()]
    wanted = list(tagger.tag(tmp_path / "photos"))
    assert [(tmp_path / row["image"], row.get("labels", []), row.get("error")) for row in rows] == [
        (one.image, one.labels, one.error) for one in wanted
    ]
    got = [list(row["scores"].values()) for row in rows[:-1]]
    np.testing.assert_allclose(got, scores(wanted[:-1]), atol=1e-3)
