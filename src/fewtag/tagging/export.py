"""A tagger as one ONNX graph, from a picture's pixels to its scores and tags."""

import json
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, compose, helper, numpy_helper
from PIL import Image

from fewtag._common.arrays import Arrays
from fewtag._common.errors import FewtagError
from fewtag.encoders.cached import CachedEncoder
from fewtag.encoders.graphs.builder import Graph
from fewtag.encoders.graphs.encoder import GraphEncoder
from fewtag.encoders.graphs.runtime import NODES
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.views import View
from fewtag.regions.graph import log_odds
from fewtag.regions.model import RegionsModel
from fewtag.tagging.contents import Contents

# ONNX's words for Pillow's filters.
_FILTERS: dict[int, dict[str, object]] = {
    Image.Resampling.BILINEAR: {"mode": "linear"},
    Image.Resampling.BICUBIC: {"mode": "cubic", "cubic_coeff_a": -0.5},
}
_MOST_BYTES = 2**31 - 1


def to_onnx(contents: Contents, encoder: CachedEncoder) -> bytes:
    """`encoder` must be open on the CPU. Nothing of the examples is written."""
    graph, scorers = Graph(int8=False), contents.scorers
    models = [part.model for part in scorers.parts if isinstance(part.model, RegionsModel)]
    if len(models) < len(scorers.parts):
        raise FewtagError(
            f"The method {contents.model.design.method} cannot be exported. Fit with the default."
        )
    vectors: dict[View, str] = {}
    for kind in dict.fromkeys(view.encoder for view in scorers.views):
        views = [view for view in scorers.views if view.encoder == kind]
        network = encoder.encoder_of(views[0])
        if not isinstance(network, GraphEncoder) or network.preprocessing.resample not in _FILTERS:
            raise FewtagError(
                f"The encoder {network.identity.name} cannot be exported. Fit with the default, "
                "or with another SigLIP that was not fine-tuned."
            )
        vectors |= _encoded(graph, network, views)

    layouts = {view: encoder.encoder_of(view).layout.within(view.frame) for view in vectors}
    chosen = [
        graph.op("Gather", log_odds(graph, model, vectors, layouts), _ints(*part.columns.values()))
        for model, part in zip(models, scorers.parts, strict=True)
    ]
    in_parts = (label for part in scorers.parts for label in part.columns)
    places = {label: at for at, label in enumerate(in_parts)}
    odds = graph.op("Concat", *chosen, axis=0)
    odds = graph.op("Gather", odds, _ints(*(places[label] for label in scorers.labels)))
    return _finished(graph, *_decided(graph, odds, contents), scorers.labels)


def _encoded(graph: Graph, network: GraphEncoder, views: Sequence[View]) -> dict[View, str]:
    """Each view's vectors (1 + regions, dim). The network runs in a loop, so it is stored once."""
    body = compose.add_prefix_graph(_whole(network.convert("images")).graph, f"{views[0].encoder}/")
    crops = _crops(graph, views, network.preprocessing)
    every = graph.op("Scan", graph.op("Concat", *crops, axis=0), body=body, num_scan_inputs=1)
    return {view: graph.op("Gather", every, np.int64(at)) for at, view in enumerate(views)}


def _crops(graph: Graph, views: Sequence[View], preprocessing: Preprocessing) -> list[str]:
    """Each view's pixels (1, 3, side, side) in uint8, from the input (height, width, 3).

    The picture is resized so that a view has its size, and then cut. Tiles share that work.
    """
    side, how = preprocessing.side, _FILTERS[preprocessing.resample]
    picture = graph.op("Unsqueeze", graph.op("Transpose", "image", perm=(2, 0, 1)), _ints(0))

    @cache
    def resized(height: int, width: int) -> str:
        shape = _ints(1, 3, height, width)
        return graph.op("Resize", picture, "", "", shape, antialias=1, exclude_outside=1, **how)

    crops = []
    for _, (x0, y0, x1, y1) in views:
        height, width = round(side / (y1 - y0)), round(side / (x1 - x0))
        start = _ints(min(round(y0 * height), height - side), min(round(x0 * width), width - side))
        crops.append(graph.op("Slice", resized(height, width), start, start + side, _ints(2, 3)))
    return crops


def _decided(graph: Graph, odds: str, contents: Contents) -> tuple[str, str]:
    """Scores and tags, each (labels,), as `Rules.decide` gives them where nobody answered."""
    scores = graph.op("Sigmoid", odds)
    leading = graph.op("Identity", np.ones(len(contents.cuts), bool))
    for group in contents.rules.group_columns():
        columns = _ints(*group.columns)
        own = graph.op("Gather", odds, columns)
        shares = graph.op("Softmax", own)
        if not group.required:
            total = graph.op("ReduceSum", graph.op("Gather", scores, columns))
            shares = graph.op("Mul", shares, graph.op("Min", total, np.float32(1)))
        best = graph.op("Equal", graph.op("ArgMax", own), _ints(*range(len(columns))))
        scores = graph.op("ScatterElements", scores, columns, shares)
        leading = graph.op("ScatterElements", leading, columns, best)
    return scores, graph.op("And", leading, graph.op("GreaterOrEqual", scores, contents.cuts))


def _finished(graph: Graph, scores: str, tags: str, labels: Sequence[str]) -> bytes:
    model = _whole(graph.finish(np.uint8, (), scores))
    del model.graph.input[:], model.graph.output[:]
    describe = helper.make_tensor_value_info
    model.graph.input.append(describe("image", TensorProto.UINT8, ["height", "width", 3]))
    outputs = ("scores", scores, TensorProto.FLOAT), ("tags", tags, TensorProto.BOOL)
    for name, value, kind in outputs:
        model.graph.node.append(helper.make_node("Identity", [value], [name]))
        model.graph.output.append(describe(name, kind, [len(labels)]))
    model.graph.name, model.producer_name = "tagger", "fewtag"
    model.producer_version = version("fewtag")
    helper.set_model_props(model, {"labels": json.dumps(list(labels))})
    if model.ByteSize() > _MOST_BYTES:
        raise FewtagError("The export would be over 2 GB, which ONNX cannot hold in one file.")
    return bytes(model.SerializeToString())


def _whole(arrays: Arrays) -> onnx.ModelProto:
    """With the large constants, which `Graph.finish` keeps apart, inside."""
    model = onnx.load_from_string(arrays.pop(NODES).tobytes())
    for constant in model.graph.initializer:
        if constant.name in arrays:
            constant.CopyFrom(numpy_helper.from_array(arrays.pop(constant.name), constant.name))
    return model


def _ints(*values: int) -> NDArray[np.int64]:
    return np.array(values, np.int64)
