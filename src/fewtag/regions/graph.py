"""`RegionsModel.predict` for one picture as ONNX nodes. A test holds them equal."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from fewtag.core.task import Operation
from fewtag.core.thresholds import TAIL
from fewtag.encoders.features import Features, Layout
from fewtag.encoders.graphs.builder import Graph
from fewtag.encoders.views import WHOLE, Encoded, View
from fewtag.regions.bags import PATCH_BLOCKS, PATCHES, ViewSet, bags_of, tile_of_windows
from fewtag.regions.competition import CEILING
from fewtag.regions.correction import Correction
from fewtag.regions.gate import Gate
from fewtag.regions.inspection import Inspection
from fewtag.regions.model import RegionsModel
from fewtag.regions.oddness import LEAST_DISTANCE, ODDEST_PATCHES
from fewtag.regions.scorer import Scorer
from fewtag.regions.windows import TINY, first_scales


@dataclass(frozen=True)
class _Responses:
    """The names of nodes. scores: (labels,). maps: (windows, labels). centred: (windows, dim)."""

    scores: str
    maps: str
    centred: str


def log_odds(
    graph: Graph, model: RegionsModel, vectors: Mapping[View, str], layouts: Mapping[View, Layout]
) -> str:
    """Return the node of the log odds (labels,), given each view's vectors (1 + regions, dim)."""
    op = graph.op
    calibration = model.calibration
    responses = []
    for scorer in model.scorers:
        encoded = None
        if model.gate and scorer is model.scorers[0]:
            encoded = _encoded_windows(graph, model.gate, vectors[WHOLE], layouts[WHOLE])
        windows, layout = _bag(graph, scorer.views, vectors, layouts)
        responses.append(_respond(graph, scorer, windows, layout, encoded))
    total = op("Sum", *(response.scores for response in responses))
    prior = op("Mul", op("Sub", total, _floats(calibration.centre)), _floats(calibration.slope))
    if model.inspection:
        windows, layout = _bag(graph, (model.inspection.view,), vectors, layouts)
        prior = _inspected(graph, model.inspection, prior, windows, layout)

    shifts = op("Mul", prior, np.float32(0))
    if model.correction:
        shifts = _shifts(graph, model.correction, prior, responses)
    odds = op("Add", prior, shifts)
    for operation in model.operations:
        odds = _operated(graph, operation, odds, shifts, _floats(calibration.cut_log_odds))
    return op("Mul", op("Asinh", op("Div", odds, np.float32(TAIL))), np.float32(TAIL))


