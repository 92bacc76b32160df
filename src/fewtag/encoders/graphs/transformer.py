"""The layers of a pre-norm transformer, for one image or one text at a time.

Eight bits cannot hold a transformer's few outsized channels beside the rest. So the residual
stream and each head's values are rotated, which spreads them over all channels. The rotations
are folded into the weights: they cost nothing to run, and need no calibration images.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtag._common.arrays import Floats
from fewtag.encoders.graphs.builder import Graph, Linear
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.preprocessing import Preprocessing

_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu"}


class Transformer:
    """Its values are (tokens, width), and rotated if the graph is in 8 bits.

    `head_by_head` suits many tokens, for which all heads' logits overflow the processor's cache.
    """

    def __init__(
        self, weights: Weights, config: Mapping[str, Any], int8: bool, head_by_head: bool = False
    ) -> None:
        self._head_by_head = head_by_head
        self.graph, self.weights, self.config = Graph(int8), weights, config
        self.width, self.heads = config["hidden_size"], config["num_attention_heads"]
        random = np.random.default_rng(0)
        self._rotation = _rotation(self.width, random) if int8 else None
        self._head_rotation = _rotation(self.width // self.heads, random) if int8 else None

    def layer(self, name: str) -> Linear:
        weight = self.weights[f"{name}.weight"]
        return Linear(weight.reshape(len(weight), -1).T, self.weights[f"{name}.bias"])

    def rotated(self, vectors: Floats) -> Floats:
        """(..., width), as the residual stream holds them."""
        return _turned(vectors, self._rotation)

    def writing(self, layer: Linear) -> Linear:
        """`layer`, for one whose outputs go into the residual stream."""
        return Linear(self.rotated(layer.weight), self.rotated(layer.bias))

    def reading(self, layer: Linear) -> Linear:
        """`layer`, for one whose inputs come from the residual stream."""
        return Linear(self.rotated(layer.weight.T).T, layer.bias)

    def after_norm(self, norm: str, layer: Linear) -> Linear:
        """What completes the layer norm called `norm` after `standardise`, then does `layer`."""
        return self.reading(self._with_norm(norm, layer))

    def standardise(self, x: str) -> str:
        ones, epsilon = np.ones(self.width), self.config["layer_norm_eps"]
        return self.graph.op("LayerNormalization", x, ones, epsilon=epsilon)

    def embed_patches(self, layer: Linear, preprocessing: Preprocessing) -> str:
        """From the graph's input, pixels (3, side, side) in uint8, to (patches, width)."""
        graph, patch = self.graph, self.config["patch_size"]
        grid = preprocessing.side // patch
        x = graph.op("Slice", "x", *np.array([[0, 0], [grid * patch] * 2, [1, 2]], np.int64))
        x = graph.rearrange(x, (3, grid, patch, grid, patch), (1, 3, 0, 2, 4))
        x = graph.op("Cast", graph.op("Flatten", x, axis=2), to=1)
        mean, std = np.array([preprocessing.mean, preprocessing.std], "f4").repeat(patch**2, 1)
        x = graph.op("Sub", x, 255 * mean)
        return graph.exact(x, self.writing(Linear(layer.weight / (255 * std[:, None]), layer.bias)))

    def attention(self, x: str, norm: str, layers: list[Linear], first: bool) -> str:
        """`x` plus its self-attention. `layers`: the query, key, value and output layers."""
        graph, turn = self.graph, self._head_rotation
        query, key, value, out = layers
        query = query.times((self.width // self.heads) ** -0.5)
        value = Linear(_turned(value.weight, turn), _turned(value.bias, turn))
        out = Linear(_turned(out.weight.T, turn).T, out.bias)
        projections = [self.after_norm(norm, layer) for layer in (query, key, value)]
        projected = graph.linears_after_norm(self.standardise(x), projections)
        if self._head_by_head:
            heads = zip(*(graph.split(one, self.heads) for one in projected), strict=True)
            mixed = graph.op("Concat", *(self._one_head(*parts) for parts in heads), axis=1)
        else:
            queries, keys, values = projected
            logits = graph.op("MatMul", self._by_head(queries), self._by_head(keys, (1, 2, 0)))
            mixed = self.mix(logits, values)
        # Noise added here, the first block's MLP would magnify.
        linear = graph.exact if first else graph.linear
        return graph.op("Add", x, linear(mixed, self.writing(out)))

    def mlp(self, x: str, norm: str, widen: Linear, narrow: Linear, first: bool = False) -> str:
        """`x` plus its MLP. `first`: whether this is the first block."""
        graph, normed = self.graph, self.standardise(x)
        if first and graph.int8:
            # The first block all but ignores the stream's largest channels, and reads its
            # faintest. So it pays for a rotation of its own, of channels sized by their weights.
            layer = self._with_norm(norm, widen)
            sizes = np.linalg.norm(layer.weight, axis=1).clip(1e-12)
            normed = graph.exact(normed, self.reading(self.writing(Linear.of(np.diag(sizes)))))
            levelled = Linear(layer.weight / sizes[:, None], layer.bias)
            hidden = graph.linear(normed, self.reading(levelled))
        else:
            (hidden,) = graph.linears_after_norm(normed, [self.after_norm(norm, widen)])
        hidden = graph.op(_ACTIVATIONS[self.config["hidden_act"]], hidden)
        # On a flat picture, most of the first block's values here would round to zero.
        return graph.op("Add", x, graph.linear_after_gelu(hidden, self.writing(narrow), first))

    def mix(self, logits: str, values: str) -> str:
        """(heads, outputs, tokens) and (tokens, width) to (outputs, width)."""
        mixed = self.graph.op("MatMul", self.graph.op("Softmax", logits), self._by_head(values))
        return self.graph.op("Flatten", self.graph.op("Transpose", mixed, perm=(1, 0, 2)))

    def _one_head(self, queries: str, keys: str, values: str) -> str:
        logits = self.graph.op("Gemm", queries, keys, transB=1)
        return self.graph.op("MatMul", self.graph.op("Softmax", logits), values)

    def _by_head(self, x: str, order: tuple[int, ...] = (1, 0, 2)) -> str:
        return self.graph.rearrange(x, (0, self.heads, -1), order)

    def _with_norm(self, norm: str, layer: Linear) -> Linear:
        gain, shift = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        return Linear(gain[:, None] * layer.weight, shift @ layer.weight + layer.bias)


def _turned(vectors: Floats, rotation: Floats | None) -> Floats:
    """(..., width), with each run of channels as long as `rotation` rotated by it."""
    if rotation is None:
        return vectors
    return (vectors.reshape(-1, len(rotation)) @ rotation).reshape(vectors.shape)


def _rotation(size: int, random: np.random.Generator) -> Floats:
    """(size, size), random and orthogonal. It keeps a row's mean, so layer norm is unaffected."""
    columns = random.standard_normal((2, size, size))
    columns[..., 0] = 1
    first, second = np.linalg.qr(columns)[0]
    return (first @ second.T).astype(np.float32)
