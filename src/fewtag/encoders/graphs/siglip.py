"""SigLIP's two towers as graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fewtag._common.arrays import Arrays, Floats, Mask
from fewtag.encoders.graphs.builder import Linear
from fewtag.encoders.graphs.tensors import Weights
from fewtag.encoders.graphs.transformer import AttentionLayers, Transformer
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.windows import nearest_positions, window_masks

_OUTSIDE_WINDOW = -1e30
_HEAD = "vision_model.head"


def image_graph(
    weights: Weights,
    config: Mapping[str, Any],
    preprocessing: Preprocessing,
    windows_across: tuple[int, ...],
    int8: bool,
) -> Arrays:
    """Return the graph from pixels (3, side, side) in uint8 to (1 + regions, dim)."""
    net = Transformer(weights, config, int8)
    side = preprocessing.side
    grid = side // config["patch_size"]
    positions = weights["vision_model.embeddings.position_embedding.weight"]
    x = net.embed_patches(net.layer("vision_model.embeddings.patch_embedding"), preprocessing)
    x = _blocks(net, x, "vision_model", positions[nearest_positions(len(positions), grid)])
    x = _pool(net, x, window_masks(grid, windows_across))
    return net.graph.finish(np.uint8, (3, side, side), x)


def text_graph(weights: Weights, config: Mapping[str, Any], int8: bool) -> Arrays:
    """Return the graph from token embeddings (tokens, width) to (1, dim)."""
    net = Transformer(weights, config, int8)
    x = net.graph.exact("x", net.writing(net.identity()))
    x = _blocks(net, x, "text_model", weights["text_model.embeddings.position_embedding.weight"])
    last_token = net.graph.op("Gather", x, np.array([-1], np.int64))
    head = net.after_norm("text_model.final_layer_norm", net.layer("text_model.head"))
    x = net.graph.exact(net.standardise(last_token), head)
    return net.graph.finish(np.float32, (config["max_position_embeddings"], net.width), x)


def _blocks(net: Transformer, x: str, tower: str, positions: Floats) -> str:
    x = net.graph.op("Add", x, net.rotated(positions))
    for depth in range(net.config["num_hidden_layers"]):
        block = f"{tower}.encoder.layers.{depth}"
        layers = AttentionLayers(
            query=net.layer(f"{block}.self_attn.q_proj"),
            key=net.layer(f"{block}.self_attn.k_proj"),
            value=net.layer(f"{block}.self_attn.v_proj"),
            output=net.layer(f"{block}.self_attn.out_proj"),
        )
        x = net.attention(x, f"{block}.layer_norm1", layers, is_first=depth == 0)
        widen = net.layer(f"{block}.mlp.fc1")
        narrow = net.layer(f"{block}.mlp.fc2")
        x = net.mlp(x, f"{block}.layer_norm2", widen, narrow, is_first=depth == 0)
    return x


def _pool(net: Transformer, x: str, inside: Mask) -> str:
    """Return the pooling head's vector for each window of `inside` (windows, tokens)."""
    graph = net.graph
    norm = "vision_model.post_layernorm"
    layers = _head_layers(net)
    x = net.standardise(x)
    logits = graph.exact(x, net.after_norm(norm, _to_logits(net, layers)))
    # From (tokens, heads) to (heads, 1, tokens), so that adding the masks gives each window a row.
    logits = graph.rearrange(logits, (-1, 1, net.heads), (2, 1, 0))
    (values,) = graph.linears_after_norm(x, [net.after_norm(norm, layers.value)])
    x = net.mix(graph.op("Add", logits, np.where(inside, 0.0, _OUTSIDE_WINDOW)), values)
    x = graph.linear(x, net.writing(layers.output))
    widen = net.layer(f"{_HEAD}.mlp.fc1")
    narrow = net.layer(f"{_HEAD}.mlp.fc2")
    x = net.mlp(x, f"{_HEAD}.layernorm", widen, narrow)
    # This undoes the rotation.
    return graph.exact(x, net.reading(net.identity()))


def _head_layers(net: Transformer) -> AttentionLayers:
    """PyTorch keeps the query, key and value layers of this attention in one tensor."""
    weights = np.split(net.weights[f"{_HEAD}.attention.in_proj_weight"], 3)
    biases = np.split(net.weights[f"{_HEAD}.attention.in_proj_bias"], 3)
    query, key, value = (Linear(weights[row].T, biases[row]) for row in range(3))
    return AttentionLayers(query, key, value, net.layer(f"{_HEAD}.attention.out_proj"))


def _to_logits(net: Transformer, layers: AttentionLayers) -> Linear:
    """Return the layer from a token to each head's logit. It is linear, as the query is fixed."""
    query = net.weights[f"{_HEAD}.probe"].ravel() @ layers.query.weight + layers.query.bias
    head_width = net.width // net.heads
    # (width, heads): 1 where a channel belongs to a head.
    membership = np.eye(net.heads, dtype=np.float32).repeat(head_width, 0)
    return layers.key.then(Linear.of(membership * query[:, None] / head_width**0.5))
