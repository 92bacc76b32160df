"""A pretrained SigLIP that runs its 8-bit graphs, which are kept in the cache."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Literal

import torch
from safetensors import safe_open
from torch import Tensor, nn

from fewtag.encoders.base import Encoder
from fewtag.encoders.cache import Cache, cache_key
from fewtag.encoders.features import Features
from fewtag.encoders.int8.runtime import load_graph
from fewtag.encoders.int8.tokens import Tokens
from fewtag.encoders.networks import SiglipImages, SiglipTexts
from fewtag.encoders.pretrained import PretrainedEncoder
from fewtag.encoders.weights import weight_files

log = logging.getLogger(__name__)
# Raise it when the graphs change, so that older ones and their features go unused.
_GRAPH_VERSION = 1
_TOKENS = "text_model.embeddings.token_embedding.weight"
_POSITIONS = "text_model.embeddings.position_embedding.weight"
Side = Literal["images", "texts"]


class Int8Encoder(Encoder):
    """It has `base`'s identity, so a tagger fitted with either works with both."""

    one_by_one = True

    def __init__(self, base: PretrainedEncoder, cache: Cache) -> None:
        self._base, self._cache = base, cache
        self.identity, self.preprocessing = base.identity, base.preprocessing
        self.device, self.dim, self.levels = base.device, base.dim, base.levels
        self.reads_text = True
        self.cache_tag = cache_key(base.cache_tag, "int8", _GRAPH_VERSION).hex()
        self._graphs: dict[Side, Callable[[Tensor], Tensor]] = {}
        self._loading = {"images": threading.Lock(), "texts": threading.Lock()}

    def build_network(self) -> nn.Module:
        return self._base.build_network()

    def encode_images(self, pixels: Tensor) -> Features:
        run = self._graph("images")
        vectors = torch.stack([run(one) for one in self.preprocessing.normalise(pixels)])
        return Features.of(vectors[:, 0], vectors[:, 1:], self.levels)

    def encode_texts(self, texts: list[str]) -> Tensor:
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            loading = pool.submit(self._graph, "texts")
            embedded = [self._rows(_TOKENS, ids) for ids in self._tokens(texts)]
            return torch.cat(list(pool.map(loading.result(), embedded)))

    @cached_property
    def _tokens(self) -> Tokens:
        """Without transformers, whose import takes as long as encoding twenty images."""
        length = self._weights[_POSITIONS].get_slice(_POSITIONS).get_shape()[0]
        return Tokens(self._base.folder, length)

    @cached_property
    def _weights(self) -> dict[str, safe_open]:
        files = [safe_open(path, "pt") for path in weight_files(self._base.folder)]
        return {key: file for file in files for key in file.offset_keys()}

    def _rows(self, key: str, rows: list[int]) -> Tensor:
        """(rows, width), read without the rest of a table that may take a gigabyte."""
        table = self._weights[key].get_slice(key)
        return torch.cat([table[row : row + 1] for row in rows]).float()

    def _graph(self, side: Side) -> Callable[[Tensor], Tensor]:
        with self._loading[side]:
            if side not in self._graphs:
                key = cache_key(self.cache_tag, "graph", side)
                if not (graph := self._cache.get([key]).get(key)):
                    graph = self._convert(side)
                    self._cache.put({key: graph})
                self._graphs[side] = load_graph(graph)
            return self._graphs[side]

    def _convert(self, side: Side) -> bytes:
        from fewtag.encoders.int8.siglip import image_graph, text_graph

        log.info("Converting the encoder for %s to 8 bits. The cache keeps the result.", side)
        if side == "images":
            return image_graph(SiglipImages(self._base.folder).tower, self.levels)
        model = SiglipTexts(self._base.folder).model
        return text_graph(getattr(model, "text_model", model))
