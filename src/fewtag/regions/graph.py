"""`RegionsModel.predict` for one picture as ONNX nodes, step for step. A test holds them equal."""

from collections.abc import Mapping
from functools import reduce

import numpy as np

from fewtag.core.thresholds import _TAIL
from fewtag.encoders.features import Layout
from fewtag.encoders.graphs.builder import Graph
from fewtag.encoders.views import WHOLE, View
from fewtag.regions.model import RegionsModel
from fewtag.regions.scorer import _CEILING, Scorer


def log_odds(
    graph: Graph, model: RegionsModel, vectors: Mapping[View, str], layouts: Mapping[View, Layout]
) -> str:
    """(labels,), from the encoder's `vectors` (1 + regions, dim) of each view."""
    op, calibration = graph.op, model.calibration
    windows = op("LpNormalization", vectors[WHOLE])
    scores = [_scores(graph, one, windows, layouts[WHOLE]) for one in model.scorers]
    centred = op(
        "Sub", reduce(lambda one, other: op("Add", one, other), scores), calibration.centre
    )
    return op("Mul", op("Asinh", op("Mul", centred, calibration.slope / _TAIL)), np.float32(_TAIL))


def _scores(graph: Graph, scorer: Scorer, windows: str, layout: Layout) -> str:
    op, whitening, competition = graph.op, scorer.whitening, scorer.competition
    centred = op("Sub", windows, whitening.centres[layout.scales])
    along = op("Mul", op("MatMul", centred, whitening.directions), whitening.shrinkage)
    whitened = op("Sub", centred, op("MatMul", along, whitening.directions.T))
    visual = op("MatMul", op("LpNormalization", whitened), scorer.probe[1].T)
    maps = op("Add", op("MatMul", centred, scorer.probe[0].T), visual)
    claims = op("MatMul", op("Exp", op("Min", maps, np.float32(_CEILING))), competition.rivals)
    claims = op("Log", op("Add", claims, np.exp(competition.no_label)))
    maps = op("Sub", maps, op("Mul", claims, competition.strength))
    scores = op("MatMul", op("Gather", centred, np.int64(0)), scorer.whole.T)
    for run, weights in zip(layout.runs, scorer.scale_weights, strict=True):
        own = op("Gather", maps, np.arange(run.start, run.stop, dtype=np.int64))
        best = op("ReduceMax", own, np.zeros(1, np.int64), keepdims=0)
        scores = op("Add", scores, op("Mul", best, weights))
    return op("Add", scores, scorer.offsets)
