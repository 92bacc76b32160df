"""DINOv2 with registers as a graph."""

from collections.abc import Mapping
from math import isqrt
from typing import Any

import numpy as np
from PIL import Image

from fewtag._common.arrays import Arrays, Floats
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.graphs.transformer import AttentionLayers, Transformer
from fewtag.encoders.preprocessing import Preprocessing


def patch_graph(
    weights: Weights, config: Mapping[str, Any], preprocessing: Preprocessing, int8: bool
) -> Arrays:
    """Return the graph from pixels (3, side, side) in uint8 to (1 + patches, dim).

    The class token comes first.
    """
    net = Transformer(weights, config, int8, head_by_head=True)
    graph = net.graph
    side = preprocessing.side
    grid = side // config["patch_size"]
    positions = weights["embeddings.position_embeddings"][0]
    class_token = weights["embeddings.cls_token"][0] + positions[0]
    registers = weights["embeddings.register_tokens"][0]

    x = net.embed_patches(net.layer("embeddings.patch_embeddings.projection"), preprocessing)
    x = graph.op("Add", x, net.rotated(_resized(positions[1:], grid)))
    # Attention ignores the order, so the registers go last, where they are easily dropped.
    x = graph.op("Concat", net.rotated(class_token), x, net.rotated(registers), axis=0)
    for depth in range(config["num_hidden_layers"]):
        x = _block(net, x, depth)
    x = graph.op("Slice", x, np.array([0], np.int64), np.array([1 + grid**2], np.int64))
    x = graph.exact(net.standardise(x), net.after_norm("layernorm", net.identity()))
    return graph.finish(np.uint8, (3, side, side), x)


def _block(net: Transformer, x: str, depth: int) -> str:
    """DINOv2 scales each branch's output, which is folded into the branch's last layer."""
    block = f"encoder.layer.{depth}"
    attention_gain = net.weights[f"{block}.layer_scale1.lambda1"]
    mlp_gain = net.weights[f"{block}.layer_scale2.lambda1"]
    layers = AttentionLayers(
        query=net.layer(f"{block}.attention.attention.query"),
        key=net.layer(f"{block}.attention.attention.key"),
        value=net.layer(f"{block}.attention.attention.value"),
        output=net.layer(f"{block}.attention.output.dense").times(attention_gain),
    )
    x = net.attention(x, f"{block}.norm1", layers, is_first=depth == 0)
    widen = net.layer(f"{block}.mlp.fc1")
    narrow = net.layer(f"{block}.mlp.fc2").times(mlp_gain)
    return net.mlp(x, f"{block}.norm2", widen, narrow, is_first=depth == 0)


def _resized(positions: Floats, grid: int) -> Floats:
    """Return `positions` (patches, width) as (grid * grid, width), resampled as the model does."""
    trained_grid = isqrt(len(positions))
    channels = []
    for channel in positions.T:
        image = Image.fromarray(channel.reshape(trained_grid, trained_grid))
        resized = image.resize((grid, grid), Image.Resampling.BICUBIC)
        channels.append(np.asarray(resized).ravel())
    return np.stack(channels, 1)
