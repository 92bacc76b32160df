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
from fewtag.encoders.graphs.runtime import Function, load_graph, load_lean, runtime_build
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
_TOKENS = "text_model.embeddings.token_embedding.weight"
_TEST_TEXTS = ["a photo of a red boat.", "Crème brûlée"]
Side = Literal["images", "texts"]


class GraphEncoder(Encoder):
    """It has `base`'s identity, so a tagger fitted with either works with both."""

    one_by_one = True

    def __init__(self, base: PretrainedEncoder, cache: Cache, int8: bool) -> None:
        self.base, self.int8, self._cache = base, int8, cache
        self.identity, self.preprocessing = base.identity, base.preprocessing
        self.device, self.dim, self.layout = "cpu", base.dim, base.layout
        self.cache_tag = cache_key(base.cache_tag, "graph", int8, _GRAPH_VERSION).hex()
        self._graphs: dict[Side, Function] = {}
        self._loading = {"images": threading.Lock(), "texts": threading.Lock()}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.base, self._cache, self.int8)

    def build_network(self) -> "nn.Module":
        return self.base.build_network()

    def encode_images(self, pixels: Pixels) -> Features:
        run = self._graph("images")
        vectors = np.stack([run(np.ascontiguousarray(one)) for one in pixels])
        return Features.of(self.checked(vectors), self.layout)

    def in_float32(self) -> Self:
        return type(self)(self.base, self._cache, int8=False)

    def is_faithful(self, side: Side) -> bool:
        """Whether it agrees with float32, which is checked once on each kind of processor."""

        def check() -> bytes:
            wanted = self.in_float32()._test_vectors(side)
            cosine = (wanted * self._test_vectors(side)).sum(-1).mean()
            if cosine < _LEAST_COSINE:
                log.warning("In 8 bits the encoder is off (cosine %.3f). Using float32.", cosine)
                return b"bad"
            return b"good"

        key = cache_key(self.cache_tag, "check", side, int8_processor(), runtime_build())
        try:
            return self._cache.once(key, check, "check") == b"good"
        except Exception as error:  # The runtime's errors share no base.
            # The cause may pass, as a lack of memory does, so the next run tries again.
            log.warning("8 bits failed (%s). Using float32 for this run.", first_line(error))
            return False

    def _test_vectors(self, side: Side) -> Floats:
        """(..., dim), each of length 1: its answers to made-up inputs."""
        random = np.random.default_rng(0)
        pictures = (random.integers(256, size=(n, n, 3), dtype=np.uint8) for n in (3, 12))
        pixels = np.stack([self.preprocessing.resize(Image.fromarray(one)) for one in pictures])
        return self.encode_images(pixels).unit_vectors()

    @abstractmethod
    def convert(self, side: Side) -> Arrays:
        """The graph, from the model's weights."""

    def _graph(self, side: Side) -> Function:
        with self._loading[side]:
            if side not in self._graphs:
                self._graphs[side] = (
                    load_graph(self._stored(side)) if self.int8 else load_lean(self.convert(side))
                )
            return self._graphs[side]

    def _stored(self, side: Side) -> Arrays:
        def converted() -> Arrays:
            log.info("Converting the encoder for %s to 8 bits. The cache keeps the result.", side)
            return self.convert(side)

        return self._once(cache_key(self.cache_tag, "graph", side), converted, "graph")

    def _once(self, key: bytes, make: Callable[[], Arrays], lock: str) -> Arrays:
        return load(self._cache.once(key, lambda: save(make()), lock))


class SiglipEncoder(GraphEncoder):
    reads_text = True

    @staticmethod
    def can_run(base: PretrainedEncoder) -> bool:
        activations = {base.siglip_config(side)["hidden_act"] for side in ("vision", "text")}
        return base.reads_text and activations <= {"gelu", "gelu_pytorch_tanh"}

    def encode_texts(self, texts: list[str]) -> Floats:
        return self._text_side._text_vectors(texts)

    def convert(self, side: Side) -> Arrays:
        from fewtag.encoders.graphs.siglip import image_graph, text_graph

        base, weights = self.base, Weights(self.base.folder)
        if side == "texts":
            return text_graph(weights, base.siglip_config("text"), self.int8)
        config = base.siglip_config("vision")
        return image_graph(weights, config, self.preprocessing, base.windows_across, self.int8)

    @cached_property
    def _text_side(self) -> "SiglipEncoder":
        """Chosen only now, since a saved tagger and labels without names need no texts."""
        return self if not self.int8 or self.is_faithful("texts") else self.in_float32()

    def _test_vectors(self, side: Side) -> Floats:
        if side == "texts":
            return unit(self._text_vectors(_TEST_TEXTS))
        return super()._test_vectors(side)

    def _text_vectors(self, texts: list[str]) -> Floats:
        # Before the graph, since making both at once would add up their memory.
        key = cache_key(self.base.cache_tag, "tokenizer", _GRAPH_VERSION)
        tokenizer = self._once(key, lambda: condensed_tokenizer(self.base.folder), "tokenizer")
        with threads() as pool:
            embedding = pool.submit(self._embedded, texts, tokenizer)
            vectors = pool.map(self._graph("texts"), embedding.result())
            return self.checked(np.concatenate(list(vectors)))

    def _embedded(self, texts: list[str], tokenizer: Arrays) -> list[Floats]:
        """(tokens, width) for each text."""
        weights, config = Weights(self.base.folder), self.base.siglip_config("text")
        tokens = tokenise(texts, tokenizer, self.base.folder, config["max_position_embeddings"])
        return [weights.rows(_TOKENS, ids) for ids in tokens]
