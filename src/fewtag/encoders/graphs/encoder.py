"""Encoders that run graphs made from a model's weights. The cache keeps the 8-bit ones."""

import logging
import threading
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from PIL import Image
from safetensors.numpy import load, save

from fewtag._common.arrays import Arrays, Floats, unit
from fewtag._common.errors import first_line
from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.devices import int8_processor
from fewtag.encoders.digests import threads
from fewtag.encoders.features import Features
from fewtag.encoders.graphs.runtime import (
    Function,
    MissingRuntimeError,
    load_graph,
    load_lean,
    onnx_runtime,
    runtime_build,
)
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.graphs.tokens import condensed_tokenizer, tokenise
from fewtag.encoders.preprocessing import Pixels
from fewtag.encoders.pretrained import PretrainedEncoder

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)
# Raise it when the graphs change, so that older ones and their features go unused.
_GRAPH_VERSION = 2
_LEAST_COSINE = 0.98
_TOKEN_EMBEDDINGS = "text_model.embeddings.token_embedding.weight"
_TEST_TEXTS = ["a photo of a red boat.", "Crème brûlée"]
Tower = Literal["images", "texts"]


class GraphEncoder(Encoder):
    """`base` on ONNX Runtime. It has the same identity, so a tagger works with either."""

    one_by_one = True

    def __init__(self, base: PretrainedEncoder, cache: Cache, int8: bool) -> None:
        self.base = base
        self.int8 = int8
        self.identity = base.identity
        self.preprocessing = base.preprocessing
        self.device = "cpu"
        self.dim = base.dim
        self.layout = base.layout
        self.cache_tag = cache_key(base.cache_tag, "graph", int8, _GRAPH_VERSION).hex()
        self._cache = cache
        self._graphs: dict[Tower, Function] = {}
        self._loading = {"images": threading.Lock(), "texts": threading.Lock()}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.base, self._cache, self.int8)

    def build_network(self) -> "nn.Module":
        """Return the base's network, for training."""
        return self.base.build_network()

    def encode_images(self, pixels: Pixels) -> Features:
        """Return the features of `pixels` (images, 3, side, side). Each image runs alone."""
        run = self._graph("images")
        vectors = np.stack([run(np.ascontiguousarray(image)) for image in pixels])
        return Features.of(self.checked(vectors), self.layout)

    def in_float32(self) -> Self:
        """Return the same encoder without 8 bits."""
        return type(self)(self.base, self._cache, int8=False)

    def is_faithful(self, tower: Tower) -> bool:
        """Return whether it agrees with float32. That is checked once on each kind of processor."""

        def check() -> bytes:
            exact = self.in_float32()._test_vectors(tower)
            cosine = (exact * self._test_vectors(tower)).sum(-1).mean()
            if cosine < _LEAST_COSINE:
                log.warning("In 8 bits the encoder is off (cosine %.3f). Using float32.", cosine)
                return b"bad"
            return b"good"

        key = cache_key(self.cache_tag, "check", tower, int8_processor(), runtime_build())
        try:
            return self._cache.once(key, check, "check") == b"good"
        except MissingRuntimeError:
            raise
        except Exception as error:  # The runtime's errors share no base.
            # The cause may pass, as a lack of memory does, so the next run tries again.
            log.warning("8 bits failed (%s). Using float32 for this run.", first_line(error))
            return False

    @abstractmethod
    def convert(self, tower: Tower) -> Arrays:
        """Return the graph, made from the model's weights."""

    def _test_vectors(self, tower: Tower) -> Floats:
        """Return (..., dim), each of length 1: its answers to made-up inputs."""
        random = np.random.default_rng(0)
        pixels = []
        for side in (3, 12):
            blotches = random.integers(256, size=(side, side, 3), dtype=np.uint8)
            pixels.append(self.preprocessing.resize(Image.fromarray(blotches)))
        return self.encode_images(np.stack(pixels)).unit_vectors()

    def _graph(self, tower: Tower) -> Function:
        with self._loading[tower]:
            if tower not in self._graphs:
                onnx_runtime()
                if self.int8:
                    self._graphs[tower] = load_graph(self._cached_graph(tower))
                else:
                    self._graphs[tower] = load_lean(self.convert(tower))
            return self._graphs[tower]

    def _cached_graph(self, tower: Tower) -> Arrays:
        def convert() -> Arrays:
            log.info("Converting the encoder for %s to 8 bits. The cache keeps the result.", tower)
            return self.convert(tower)

        return self._once(cache_key(self.cache_tag, "graph", tower), convert, "graph")

    def _once(self, key: bytes, make: Callable[[], Arrays], lock: str) -> Arrays:
        return load(self._cache.once(key, lambda: save(make()), lock))


class SiglipEncoder(GraphEncoder):
    """SigLIP's two towers, each converted when it is first needed."""

    reads_text = True

    @staticmethod
    def can_run(base: PretrainedEncoder) -> bool:
        """Return whether `base` is a SigLIP whose layers the graphs have."""
        activations = {base.siglip_config(tower)["hidden_act"] for tower in ("vision", "text")}
        return base.reads_text and activations <= {"gelu", "gelu_pytorch_tanh"}

    def encode_texts(self, texts: list[str]) -> Floats:
        """Return (texts, dim), in the space of the image vectors."""
        return self._text_encoder._text_vectors(texts)

    def convert(self, tower: Tower) -> Arrays:
        """Return the graph, made from the model's weights."""
        from fewtag.encoders.graphs.siglip import image_graph, text_graph

        weights = Weights(self.base.folder)
        if tower == "texts":
            return text_graph(weights, self.base.siglip_config("text"), self.int8)
        config = self.base.siglip_config("vision")
        return image_graph(weights, config, self.preprocessing, self.base.windows_across, self.int8)

    @cached_property
    def _text_encoder(self) -> "SiglipEncoder":
        """Chosen only now, since a saved tagger and labels without names need no texts."""
        if self.base.full_size:  # The text tower is the same, and may be converted already.
            return SiglipEncoder(self.base.full_size, self._cache, self.int8)._text_encoder
        if self.int8 and not self.is_faithful("texts"):
            return self.in_float32()
        return self

    def _test_vectors(self, tower: Tower) -> Floats:
        if tower == "texts":
            return unit(self._text_vectors(_TEST_TEXTS))
        return super()._test_vectors(tower)

    def _text_vectors(self, texts: list[str]) -> Floats:
        # Before the graph, since making both at once would add up their memory.
        key = cache_key(self.base.cache_tag, "tokenizer", _GRAPH_VERSION)
        tokenizer = self._once(key, lambda: condensed_tokenizer(self.base.folder), "tokenizer")
        with threads() as pool:
            embedding_job = pool.submit(self._embed, texts, tokenizer)
            vectors = pool.map(self._graph("texts"), embedding_job.result())
            return self.checked(np.concatenate(list(vectors)))

    def _embed(self, texts: list[str], tokenizer: Arrays) -> list[Floats]:
        """Return (tokens, width) for each text."""
        length = self.base.siglip_config("text")["max_position_embeddings"]
        token_ids = tokenise(texts, tokenizer, self.base.folder, length)
        weights = Weights(self.base.folder)
        return [weights.rows(_TOKEN_EMBEDDINGS, ids) for ids in token_ids]
