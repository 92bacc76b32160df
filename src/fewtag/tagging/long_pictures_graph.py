"""What `long_pictures` does, as ONNX nodes. A test holds the two equal."""

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, compose, helper

from fewtag.encoders.graphs.builder import Graph, Input, to_model
from fewtag.tagging.long_pictures import LONG_FROM, MOST_PARTS, PartShape


def best_of_parts(graph: Graph, scoring: Graph, odds: str, shape: PartShape) -> str:
    """Return (labels,) in `graph`: the highest `odds` of the picture and of its parts.

    `odds` (labels,) is a value of `scoring`, a graph of its own that reads "image", of shape
    (height, width, 3). It runs in a loop, so it is stored once. An ordinary picture has no parts.
    """
    size = graph.op("Shape", "image", end=2)
    height = graph.op("Gather", size, np.int64(0))
    width = graph.op("Gather", size, np.int64(1))
    lefts, rights = _part_spans(graph, width, graph.op("Mul", height, np.int64(shape.across)))
    tops, bottoms = _part_spans(graph, height, graph.op("Mul", width, np.int64(shape.down)))

    # A row for the whole picture, then for each part. Its two columns are y and x.
    along_x = np.array([[0, 1]], np.int64)
    along_y = np.array([[1, 0]], np.int64)
    starts: list[Input] = [
        np.zeros((1, 2), np.int64),
        graph.op("Mul", lefts, along_x),
        graph.op("Mul", tops, along_y),
    ]
    stops = [
        graph.op("Unsqueeze", size, _axis(0)),
        graph.op("Where", along_x.astype(bool), rights, size),
        graph.op("Where", along_y.astype(bool), bottoms, size),
    ]
    odds_by_part = graph.op(
        "Scan",
        graph.op("Concat", *starts, axis=0),
        graph.op("Concat", *stops, axis=0),
        body=_loop_body(scoring, odds),
        num_scan_inputs=2,
    )
    return graph.op("ReduceMax", odds_by_part, _axis(0), keepdims=0)


def _part_spans(graph: Graph, length: str, part_length: str) -> tuple[str, str]:
    """Return the starts and the stops of `part_spans`, each (parts, 1)."""
    op = graph.op
    four_lengths = op("Mul", length, np.int64(4))
    count = op("Div", four_lengths, op("Mul", part_length, np.int64(3)))
    # Without parts the count is not used, but it must not make a division by zero.
    count = op("Max", op("Min", count, np.int64(MOST_PARTS)), np.int64(2))
    size = op("Div", four_lengths, op("Add", op("Mul", count, np.int64(3)), np.int64(1)))
    size = op("Add", size, np.int64(1))
    is_long = op("GreaterOrEqual", length, op("Mul", part_length, np.int64(LONG_FROM)))
    numbers = op("Range", np.int64(0), op("Where", is_long, count, np.int64(0)), np.int64(1))
    starts = op("Mul", op("Unsqueeze", numbers, _axis(1)), op("Sub", length, size))
    starts = op("Div", starts, op("Sub", count, np.int64(1)))
    return starts, op("Add", starts, size)


def _loop_body(scoring: Graph, odds: str) -> GraphProto:
    """Return `scoring`, reading the part of "image" from a "start" (2,) to a "stop" (2,)."""
    body = to_model(scoring.finish(np.uint8, (), odds)).graph
    body.input[0].name = "image"
    compose.add_prefix_graph(body, "part/", inplace=True)
    body.node.insert(0, helper.make_node("Slice", ["image", "start", "stop"], ["part/image"]))
    del body.input[:]
    for name in ("start", "stop"):
        body.input.append(helper.make_tensor_value_info(name, TensorProto.INT64, [2]))
    return body


def _axis(axis: int) -> NDArray[np.int64]:
    return np.array([axis], np.int64)
