"""The graphs give the answers of transformers. How fast they are is for `benchmarks/`."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from fewtag import FewtagError, Tagger
from fewtag._common.arrays import unit
from fewtag.cli.drawings import draw_set
from fewtag.encoders import backends, devices
from fewtag.encoders.base import DEFAULT_ENCODER, DEFAULT_FINGERPRINT, PATCH_ENCODER
from fewtag.encoders.cache import Cache
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.graphs.builder import Graph, Linear, quantise
from fewtag.encoders.graphs.encoder import SiglipEncoder
from fewtag.encoders.graphs.runtime import load_graph
from fewtag.encoders.graphs.tokens import condensed_tokenizer, tokenise
from fewtag.encoders.patches import PatchEncoder
from fewtag.encoders.views import View


@pytest.fixture
def int8(monkeypatch):
    """Lets the tiny encoder take the 8-bit path, on any processor."""
    monkeypatch.setattr(backends, "_NARROWEST_FOR_INT8", 0)
    monkeypatch.setattr(backends, "int8_processor", lambda: "any")


def opened(folder):
    return open_encoder(folder, "cpu", Cache())


def fastest(folder):
    return backends.fastest(opened(folder), Cache())


def noise(count):
    return np.random.default_rng(0).integers(256, size=(count, 3, 28, 28), dtype=np.uint8)


def cosines(one, other):
    return (unit(one) * unit(other)).sum(-1)


def changed(tiny, folder, change):
    weights = load_file(shutil.copytree(tiny, folder) / "model.safetensors")
    save_file({key: change(value) for key, value in weights.items()}, folder / "model.safetensors")
    return folder


def test_quantised_weights_cannot_saturate_a_16_bit_sum():
    weight = np.abs(np.random.default_rng(0).standard_normal((64, 200)))
    integers, scales = quantise(weight)
    assert (255 * integers.astype(int).reshape(32, 2, -1).sum(1)).max() <= 2**15 - 1
    assert (np.abs(integers * scales - weight) <= 0.501 * scales).all()


def test_a_huge_token_does_not_blur_the_others():
    random = np.random.default_rng(0)
    x, weight = (random.standard_normal(shape, np.float32) for shape in ((6, 64), (64, 32)))
    x[0] *= 1_000
    x, graph = x.clip(-0.17), Graph(int8=True)
    output = graph.linear_after_gelu("x", Linear.of(weight))
    run = load_graph(graph.finish(np.float32, (6, 64), output))
    assert cosines(run(x), x @ weight).min() > 0.999


@pytest.mark.parametrize(("eight_bits", "least"), [(True, 0.999), (False, 0.99999)])
def test_graphs_match_transformers_whatever_the_batch(eight_bits, least, tiny, tmp_path):
    # A new model's norms and biases are all ones and zeros, which would hide a wrong fold.
    random = np.random.default_rng(0)
    folder = changed(
        tiny,
        tmp_path / "m",
        lambda one: one + (one.ndim == 1) * 0.3 * random.standard_normal(one.shape, np.float32),
    )
    stock, pixels, texts = opened(folder), noise(3), ["Red", "green blue " * 20]
    ours = SiglipEncoder(stock, Cache(), eight_bits)
    got, wanted = ours.encode_images(pixels), stock.encode_images(pixels)
    assert cosines(got.unit_vectors(), wanted.unit_vectors()).min() > least
    assert cosines(ours.encode_texts(texts), stock.encode_texts(texts)).min() > least
    assert ours.encode_images(pixels[1:2]).to_bytes() == got[1:2].to_bytes()


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_weights_may_be_stored_in_half_precision(kind, tiny, tmp_path):
    import torch
    from safetensors.torch import load_file, save_file

    path = shutil.copytree(tiny, tmp_path / "m") / "model.safetensors"
    save_file({key: one.to(getattr(torch, kind)) for key, one in load_file(path).items()}, path)
    half, full = fastest(path.parent), fastest(tiny)
    assert cosines(half.encode_texts(["red"]), full.encode_texts(["red"])) > 0.999
    assert cosines(*(one.encode_images(noise(1)).whole for one in (half, full))) > 0.999


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: save_file({"other": np.zeros(1)}, path), "lack"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "Fetch it again"),
        (
            lambda path: save_file({k: v * np.nan for k, v in load_file(path).items()}, path),
            "not num",
        ),
    ],
)
def test_damaged_weights_are_refused(damage, words, tiny, tmp_path):
    damage(shutil.copytree(tiny, tmp_path / "m") / "model.safetensors")
    with pytest.raises(FewtagError, match=words):
        fastest(tmp_path / "m").encode_images(noise(1))


def test_the_conversion_and_its_check_happen_once(int8, tiny, monkeypatch):
    first = fastest(tiny).encode_images(noise(1))
    monkeypatch.setattr(SiglipEncoder, "convert", None)
    again = fastest(tiny)
    assert again.encode_images(noise(1)).to_bytes() == first.to_bytes()
    monkeypatch.setenv("FEWTAG_PRECISION", "float32")
    assert len({one.cache_tag for one in (again, fastest(tiny), opened(tiny))}) == 3


@pytest.mark.parametrize("side", ["images", "texts"])
def test_a_side_that_computes_wrongly_gets_float32(side, int8, tiny, monkeypatch, caplog):
    def answer(encoder):
        texts = side == "texts"
        return encoder.encode_texts(["red"]) if texts else encoder.encode_images(noise(1)).whole

    def vectors(self, tested):
        return np.eye(2)[int(self.int8 and tested == side)]

    with monkeypatch.context() as broken:
        broken.setattr(SiglipEncoder, "_test_vectors", vectors)
        answer(fastest(tiny))
    assert "Using float32" in caplog.text
    assert (answer(fastest(tiny)) == answer(fastest(tiny).in_float32())).all()


def test_encoding_images_leaves_the_text_side_alone(int8, tiny, monkeypatch):
    monkeypatch.setattr("fewtag.encoders.graphs.siglip.text_graph", None)
    assert fastest(tiny).int8


@pytest.mark.parametrize("error", [MemoryError, RuntimeError("bad allocation")])
def test_a_passing_error_costs_8_bits_for_one_run_only(error, int8, tiny, monkeypatch, caplog):
    def fail(*arguments):
        raise error

    with monkeypatch.context() as short_of_memory:
        short_of_memory.setattr(SiglipEncoder, "convert", fail)
        assert not fastest(tiny).int8
    assert "for this run" in caplog.text
    assert fastest(tiny).int8


@pytest.mark.parametrize(
    ("machine", "vectors", "able"),
    [
        ("x86_64", ["SSE3", "AVX2"], True),
        ("AMD64", ["X86_V2", "X86_V3"], True),
        ("arm64", ["NEON"], True),
        ("x86_64", ["X86_V2", "AVX"], False),
    ],
)
def test_the_processor_decides(machine, vectors, able, monkeypatch):
    monkeypatch.setattr(devices.platform, "machine", lambda: machine)
    monkeypatch.setattr(devices, "_vector_extensions", lambda: vectors)
    assert bool(devices.int8_processor()) == able


def scores(results):
    return np.array([list(result.scores.values()) for result in results])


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
        "import os, sys, fewtag.tagging.tagger, fewtag.encoders.graphs.runtime as r;"
        "assert 'onnxruntime' not in sys.modules; r.onnx_runtime();"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.weights
def test_the_pruned_vocabulary_gives_the_tokens_of_transformers(real_weights):
    from transformers import AutoTokenizer

    folder = real_weights(DEFAULT_ENCODER)
    texts = ["A traffic light.", "Crème  brûlée", "Floß 猫 🧑‍🎨 𐎀", "<eos> <b>007</b>", "x y" * 90]
    options = {"padding": "max_length", "truncation": True, "max_length": 64}
    wanted = AutoTokenizer.from_pretrained(folder)([text.lower() for text in texts], **options)
    assert tokenise(texts, condensed_tokenizer(folder), folder, 64) == wanted["input_ids"]


@pytest.mark.weights
def test_the_default_encoder_runs_in_8_bits_and_agrees_with_transformers(real, tmp_path):
    draw_set(tmp_path, pictures=2)
    stock, ours = opened(None), fastest(None)
    assert stock.identity.fingerprint == DEFAULT_FINGERPRINT
    assert ours.int8, "it fell back to float32, which is three times slower"
    pictures = [Image.open(path) for path in (tmp_path / "pictures").iterdir()]
    pixels, texts = np.stack([*map(ours.preprocessing.resize, pictures)]), ["a photo of a fox."]
    found = cosines(*(one.encode_images(pixels).unit_vectors() for one in (ours, stock)))
    assert found[:, 0].min() > 0.99
    assert found.mean() > 0.99
    assert cosines(ours.encode_texts(texts), stock.encode_texts(texts)) > 0.99


@pytest.mark.weights
def test_the_patch_view_gives_the_tokens_of_transformers(real, real_weights, tmp_path):
    import torch
    from transformers import AutoModel

    folder, path = real_weights(PATCH_ENCODER), tmp_path / "pictures/01.png"
    draw_set(tmp_path, pictures=1)
    picture = Image.open(path).resize((448, 448), Image.Resampling.BICUBIC)
    inputs = (np.array(picture) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        batch = torch.tensor(inputs).permute(2, 0, 1)[None].float()
        tokens = AutoModel.from_pretrained(folder)(batch).last_hidden_state[0].numpy()
    wanted = np.delete(tokens, [1, 2, 3, 4], 0)  # The registers.

    exact = PatchEncoder(opened(PATCH_ENCODER), Cache(), int8=False)
    features = exact.encode_images(exact.preprocessing.resize(picture)[None])
    np.testing.assert_allclose(features.whole[0], wanted[0], atol=1e-3)
    assert cosines(features.unit_vectors()[0], wanted).min() > 0.999

    encoder = CachedEncoder(fastest(None), Cache())
    (block,) = encoder.blocks([path])
    assert block.pictures.offers(View("patches"))
    features = block.pictures.features(View("patches"))
    assert encoder.encoder_of(View("patches")).int8
    assert cosines(features.unit_vectors()[0], wanted).mean() > 0.99
    assert (features.layout.boxes[[1, 2, 33]] * 32).tolist() == [
        [0, 0, 1, 1],
        [1, 0, 2, 1],
        [0, 1, 1, 2],
    ]
