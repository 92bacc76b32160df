"""Where each encoder's time goes, and how close it is to the processor's limit.

The limit is what its arithmetic would take at the rate of one large product: in 8 bits for the
linear layers, and in float32 for attention. All times are processor time on one core.
"""

import json
import math
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewtag._common.arrays import Arrays
from fewtag.cli.console import print_table
from fewtag.encoders.graphs.builder import Graph, Linear
from fewtag.encoders.graphs.runtime import load_graph, open_session
from fewtag.encoders.views import WHOLE, View
from fewtag.tagging.model import open_model
from timed.bench import Bench, in_child

_BLOCKS = 12
_RUNS = 7
_PRODUCT = (196, 768, 3072)
_PRODUCT_CALLS = 10
_KINDS = {
    "8-bit products": ("MatMulIntegerToFloat", "DynamicQuantizeMatMul"),
    "float32 products": ("Gemm", "FusedMatMul", "MatMul"),
    "softmax": ("Softmax",),
    "GELU": ("FastGelu", "Gelu"),
}
_REST = "the rest"


class Network(NamedTuple):
    """`windows` is how many the pooling head runs on. `patch` is a patch's side in pixels."""

    view: View
    fast: bool
    tokens: int
    width: int
    patch: int
    windows: int

    def linear_operations(self) -> int:
        """Return the multiplications and additions of its linear layers, for one picture."""
        embedding = self.tokens * 3 * self.patch**2 * self.width
        # A block has four square layers for attention, and two of four times the size.
        blocks = _BLOCKS * self.tokens * 12 * self.width**2
        head = (self.tokens + 9 * self.windows) * self.width**2 if self.windows else 0
        return 2 * (embedding + blocks + head)

    def attention_operations(self) -> int:
        """Return the multiplications and additions of the products between tokens."""
        return 2 * (2 * _BLOCKS * self.tokens + self.windows) * self.tokens * self.width


_NETWORKS = {
    "default": Network(WHOLE, fast=False, tokens=196, width=768, patch=16, windows=84),
    "--fast": Network(WHOLE, fast=True, tokens=81, width=768, patch=16, windows=62),
    "patches": Network(View("patches"), fast=False, tokens=1029, width=384, patch=14, windows=0),
}


def against_the_limit(bench: Bench) -> None:
    """Print a row for each encoder."""
    rows = [[title, *in_child(_profile, network)] for title, network in _NETWORKS.items()]
    print_table(["Encoder", "a picture", "limit", "share of the limit", *_KINDS, _REST], rows)


def _profile(network: Network) -> list[str]:
    _, cached = open_model(None, None, None, "cpu", fast=network.fast)
    encoder = cached.encoder_of(network.view)
    graph = encoder.convert("images")
    random = np.random.default_rng(0)
    side = encoder.preprocessing.side
    pixels = random.integers(256, size=(3, side, side), dtype=np.uint8)
    run = load_graph(graph)
    work = [lambda: run(pixels), _product(random, int8=True), _product(random, int8=False)]
    # In turns, since a machine's speed may drift.
    times = []
    for _ in range(_RUNS):
        times.append([_seconds(function) for function in work])
    seconds, int8_seconds, float_seconds = np.median(times, 0)
    product_operations = 2 * math.prod(_PRODUCT) * _PRODUCT_CALLS
    limit = int8_seconds * network.linear_operations() / product_operations
    limit += float_seconds * network.attention_operations() / product_operations
    by_kind = _time_by_kind(graph, pixels)
    shares = [f"{by_kind[kind] / by_kind.total():.0%}" for kind in (*_KINDS, _REST)]
    return [f"{1000 * seconds:.0f} ms", f"{1000 * limit:.0f} ms", f"{limit / seconds:.0%}", *shares]


def _seconds(function: Callable[[], object]) -> float:
    start = time.thread_time()
    function()
    return time.thread_time() - start


def _product(random: np.random.Generator, int8: bool) -> Callable[[], object]:
    """Return what runs one large product `_PRODUCT_CALLS` times."""
    rows, inputs, outputs = _PRODUCT
    graph = Graph(int8)
    layer = Linear.of(random.standard_normal((inputs, outputs), np.float32))
    (output,) = graph.linears_after_norm("x", [layer])
    x = random.standard_normal((rows, inputs), np.float32)
    run = load_graph(graph.finish(np.float32, x.shape, output))
    return lambda: [run(x) for _ in range(_PRODUCT_CALLS)]


def _time_by_kind(graph: Arrays, pixels: np.ndarray) -> Counter:
    """Return the microseconds of each kind of operator, by the runtime's own profiler."""
    with tempfile.TemporaryDirectory() as scratch:
        session = open_session(graph, enable_profiling=True, profile_file_prefix=f"{scratch}/run")
        for _ in range(_RUNS):
            session.run(None, {"x": pixels})
        events = json.loads(Path(session.end_profiling()).read_text())
    times_by_node = defaultdict(list)
    for event in events:
        if event["name"].endswith("_kernel_time"):
            times_by_node[event["name"], event["args"]["op_name"]].append(event["dur"])
    kind_of = {}
    for kind, operators in _KINDS.items():
        kind_of |= dict.fromkeys(operators, kind)
    by_kind = Counter()
    for (_, operator), times in times_by_node.items():
        by_kind[kind_of.get(operator, _REST)] += min(times)
    return by_kind
