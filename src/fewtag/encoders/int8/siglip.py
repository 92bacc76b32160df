"""SigLIP's two sides as 8-bit graphs, for one image or one text at a time.

Eight bits cannot hold a transformer's few outsized channels beside the rest. So the residual
stream and each head's values are rotated, which spreads them over all channels. The rotations
are folded into the weights: they cost nothing to run, and need no calibration images.
"""

from typing import Any

import torch
from torch import Tensor, nn

from fewtag.encoders.int8.graph import Graph, Linear
from fewtag.encoders.windows import window_masks

_OUTSIDE_WINDOW = -1e30


@torch.no_grad()
def image_graph(tower: Any, levels: tuple[int, ...]) -> bytes:
    """From normalised pixels (3, side, side) to (1 + regions, dim)."""
    side, patch = tower.config.image_size, tower.config.patch_size
    grid, stack = side // patch, _Stack(tower.config)
    graph, embeddings = stack.graph, tower.embeddings
    x = graph.op("Slice", "x", *torch.tensor([[0, 0], [grid * patch] * 2, [1, 2]]))
    x = graph.rearrange(x, (3, grid, patch, grid, patch), (1, 3, 0, 2, 4))
    x = graph.op("Flatten", x, axis=2)
    x = graph.exact(x, _linear(embeddings.patch_embedding).then(stack.rotation))
    x = stack.layers(x, embeddings.position_embedding, tower.encoder.layers)
    x = stack.pool(x, tower.post_layernorm, tower.head, window_masks(grid, levels))
    return graph.to_bytes((3, side, side), x)


@torch.no_grad()
def text_graph(tower: Any) -> bytes:
    """From token embeddings (tokens, width) to (1, dim)."""
    stack = _Stack(tower.config)
    graph, positions = stack.graph, tower.embeddings.position_embedding
    x = stack.layers(graph.exact("x", stack.rotation), positions, tower.encoder.layers)
    last = stack.standardise(graph.op("Gather", x, torch.tensor([-1])))
    x = graph.exact(last, stack.affine(tower.final_layer_norm).then(_linear(tower.head)))
    return graph.to_bytes(tuple(positions.weight.shape), x)


class _Stack:
    """The layers that both sides share. Its values are (tokens, width), rotated."""

    def __init__(self, config: Any) -> None:
        self.graph = Graph()
        self.width, self.heads = config.hidden_size, config.num_attention_heads
        self.epsilon = config.layer_norm_eps
        generator = torch.Generator().manual_seed(0)
        self.rotation = Linear.of(_rotation(self.width, generator))
        per_head = _rotation(self.width // self.heads, generator)
        self.head_rotation = torch.block_diag(*[per_head] * self.heads)

    def standardise(self, x: str) -> str:
        return self.graph.op("LayerNormalization", x, torch.ones(self.width), epsilon=self.epsilon)

    def affine(self, norm: nn.LayerNorm) -> Linear:
        """What completes `norm` after `standardise`, and undoes the rotation."""
        return Linear(self.rotation.weight.T * norm.weight, norm.bias)

    def layers(self, x: str, positions: nn.Embedding, layers: Any) -> str:
        x = self.graph.op("Add", x, positions.weight @ self.rotation.weight)
        for depth, layer in enumerate(layers):
            x = self.graph.op("Add", x, self._attention(x, layer.layer_norm1, layer.self_attn))
            x = self.graph.op("Add", x, self._mlp(x, layer.layer_norm2, layer.mlp, not depth))
        return x

    def pool(self, x: str, norm: nn.LayerNorm, head: Any, inside: Tensor) -> str:
        """The attention head over each window of `inside` (windows, tokens), no longer rotated."""
        graph, attention = self.graph, head.attention
        parts = zip(attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True)
        query, key, value = (Linear(weight.T, bias) for weight, bias in parts)
        # Every window asks the same question, so each head's logits are linear in the tokens.
        asked = (head.probe.flatten() @ query.weight + query.bias).view(self.heads, -1, 1)
        to_logits = Linear.of(torch.block_diag(*asked) / asked.shape[1] ** 0.5)
        x = self.standardise(x)
        logits = graph.exact(x, self.affine(norm).then(key).then(to_logits))
        logits = graph.rearrange(logits, (-1, 1, self.heads), (2, 1, 0))
        weights = graph.op("Softmax", graph.op("Add", logits, ~inside * _OUTSIDE_WINDOW))
        x = graph.exact(
            self._mix(weights, graph.exact(x, self.affine(norm).then(value))),
            _linear(attention.out_proj).then(self.rotation),
        )
        x = graph.op("Add", x, self._mlp(x, head.layernorm, head.mlp))
        return graph.exact(x, Linear.of(self.rotation.weight.T))

    def _attention(self, x: str, norm: nn.LayerNorm, attention: Any) -> str:
        graph, x = self.graph, self.standardise(x)
        shrink = Linear.of(torch.eye(self.width) / (self.width // self.heads) ** 0.5)
        query, key, value = (
            graph.linear(x, self.affine(norm).then(layer))
            for layer in (
                _linear(attention.q_proj).then(shrink),
                _linear(attention.k_proj),
                _linear(attention.v_proj).then(Linear.of(self.head_rotation)),
            )
        )
        logits = graph.op("MatMul", self._by_head(query), self._by_head(key, (1, 2, 0)))
        out = Linear.of(self.head_rotation.T).then(_linear(attention.out_proj))
        return graph.linear(self._mix(graph.op("Softmax", logits), value), out.then(self.rotation))

    def _mlp(self, x: str, norm: nn.LayerNorm, mlp: Any, first: bool = False) -> str:
        # In 8 bits, the first block's widening layer alone causes most of the error.
        widen = self.graph.exact if first else self.graph.linear
        hidden = widen(self.standardise(x), self.affine(norm).then(_linear(mlp.fc1)))
        return self.graph.gelu_linear(hidden, _linear(mlp.fc2).then(self.rotation))

    def _by_head(self, x: str, order: tuple[int, ...] = (1, 0, 2)) -> str:
        return self.graph.rearrange(x, (0, self.heads, -1), order)

    def _mix(self, weights: str, values: str) -> str:
        """(heads, outputs, tokens) and (tokens, width) to (outputs, width)."""
        mixed = self.graph.op("MatMul", weights, self._by_head(values))
        return self.graph.op("Flatten", self.graph.op("Transpose", mixed, perm=(1, 0, 2)))


def _linear(layer: Any) -> Linear:
    return Linear(layer.weight.flatten(1).T, layer.bias)


def _rotation(size: int, generator: torch.Generator) -> Tensor:
    """(size, size), random and orthogonal. It keeps a row's mean, so layer norm is unaffected."""
    columns = torch.randn(2, size, size, generator=generator, dtype=torch.float64)
    columns[..., 0] = 1
    first, second = torch.linalg.qr(columns).Q
    return (first @ second.T).float()
