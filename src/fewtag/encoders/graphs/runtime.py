"""ONNX Runtime, with its telemetry off."""

import os
import platform
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewtag._common.arrays import Arrays, Floats
from fewtag._common.errors import FewtagError, first_line

Function: TypeAlias = Callable[[NDArray[Any]], Floats]
NODES = "nodes"


class MissingRuntimeError(FewtagError):
    """ONNX Runtime cannot be loaded."""


def onnx_runtime() -> ModuleType:
    """Return the `onnxruntime` module.

    Call it before importing `onnx`, which needs the same system libraries and would not say so.
    """
    # It reads this as it loads, and would otherwise report to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except (ImportError, OSError) as error:
        cure = "Run: pip install --force-reinstall onnxruntime"
        if platform.system() == "Windows" and not isinstance(error, ModuleNotFoundError):
            cure = "Install the latest Microsoft Visual C++ Redistributable, which it needs."
        raise MissingRuntimeError(
            f"Cannot load ONNX Runtime ({first_line(error)}). {cure}"
        ) from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def runtime_build() -> bytes:
    """Return the file that states the runtime's version. A cached run need not import it."""
    spec = find_spec("onnxruntime")
    return Path(spec.origin).read_bytes() if spec and spec.origin else b""


def load_graph(graph: Arrays) -> Function:
    """Return the graph as a function. A call uses one core, and many threads may call at once."""
    session = open_session(graph)
    return lambda x: session.run(None, {"x": x})[0]


def load_lean(graph: Arrays) -> Function:
    """Do as `load_graph`, in half the memory: the runtime copies constants, but not inputs."""
    from onnx import helper, load_from_string

    model = load_from_string(graph[NODES].tobytes())
    weights = {name: array for name, array in graph.items() if name != NODES}
    for constant in list(model.graph.initializer):
        if constant.name in weights:
            shape = weights[constant.name].shape
            as_input = helper.make_tensor_value_info(constant.name, constant.data_type, shape)
            model.graph.input.append(as_input)
            model.graph.initializer.remove(constant)
    session = open_session({NODES: np.frombuffer(model.SerializeToString(), np.uint8)})
    return lambda x: session.run(None, weights | {"x": x})[0]


def open_session(graph: Arrays, **settings: object) -> Any:
    """Return the runtime's session for `graph`. `settings` are further options of the runtime."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    for name, value in settings.items():
        setattr(options, name, value)
    names = [name for name in graph if name != NODES]
    values = [runtime.OrtValue.ortvalue_from_numpy(graph[name]) for name in names]
    if names:
        options.add_external_initializers(names, values)
    nodes = graph[NODES].tobytes()
    return runtime.InferenceSession(nodes, options, providers=["CPUExecutionProvider"])
