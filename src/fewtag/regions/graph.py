"""`RegionsModel.predict` for one picture as ONNX nodes, step for step. A test holds them equal."""

from collections.abc import Mapping
from math import isqrt

import numpy as np

from fewtag.core.thresholds import TAIL
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.graphs.builder import Graph
from fewtag.encoders.views import WHOLE, Encoded, View
from fewtag.regions.bags import (
    PATCH_WINDOWS,
    PATCHES,
    Views,
    bags_of,
    first_scales,
    tile_of_windows,
)
from fewtag.regions.competition import CEILING
from fewtag.regions.gate import Gate
from fewtag.regions.model import RegionsModel
from fewtag.regions.scorer import Scorer


def log_odds(
    graph: Graph, model: RegionsModel, vectors: Mapping[View, str], layouts: Mapping[View, Layout]
) -> str:
    """(labels,), from the encoders' `vectors` (1 + regions, dim) of each view."""
    op, calibration, scores = graph.op, model.calibration, []
    no_pictures = Encoded({view: Features.empty(1, layout) for view, layout in layouts.items()})
    for scorer in model.scorers:
        layout = first_scales(bags_of(no_pictures, scorer.views), len(scorer.scale_weights)).layout
        windows = _rows(graph, _bag(graph, scorer.views, vectors, layouts), len(layout.scales))
        gate = model.gate if scorer is model.scorers[0] else None
        seen = _seen(graph, gate, vectors[WHOLE], layouts[WHOLE]) if gate else None
        scores.append(_scores(graph, scorer, op("LpNormalization", windows), layout, seen))
    odds = op("Mul", op("Sub", op("Sum", *scores), calibration.centre), calibration.slope / TAIL)
    return op("Mul", op("Asinh", odds), np.float32(TAIL))


def _bag(
    graph: Graph, views: Views, vectors: Mapping[View, str], layouts: Mapping[View, Layout]
) -> str:
    """(windows, dim), in the order of `bags_of`."""
    op = graph.op
    if views == (WHOLE,):
        return vectors[WHOLE]
    if views == (PATCHES,):
        units, side = op("LpNormalization", vectors[PATCHES]), isqrt(layouts[PATCHES].regions)
        patches, means = _rows(graph, units, 1 + side**2, start=1), []
        for size in PATCH_WINDOWS:
            blocks = op("Reshape", patches, np.array([*[side // size, size] * 2, -1], np.int64))
            mean = op("ReduceMean", blocks, np.array([1, 3], np.int64))
            means.append(op("Flatten", mean, axis=4))
        return op("Concat", _rows(graph, units, 1), *means, axis=0)
    order = np.concatenate([layouts[view].scales for view in views]).argsort(kind="stable")
    tiles = op("Gather", op("Concat", *(vectors[view] for view in views), axis=0), order)
    return op("Concat", _rows(graph, vectors[WHOLE], 1), tiles, axis=0)


def _seen(graph: Graph, gate: Gate, whole: str, layout: Layout) -> str:
    """(windows, 1): whether each window of a bag is the whole picture or of a chosen tile."""
    op, small, tiles = graph.op, layout.runs[-1], gate.shares.shape[1]
    cells = op("LpNormalization", _rows(graph, whole, small.stop, small.start))
    cells = op("Sub", cells, op("ReduceMean", cells, np.zeros(1, np.int64)))
    found = op("Min", op("MatMul", cells, gate.direction), np.float32(CEILING))
    promise = op("MatMul", op("Exp", found), gate.shares)
    chosen = op("GreaterOrEqual", promise, op("Min", op("ReduceMax", promise), gate.cut))
    chosen = op("Unsqueeze", chosen, np.ones(1, np.int64))
    with_whole = op("Concat", chosen, np.ones((1, 1), bool), axis=0)
    return op("Gather", with_whole, tile_of_windows(layout, tiles).astype(np.int64))


def _scores(graph: Graph, scorer: Scorer, windows: str, layout: Layout, seen: str | None) -> str:
    """(labels,), from unit `windows` (windows, dim)."""
    op, whitening, competition = graph.op, scorer.whitening, scorer.competition
    centred = op("Sub", windows, op("Gather", whitening.centres, layout.scales))
    along = op("Mul", op("MatMul", centred, whitening.directions), whitening.shrinkage)
    whitened = op("Sub", centred, op("MatMul", along, whitening.directions.T))
    visual = op("MatMul", op("LpNormalization", whitened), scorer.probe[1].T)
    maps = op("Add", op("MatMul", centred, scorer.probe[0].T), visual)
    claims = op("Exp", op("Clip", maps, np.float32(-CEILING), np.float32(CEILING)))
    claims = op("Add", op("MatMul", claims, competition.rivals), np.exp(competition.no_label))
    maps = op("Sub", maps, op("Mul", op("Log", claims), competition.strength))
    if seen:
        maps = op("Where", seen, maps, np.float32(-np.inf))
    terms = [op("MatMul", op("Gather", centred, np.int64(0)), scorer.whole.T)]
    for run, weights in zip(layout.runs, scorer.scale_weights, strict=True):
        own = _rows(graph, maps, run.stop, run.start)
        terms.append(op("Mul", op("ReduceMax", own, np.zeros(1, np.int64), keepdims=0), weights))
    return op("Sum", *terms, scorer.offsets)


def _rows(graph: Graph, matrix: str, stop: int, start: int = 0) -> str:
    return graph.op("Slice", matrix, *np.array([[start], [stop]], np.int64))
