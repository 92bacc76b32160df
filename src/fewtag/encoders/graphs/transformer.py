"""The layers of a pre-norm transformer, for one image or one text at a time.

Eight bits cannot hold a transformer's few outsized channels beside the rest. So the residual
stream and each head's values are rotated, which spreads them over all channels. The rotations
are folded into the weights: they cost nothing to run, and need no calibration images.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto

from fewtag._common.arrays import Floats
from fewtag.encoders.graphs.builder import Graph, Linear
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.preprocessing import Preprocessing

_ACTIVATIONS = {"gelu": "Gelu", "gelu_pytorch_tanh": "FastGelu"}


class AttentionLayers(NamedTuple):
    """The four linear layers of one attention."""

    query: Linear
    key: Linear
    value: Linear
    output: Linear


class Transformer:
    """Writes layers into `graph`. Its values are (tokens, width), and rotated if in 8 bits.

    `head_by_head` suits many tokens, for which all heads' logits overflow the processor's cache.
    """

    def __init__(
        self, weights: Weights, config: Mapping[str, Any], int8: bool, head_by_head: bool = False
    ) -> None:
        self.graph = Graph(int8)
        self.weights = weights
        self.config = config
        self.width = config["hidden_size"]
        self.heads = config["num_attention_heads"]
        self._head_by_head = head_by_head
        random = np.random.default_rng(0)
        self._rotation = _rotation(self.width, random) if int8 else None
        self._head_rotation = _rotation(self.width // self.heads, random) if int8 else None

    def layer(self, name: str) -> Linear:
        """Return the model's linear layer, or its convolution over patches, called `name`."""
        weight = self.weights[f"{name}.weight"]
        return Linear(weight.reshape(len(weight), -1).T, self.weights[f"{name}.bias"])

    def identity(self) -> Linear:
        """Return a layer that does nothing, into which a rotation or a norm can be folded."""
        return Linear.of(np.eye(self.width, dtype=np.float32))

    def rotated(self, vectors: Floats) -> Floats:
        """Return `vectors` (..., width) as the residual stream holds them."""
        return _rotate(vectors, self._rotation)

    def writing(self, layer: Linear) -> Linear:
        """Return `layer` with outputs that can go into the residual stream."""
        return _rotate_outputs(layer, self._rotation)

    def reading(self, layer: Linear) -> Linear:
        """Return `layer` with inputs that come from the residual stream."""
        return _rotate_inputs(layer, self._rotation)

    def after_norm(self, norm: str, layer: Linear) -> Linear:
        """Return what completes the layer norm `norm` after `standardise`, then does `layer`."""
        return self.reading(self._with_norm(norm, layer))

    def standardise(self, x: str) -> str:
        """Return the layer norm of `x`, without its gain and shift."""
        epsilon = self.config["layer_norm_eps"]
        return self.graph.op("LayerNormalization", x, np.ones(self.width), epsilon=epsilon)

    def embed_patches(self, layer: Linear, preprocessing: Preprocessing) -> str:
        """Return (patches, width) from the graph's input, pixels (3, side, side) in uint8."""
        graph = self.graph
        patch = self.config["patch_size"]
        grid = preprocessing.side // patch
        # Pixels beyond the last whole patch are dropped, as the model's convolution drops them.
        stops = np.array([3, grid * patch, grid * patch], np.int64)
        x = graph.op("Slice", "x", np.zeros(3, np.int64), stops)
        x = graph.rearrange(x, (3, grid, patch, grid, patch), (1, 3, 0, 2, 4))
        x = graph.op("Cast", graph.op("Flatten", x, axis=2), to=TensorProto.FLOAT)
        mean = np.array(preprocessing.mean, np.float32).repeat(patch**2)
        std = np.array(preprocessing.std, np.float32).repeat(patch**2)
        x = graph.op("Sub", x, 255 * mean)
        normalising = Linear(layer.weight / (255 * std[:, None]), layer.bias)
        return graph.exact(x, self.writing(normalising))

    def attention(self, x: str, norm: str, layers: AttentionLayers, is_first: bool) -> str:
        """Return `x` plus its self-attention. `is_first` says that this is the first block."""
        graph = self.graph
        query = layers.query.times((self.width // self.heads) ** -0.5)
        value = _rotate_outputs(layers.value, self._head_rotation)
        output = self.writing(_rotate_inputs(layers.output, self._head_rotation))
        projections = [self.after_norm(norm, layer) for layer in (query, layers.key, value)]
        queries, keys, values = graph.linears_after_norm(self.standardise(x), projections)
        if self._head_by_head:
            mixed = self._attend_head_by_head(queries, keys, values)
        else:
            logits = graph.op("MatMul", self._by_head(queries), self._by_head(keys, (1, 2, 0)))
            mixed = self.mix(logits, values)
        # The first block's MLP would magnify any noise that is added here.
        attended = graph.exact(mixed, output) if is_first else graph.linear(mixed, output)
        return graph.op("Add", x, attended)

    def mlp(self, x: str, norm: str, widen: Linear, narrow: Linear, is_first: bool = False) -> str:
        """Return `x` plus its MLP. `is_first` says that this is the first block."""
        graph = self.graph
        standardised = self.standardise(x)
        if is_first and graph.int8:
            hidden = self._widen_carefully(standardised, self._with_norm(norm, widen))
        else:
            (hidden,) = graph.linears_after_norm(standardised, [self.after_norm(norm, widen)])
        hidden = graph.op(_ACTIVATIONS[self.config["hidden_act"]], hidden)
        # On a flat picture, most of the first block's values here would round to zero.
        narrowed = graph.linear_after_gelu(hidden, self.writing(narrow), twice=is_first)
        return graph.op("Add", x, narrowed)

    def mix(self, logits: str, values: str) -> str:
        """Return (outputs, width), from `logits` (heads, outputs, tokens) and (tokens, width)."""
        graph = self.graph
        mixed = graph.op("MatMul", graph.op("Softmax", logits), self._by_head(values))
        return graph.op("Flatten", graph.op("Transpose", mixed, perm=(1, 0, 2)))

    def _widen_carefully(self, x: str, layer: Linear) -> str:
        """Return `layer` of `x`, for the first block.

        That block all but ignores the stream's largest channels, and reads its faintest. So each
        channel is first scaled, in float32, by the size of its weights, and then rotated again.
        """
        sizes = np.linalg.norm(layer.weight, axis=1).clip(1e-12)
        scaled = self.graph.exact(x, self.reading(self.writing(Linear.of(np.diag(sizes)))))
        levelled = Linear(layer.weight / sizes[:, None], layer.bias)
        return self.graph.linear(scaled, self.reading(levelled))

    def _attend_head_by_head(self, queries: str, keys: str, values: str) -> str:
        graph = self.graph
        head_queries = graph.split(queries, self.heads)
        head_keys = graph.split(keys, self.heads)
        head_values = graph.split(values, self.heads)
        mixed = []
        for head in range(self.heads):
            logits = graph.op("Gemm", head_queries[head], head_keys[head], transB=1)
            mixed.append(graph.op("MatMul", graph.op("Softmax", logits), head_values[head]))
        return graph.op("Concat", *mixed, axis=1)

    def _by_head(self, x: str, order: tuple[int, ...] = (1, 0, 2)) -> str:
        """Return `x` as (tokens, heads, head width), with those axes in `order`."""
        return self.graph.rearrange(x, (0, self.heads, -1), order)

    def _with_norm(self, norm: str, layer: Linear) -> Linear:
        """Return `layer` with the gain and the shift of the layer norm `norm` before it."""
        gain = self.weights[f"{norm}.weight"]
        shift = self.weights[f"{norm}.bias"]
        return Linear(gain[:, None] * layer.weight, shift @ layer.weight + layer.bias)


def _rotate(vectors: Floats, rotation: Floats | None) -> Floats:
    """Return `vectors` (..., width), with each run of channels as long as `rotation` rotated."""
    if rotation is None:
        return vectors
    return (vectors.reshape(-1, len(rotation)) @ rotation).reshape(vectors.shape)


def _rotate_outputs(layer: Linear, rotation: Floats | None) -> Linear:
    return Linear(_rotate(layer.weight, rotation), _rotate(layer.bias, rotation))


def _rotate_inputs(layer: Linear, rotation: Floats | None) -> Linear:
    return Linear(_rotate(layer.weight.T, rotation).T, layer.bias)


def _rotation(size: int, random: np.random.Generator) -> Floats:
    """Return (size, size), random and orthogonal. It keeps a row's mean, as layer norm needs."""
    # Two random bases that both start with the constant direction. This maps one onto the other.
    columns = random.standard_normal((2, size, size))
    columns[..., 0] = 1
    first, second = np.linalg.qr(columns)[0]
    return (first @ second.T).astype(np.float32)