def _bag(
    graph: Graph, views: ViewSet, vectors: Mapping[View, str], layouts: Mapping[View, Layout]
) -> tuple[str, Layout]:
    """Return the unit windows (windows, dim) in the order of `bags_of`, and their layout."""
    op = graph.op
    if views == (WHOLE,):
        windows = vectors[WHOLE]
    elif views == (PATCHES,):
        side = isqrt(layouts[PATCHES].regions)
        units = op("LpNormalization", vectors[PATCHES])
        patches = _rows(graph, units, slice(1, 1 + side**2))
        means = []
        for size in PATCH_BLOCKS:
            blocks = op("Reshape", patches, _ints(side // size, size, side // size, size, -1))
            means.append(op("Flatten", op("ReduceMean", blocks, _ints(1, 3)), axis=4))
        windows = op("Concat", _rows(graph, units, slice(0, 1)), *means, patches, axis=0)
    else:
        order = np.concatenate([layouts[view].scales for view in views]).argsort(kind="stable")
        tiles = op("Gather", op("Concat", *(vectors[view] for view in views), axis=0), order)
        windows = op("Concat", _rows(graph, vectors[WHOLE], slice(0, 1)), tiles, axis=0)
    no_pictures = Encoded({view: Features.empty(1, layout) for view, layout in layouts.items()})
    return op("LpNormalization", windows), bags_of(no_pictures, views).layout


def _encoded_windows(graph: Graph, gate: Gate, whole: str, layout: Layout) -> str:
    """Return (windows, 1): whether each window of a bag is the whole or of a chosen tile."""
    op = graph.op
    cells = op("LpNormalization", _rows(graph, whole, layout.runs[-1]))
    cells = op("Sub", cells, op("ReduceMean", cells, _ints(0)))
    logits = op("Min", op("MatMul", cells, gate.direction), np.float32(CEILING))
    tile_scores = op("MatMul", op("Exp", logits), gate.shares)
    bar = op("Min", op("ReduceMax", tile_scores), gate.cut)
    chosen = op("Unsqueeze", op("GreaterOrEqual", tile_scores, bar), _ints(1))
    # The whole picture is tile -1, which is the last.
    with_whole = op("Concat", chosen, np.ones((1, 1), bool), axis=0)
    return op("Gather", with_whole, tile_of_windows(layout, gate.shares.shape[1]).astype(np.int64))


def _respond(
    graph: Graph, scorer: Scorer, windows: str, layout: Layout, encoded: str | None
) -> _Responses:
    """Return what `Scorer.score` does, from unit `windows` (windows, dim)."""
    op = graph.op
    competition = scorer.competition
    layout = first_scales(layout, len(scorer.centres))
    windows = _rows(graph, windows, slice(0, len(layout.scales)))
    centred = op("Sub", windows, op("Gather", scorer.centres, layout.scales))
    squares = op("ReduceSumSquare", centred, _ints(1))
    if scorer.discounted.size:
        lost = op("ReduceSumSquare", op("MatMul", centred, scorer.discounted), _ints(1))
        squares = op("Sub", squares, lost)
    lengths = op("Sqrt", op("Max", squares, np.float32(TINY)))

    by_text = op("MatMul", centred, _floats(scorer.probe[0].T))
    by_sight = op("Div", op("MatMul", centred, _floats(scorer.probe[1].T)), lengths)
    maps = op("Add", by_text, by_sight)
    claims = op("MatMul", op("Exp", _clipped(graph, maps, -CEILING)), competition.rivals)
    claims = op("Add", claims, np.exp(competition.no_label))
    maps = op("Sub", maps, op("Mul", op("Log", claims), competition.strength))
    if encoded:
        maps = op("Where", encoded, maps, np.float32(-np.inf))

    terms = []
    for run, weights in zip(layout.runs, scorer.scale_weights, strict=True):
        best = op("ReduceMax", _rows(graph, maps, run), _ints(0), keepdims=0)
        terms.append(op("Mul", best, _floats(weights)))
    return _Responses(op("Sum", *terms, _floats(scorer.offsets)), maps, centred)


def _inspected(
    graph: Graph, inspection: Inspection, odds: str, windows: str, layout: Layout
) -> str:
    """Return what `Inspection.apply` does, from unit `windows` (windows, dim)."""
    op = graph.op
    smallest = layout.runs[-1]
    cosines = op("MatMul", _rows(graph, windows, smallest), inspection.reference.T)
    distances = op("Sub", np.float32(1), op("ReduceMax", cosines, _ints(1), keepdims=0))
    count = min(ODDEST_PATCHES, smallest.stop - smallest.start)
    mean = op("ReduceMean", graph.largest(distances, count))
    oddness = op("Log", op("Max", mean, np.float32(LEAST_DISTANCE)))

    scores = op("Div", op("Sub", odds, _floats(inspection.centres)), _floats(inspection.spreads))
    best_flaw = op("Identity", np.zeros(1, np.float32))
    if inspection.flaws.any():
        best_flaw = op("ReduceMax", op("Gather", scores, _ints(*np.flatnonzero(inspection.flaws))))
    by_oddness, by_flaws, offset = inspection.weights
    flawed = op("Sum", op("Mul", oddness, by_oddness), op("Mul", best_flaw, by_flaws), offset)
    flawed = _clipped(graph, flawed, -CEILING)
    behind = _clipped(graph, op("Sub", best_flaw, scores), 0)
    odds_behind = op("Sub", op("Exp", behind), np.float32(1))
    as_flaw = op("Neg", op("Log", op("Add", op("Exp", op("Sub", behind, flawed)), odds_behind)))
    return op("Where", inspection.unusual, flawed, op("Where", inspection.flaws, as_flaw, odds))


def _shifts(graph: Graph, correction: Correction, prior: str, responses: list[_Responses]) -> str:
    """Return what `Correction.shifts` does."""
    op = graph.op
    terms = [op("Mul", prior, correction.slopes)]
    for (on_whole, on_attended), response in zip(correction.directions, responses, strict=True):
        whole = op("Gather", response.centred, np.int64(0))
        terms.append(op("MatMul", whole, _floats(on_whole.T)))
        if on_attended.any():
            attention = op("Softmax", response.maps, axis=0)
            along = op("MatMul", response.centred, _floats(on_attended.T))
            terms.append(op("ReduceSum", op("Mul", attention, along), _ints(0), keepdims=0))
    linear_shifts = op("Sum", *terms, correction.offsets)
    chances = op("Sigmoid", op("Add", prior, linear_shifts))
    other_labels = op("Sub", op("ReduceSum", chances), chances)
    offsets, slopes = correction.exclusion
    return op("Sum", linear_shifts, offsets, op("Mul", other_labels, slopes))


def _operated(
    graph: Graph, operation: Operation, odds: str, shifts: str, cuts: NDArray[np.float32]
) -> str:
    """Return `odds` with one label worked out from its parts, as `RegionsModel.log_odds` does."""
    op = graph.op
    label = _ints(operation.label)
    signs = _floats(np.where(operation.negated, -1, 1))
    margins = op("Mul", op("Gather", op("Sub", odds, cuts), _ints(*operation.parts)), signs)
    margin = op("ReduceMin" if operation.needs_all else "ReduceMax", margins)
    is_parent = operation.label in operation.parts
    added = cuts[label] if is_parent else op("Gather", shifts, label)
    return op("ScatterElements", odds, label, op("Add", margin, added))


def _clipped(graph: Graph, values: str, least: float) -> str:
    return graph.op("Clip", values, np.float32(least), np.float32(CEILING))


def _rows(graph: Graph, matrix: str, rows: slice) -> str:
    return graph.op("Slice", matrix, _ints(rows.start), _ints(rows.stop))


def _ints(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)


def _floats(values: NDArray[np.generic]) -> NDArray[np.float32]:
    return values.astype(np.float32)
