"""DINOv2 with registers as a graph."""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np
from PIL import Image

from fewtag._common.arrays import Arrays, Floats
from fewtag.encoders.graphs.builder import Linear
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.graphs.transformer import Transformer
from fewtag.encoders.preprocessing import Preprocessing

_ATTENTION = ("attention.query", "attention.key", "attention.value", "output.dense")


def patch_graph(
    weights: Weights, config: Mapping[str, Any], preprocessing: Preprocessing, int8: bool
) -> Arrays:
    """From pixels (3, side, side) in uint8 to (1 + patches, dim): the class token comes first."""
    net, side = Transformer(weights, config, int8, head_by_head=True), preprocessing.side
    graph, grid = net.graph, side // config["patch_size"]
    positions = weights["embeddings.position_embeddings"][0]
    x = net.embed_patches(net.layer("embeddings.patch_embeddings.projection"), preprocessing)
    x = graph.op("Add", x, net.rotated(_resized(positions[1:], grid)))
    first = weights["embeddings.cls_token"][0] + positions[0]
    registers = weights["embeddings.register_tokens"][0]
    x = graph.op("Concat", net.rotated(first), x, net.rotated(registers), axis=0)
    for depth in range(config["num_hidden_layers"]):
        block = f"encoder.layer.{depth}"
        gains = [weights[f"{block}.layer_scale{number}.lambda1"] for number in (1, 2)]
        *projections, out = (net.layer(f"{block}.attention.{part}") for part in _ATTENTION)
        x = net.attention(x, f"{block}.norm1", [*projections, out.times(gains[0])], not depth)
        widen, narrow = net.layer(f"{block}.mlp.fc1"), net.layer(f"{block}.mlp.fc2")
        x = net.mlp(x, f"{block}.norm2", widen, narrow.times(gains[1]), not depth)
    x = net.standardise(graph.op("Slice", x, *np.array([[0], [1 + grid**2]], np.int64)))
    x = graph.exact(x, net.after_norm("layernorm", Linear.of(np.eye(net.width, dtype=np.float32))))
    return graph.finish(np.uint8, (3, side, side), x)


def _resized(positions: Floats, grid: int) -> Floats:
    """(patches, width) to (grid * grid, width). The model's own resampling is Pillow's."""
    channels = positions.T.reshape(positions.shape[1], isqrt(len(positions)), -1)
    maps = [Image.fromarray(one).resize((grid, grid), Image.Resampling.BICUBIC) for one in channels]
    return np.array(maps).reshape(len(maps), -1).T
