"""ONNX Runtime, with its telemetry off."""

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

from numpy.typing import NDArray

from fewtag._common.arrays import Arrays, Floats

Function: TypeAlias = Callable[[NDArray[Any]], Floats]
NODES = "nodes"


def onnx_runtime() -> ModuleType:
    # It reads this as it loads, and would otherwise report to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def load_graph(graph: Arrays) -> Function:
    """The graph as a function. A call uses one core, and any number of threads may call at once."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    names = [name for name in graph if name != NODES]
    values = [runtime.OrtValue.ortvalue_from_numpy(graph[name]) for name in names]
    if names:
        options.add_external_initializers(names, values)
    nodes = graph[NODES].tobytes()
    session = runtime.InferenceSession(nodes, options, providers=["CPUExecutionProvider"])
    return lambda x: session.run(None, {"x": x})[0]
