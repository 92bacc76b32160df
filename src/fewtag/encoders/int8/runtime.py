"""ONNX Runtime, with its telemetry off."""

import os
from collections.abc import Callable
from types import ModuleType

import torch
from torch import Tensor


def onnx_runtime() -> ModuleType:
    # It reads this as it loads, and would otherwise report to its makers.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def load_graph(graph: bytes) -> Callable[[Tensor], Tensor]:
    """The graph as a function. A call uses one core, and any number of threads may call at once."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda x: torch.from_numpy(session.run(None, {"x": x.contiguous().numpy()})[0])
