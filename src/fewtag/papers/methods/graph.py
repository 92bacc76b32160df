"""Label spreading over a sparse neighbour graph, for folders too large for a dense one."""

import torch
from torch import Tensor

from fewtag.papers.methods.episodic import squared_distances

_BLOCK = 512


def nearest(rows: Tensor, nodes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Squared distances and indices, each (rows, count), of the `nodes` nearest to each row."""
    found = [
        squared_distances(block, nodes).topk(min(count, len(nodes)), largest=False)
        for block in rows.split(_BLOCK)
    ]
    return torch.cat([block.values for block in found]), torch.cat([b.indices for b in found])


def neighbour_edges(nodes: Tensor, count: int) -> Tensor:
    """(2, edges): each of `nodes` (nodes, dim) joined, both ways, to its `count` nearest others."""
    _, ends = nearest(nodes.detach(), nodes.detach(), count + 1)
    starts = torch.arange(len(nodes))[:, None].expand_as(ends)
    edges = torch.stack([starts.flatten(), ends.flatten()])
    edges = edges[:, edges[0] != edges[1]]
    return torch.cat([edges, edges.flip(0)], 1).unique(dim=1)


def spread(edges: Tensor, weights: Tensor, seeds: Tensor, alpha: float) -> Tensor:
    """Solve (I - alpha S) F = seeds by conjugate gradients, which gradients flow through.

    edges: (2, edges), symmetric. weights: (edges,). seeds and F: (nodes, labels).
    """
    starts, ends = edges
    weights = weights.double()
    degrees = weights.new_zeros(len(seeds)).index_add(0, starts, weights).clamp_min(1e-30)
    normalised = weights * (degrees[starts] * degrees[ends]).rsqrt()
    graph = torch.sparse_coo_tensor(edges, normalised, (len(seeds),) * 2, check_invariants=False)
    graph = graph.coalesce()
    residual = direction = seeds.double()
    solution = torch.zeros_like(residual)
    error = first_error = residual.square().sum(0)
    for _ in range(500):
        if bool((error <= 1e-12 * first_error).all()):
            break
        pushed = direction - alpha * torch.sparse.mm(graph, direction)
        step = error / (direction * pushed).sum(0).clamp_min(1e-100)
        solution, residual = solution + step * direction, residual - step * pushed
        error, last_error = residual.square().sum(0), error
        direction = residual + error / last_error.clamp_min(1e-100) * direction
    return solution.to(seeds.dtype)
