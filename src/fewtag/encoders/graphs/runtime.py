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
    session = open_session(graph)
    return lambda x: session.run(None, {"x": x})[0]


def open_session(graph: Arrays, **settings: object) -> Any:
    """`settings` are further options of the runtime."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    for name, value in ({"intra_op_num_threads": 1, "log_severity_level": 3} | settings).items():
        setattr(options, name, value)
    names = [name for name in graph if name != NODES]
    values = [runtime.OrtValue.ortvalue_from_numpy(graph[name]) for name in names]
    if names:
        options.add_external_initializers(names, values)
    nodes = graph[NODES].tobytes()
    return runtime.InferenceSession(nodes, options, providers=["CPUExecutionProvider"])
