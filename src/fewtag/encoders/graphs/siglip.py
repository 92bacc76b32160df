"""SigLIP's two sides as graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Floats, Mask
from fewtag.encoders.graphs.builder import Linear
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.graphs.transformer import Transformer
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.windows import nearest_positions, window_masks

_OUTSIDE_WINDOW = -1e30


def image_graph(
    weights: Weights,
    config: Mapping[str, Any],
    preprocessing: Preprocessing,
    windows_across: tuple[int, ...],
    int8: bool,
) -> Arrays:
    """From pixels (3, side, side) in uint8 to (1 + regions, dim)."""
    net, side = Transformer(weights, config, int8), preprocessing.side
    x = net.embed_patches(net.layer("vision_model.embeddings.patch_embedding"), preprocessing)
    grid = side // config["patch_size"]
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    x = _blocks(net, x, "vision_model", positions[nearest_positions(len(positions), grid)])
    x = _pool(net, x, window_masks(grid, windows_across))
    return net.graph.finish(np.uint8, (3, side, side), x)


def text_graph(weights: Weights, config: Mapping[str, Any], int8: bool) -> Arrays:
    """From token embeddings (tokens, width) to (1, dim)."""
    net = Transformer(weights, config, int8)
    x = net.graph.exact("x", net.writing(Linear.of(np.eye(net.width, dtype=np.float32))))
    x = _blocks(net, x, "text_model", weights["text_model.embeddings.position_embedding.weight"])
    last = net.graph.op("Gather", x, np.array([-1], np.int64))
    head = net.after_norm("text_model.final_layer_norm", net.layer("text_model.head"))
    x = net.graph.exact(net.standardise(last), head)
    return net.graph.finish(np.float32, (config["max_position_embeddings"], net.width), x)


def _blocks(net: Transformer, x: str, tower: str, positions: Floats) -> str:
    x = net.graph.op("Add", x, net.rotated(positions))
    for depth in range(net.config["num_hidden_layers"]):
        block = f"{tower}.encoder.layers.{depth}"
        layers = [net.layer(f"{block}.self_attn.{part}_proj") for part in ("q", "k", "v", "out")]
        x = net.attention(x, f"{block}.layer_norm1", layers, not depth)
        widen, narrow = net.layer(f"{block}.mlp.fc1"), net.layer(f"{block}.mlp.fc2")
        x = net.mlp(x, f"{block}.layer_norm2", widen, narrow, not depth)
    return x


def _pool(net: Transformer, x: str, inside: Mask) -> str:
    """The attention head over each window of `inside` (windows, tokens), no longer rotated."""
    graph, head, norm = net.graph, "vision_model.head", "vision_model.post_layernorm"
    weights, biases = (
        np.split(net.weights[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    query, key, value = (Linear(one.T, bias) for one, bias in zip(weights, biases, strict=True))
    # Every window asks the same question, so each head's logits are linear in the tokens.
    asked = net.weights[f"{head}.probe"].ravel() @ query.weight + query.bias
    per_head = net.width // net.heads
    of_head = np.eye(net.heads, dtype=np.float32).repeat(per_head, 0)
    to_logits = key.then(Linear.of(of_head * asked[:, None] / per_head**0.5))
    x = net.standardise(x)
    logits = graph.exact(x, net.after_norm(norm, to_logits))
    logits = graph.rearrange(logits, (-1, 1, net.heads), (2, 1, 0))
    (values,) = graph.linears_after_norm(x, [net.after_norm(norm, value)])
    x = net.mix(graph.op("Add", logits, ~inside * _OUTSIDE_WINDOW), values)
    x = graph.linear(x, net.writing(net.layer(f"{head}.attention.out_proj")))
    x = net.mlp(x, f"{head}.layernorm", net.layer(f"{head}.mlp.fc1"), net.layer(f"{head}.mlp.fc2"))
    return graph.exact(x, net.reading(Linear.of(np.eye(net.width, dtype=np.float32))))
