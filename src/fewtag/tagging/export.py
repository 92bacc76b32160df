"""A tagger as one ONNX graph, from a picture's pixels to its scores and tags."""

import json
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper
from PIL import Image

from fewtag._common.errors import FewtagError
from fewtag.encoders.base import Encoder
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.graphs.builder import Graph, to_model
from fewtag.encoders.graphs.encoder import GraphEncoder
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.views import View
from fewtag.regions.graph import log_odds
from fewtag.regions.model import RegionsModel
from fewtag.tagging.contents import Contents
from fewtag.tagging.long_pictures_graph import best_of_parts
from fewtag.tagging.scorers import Scorers

# ONNX's words for Pillow's filters.
_FILTERS: dict[int, dict[str, object]] = {
    Image.Resampling.BILINEAR: {"mode": "linear"},
    Image.Resampling.BICUBIC: {"mode": "cubic", "cubic_coeff_a": -0.5},
}
_MOST_BYTES = 2**31 - 1


def to_onnx(contents: Contents, encoder: CachedEncoder) -> bytes:
    """Return the ONNX file. `encoder` must be open on the CPU.

    Here and below, a `str` is the name of a value in the graph.
    """
    scorers = contents.scorers
    if not all(isinstance(part.model, RegionsModel) for part in scorers.parts):
        raise FewtagError(
            f"The method {contents.model.design.method} cannot be exported. Fit with the default."
        )
    # One graph scores a picture. The outer one runs it on a long picture's parts too.
    scoring = Graph(int8=False)
    odds_of_one = _log_odds(scoring, scorers, encoder)
    graph = Graph(int8=False)
    odds = best_of_parts(graph, scoring, odds_of_one, scorers.picture_shape)
    scores, tags = _decide(graph, odds, contents)
    return _serialise(graph, scores, tags, scorers.labels)


def _log_odds(graph: Graph, scorers: Scorers, encoder: CachedEncoder) -> str:
    """Return each label's log odds (labels,), as `Scorers.predict` has them for one picture."""
    views_by_encoder: dict[str, list[View]] = {}
    for view in scorers.views:
        views_by_encoder.setdefault(view.encoder, []).append(view)
    vectors: dict[View, str] = {}
    for views in views_by_encoder.values():
        vectors |= _encode(graph, _exportable(encoder.encoder_of(views[0])), views)
    layouts = {view: encoder.encoder_of(view).layout.within(view.frame) for view in vectors}

    odds_by_part = []
    position_of: dict[str, int] = {}
    for part in scorers.parts:
        assert isinstance(part.model, RegionsModel)
        odds = log_odds(graph, part.model, vectors, layouts)
        odds_by_part.append(graph.op("Gather", odds, _ints(*part.columns.values())))
        for label in part.columns:
            position_of[label] = len(position_of)
    order = [position_of[label] for label in scorers.labels]
    return graph.op("Gather", graph.op("Concat", *odds_by_part, axis=0), _ints(*order))


def _exportable(encoder: Encoder) -> GraphEncoder:
    if isinstance(encoder, GraphEncoder) and encoder.preprocessing.resample in _FILTERS:
        return encoder
    raise FewtagError(
        f"The encoder {encoder.identity.name} cannot be exported. Fit with the default, "
        "or with another SigLIP that was not fine-tuned."
    )


def _encode(graph: Graph, encoder: GraphEncoder, views: Sequence[View]) -> dict[View, str]:
    """Return each view's vectors (1 + regions, dim).

    The network runs in a loop over the views, so that it is stored once.
    """
    network = to_model(encoder.convert("images")).graph
    body = compose.add_prefix_graph(network, f"{views[0].encoder}/")
    crops = graph.op("Concat", *_crops(graph, views, encoder.preprocessing), axis=0)
    vectors = graph.op("Scan", crops, body=body, num_scan_inputs=1)
    return {view: graph.op("Gather", vectors, np.int64(row)) for row, view in enumerate(views)}


def _crops(graph: Graph, views: Sequence[View], preprocessing: Preprocessing) -> list[str]:
    """Return each view's pixels (1, 3, side, side) in uint8, from the input (height, width, 3).

    The picture is resized so that a view has its size, and then cut. Tiles share that work.
    """
    side = preprocessing.side
    resizing = {"antialias": 1, "exclude_outside": 1, **_FILTERS[preprocessing.resample]}
    channels_first = graph.op("Transpose", "image", perm=(2, 0, 1))
    picture = graph.op("Unsqueeze", channels_first, _ints(0))

    resized: dict[tuple[int, int], str] = {}
    crops = []
    for view in views:
        x0, y0, x1, y1 = view.frame
        height = round(side / (y1 - y0))
        width = round(side / (x1 - x0))
        if (height, width) not in resized:
            shape = _ints(1, 3, height, width)
            resized[height, width] = graph.op("Resize", picture, "", "", shape, **resizing)
        top = min(round(y0 * height), height - side)
        left = min(round(x0 * width), width - side)
        start = _ints(top, left)
        crops.append(graph.op("Slice", resized[height, width], start, start + side, _ints(2, 3)))
    return crops


def _decide(graph: Graph, odds: str, contents: Contents) -> tuple[str, str]:
    """Return scores and tags, each (labels,), as `decide` gives them where nobody answered."""
    scores = graph.op("Sigmoid", odds)
    leading = graph.op("Identity", np.ones(len(contents.cuts), bool))
    for group in contents.rules.group_columns():
        columns = _ints(*group.columns)
        group_odds = graph.op("Gather", odds, columns)
        shares = graph.op("Softmax", group_odds)
        if not group.required:
            total = graph.op("ReduceSum", graph.op("Gather", scores, columns))
            shares = graph.op("Mul", shares, graph.op("Min", total, np.float32(1)))
        is_best = graph.op("Equal", graph.op("ArgMax", group_odds), _ints(*range(len(columns))))
        scores = graph.op("ScatterElements", scores, columns, shares)
        leading = graph.op("ScatterElements", leading, columns, is_best)
    passes_cut = graph.op("GreaterOrEqual", scores, contents.cuts)
    return scores, graph.op("And", leading, passes_cut)


def _serialise(graph: Graph, scores: str, tags: str, labels: Sequence[str]) -> bytes:
    """Return the graph as a file, with the names that the docs give its input and outputs."""
    model = to_model(graph.finish(np.uint8, (), scores))
    del model.graph.input[:]
    del model.graph.output[:]
    value_info = helper.make_tensor_value_info
    model.graph.input.append(value_info("image", TensorProto.UINT8, ["height", "width", 3]))
    model.graph.node.append(helper.make_node("Identity", [scores], ["scores"]))
    model.graph.output.append(value_info("scores", TensorProto.FLOAT, [len(labels)]))
    model.graph.node.append(helper.make_node("Identity", [tags], ["tags"]))
    model.graph.output.append(value_info("tags", TensorProto.BOOL, [len(labels)]))

    model.graph.name = "tagger"
    model.producer_name = "fewtag"
    model.producer_version = version("fewtag")
    helper.set_model_props(model, {"labels": json.dumps(list(labels))})
    if model.ByteSize() > _MOST_BYTES:
        raise FewtagError("The export would be over 2 GB, which ONNX cannot hold in one file.")
    return bytes(model.SerializeToString())


def _ints(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)
