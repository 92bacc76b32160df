"""Where the default encoder's time goes, and how close it is to the machine's 8-bit limit.

    python benchmarks/operators.py

The limit is the rate of one large 8-bit product on every core, over the encoder's arithmetic.
"""

import json
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from fewtag.cli.console import print_table
from fewtag.encoders.cache import Cache
from fewtag.encoders.choose import open_encoder
from fewtag.encoders.devices import cores
from fewtag.encoders.digests import threads
from fewtag.encoders.graphs.builder import Graph, Linear
from fewtag.encoders.graphs.encoder import SiglipEncoder
from fewtag.encoders.graphs.runtime import load_graph, open_session

TOKENS, WIDTH, HIDDEN, BLOCKS, WINDOWS = 196, 768, 3072, 12, 84
KINDS = {
    "8-bit products": ("MatMulIntegerToFloat", "DynamicQuantizeMatMul"),
    "attention, in float32": ("FusedMatMul", "MatMul", "Softmax", "Transpose"),
    "other float32 products": ("Gemm",),
    "GELU": ("FastGelu",),
    "quantising": ("QuantizeLinear", "DequantizeLinear", "ReduceMax"),
    "layer norm": ("LayerNormalization",),
}


def operations() -> int:
    """Multiplications and additions for one picture: the patches, the blocks and the head."""
    block = TOKENS * WIDTH * (4 * WIDTH + 2 * HIDDEN + 2 * TOKENS)
    head = TOKENS * WIDTH * WIDTH + WINDOWS * WIDTH * (TOKENS + WIDTH + 2 * HIDDEN)
    return 2 * (TOKENS * WIDTH * WIDTH + BLOCKS * block + head)


def rate(function, x: np.ndarray, calls: int) -> float:
    """Calls a second, with every core calling."""
    with threads() as pool:
        list(pool.map(function, [x] * cores()))
        start = time.perf_counter()
        for _ in pool.map(function, [x] * calls * cores()):
            pass
        return calls * cores() / (time.perf_counter() - start)


def limit(random: np.random.Generator) -> float:
    """Pictures a second, if all the arithmetic ran as fast as the best 8-bit product."""
    graph, layer = Graph(int8=True), Linear.of(random.standard_normal((WIDTH, HIDDEN), np.float32))
    (output,) = graph.linears_after_norm("x", [layer])
    product = load_graph(graph.finish(np.float32, (TOKENS, WIDTH), output))
    x = random.standard_normal((TOKENS, WIDTH), np.float32)
    return rate(product, x, 300) * 2 * TOKENS * WIDTH * HIDDEN / operations()


def milliseconds(graph: dict, pixels: np.ndarray) -> Counter:
    """For each kind of operator, on one core. Each node counts with its median of five runs."""
    with tempfile.TemporaryDirectory() as scratch:
        session = open_session(graph, enable_profiling=True, profile_file_prefix=f"{scratch}/run")
        for _ in range(5):
            session.run(None, {"x": pixels})
        events = json.loads(Path(session.end_profiling()).read_text())
    times, found = defaultdict(list), Counter()
    for event in events:
        if event["name"].endswith("_kernel_time"):
            times[event["name"], event["args"]["op_name"]].append(event["dur"] / 1e3)
    for (_, operator), runs in times.items():
        kind = next((kind for kind in KINDS if operator in KINDS[kind]), "the rest")
        found[kind] += np.median(runs)
    return found


def main() -> None:
    cache, random = Cache(), np.random.default_rng(0)
    graph = SiglipEncoder(open_encoder(None, "cpu", cache), cache, int8=True).convert("images")
    pixels = random.integers(256, size=(3, 224, 224), dtype=np.uint8)
    found = milliseconds(graph, pixels)
    rows = [[kind, f"{ms:.1f}", f"{ms / found.total():.0%}"] for kind, ms in found.most_common()]
    print_table(["Operators", "ms a picture", "share"], rows)
    # In turns, since a machine's speed may drift.
    encode = load_graph(graph)
    reached, most = np.median([(rate(encode, pixels, 8), limit(random)) for _ in range(9)], 0)
    print(
        f"\nThe encoder alone does {reached:.1f} pictures a second: {reached / most:.0%} of the "
        f"limit of {most:.1f}, at {operations() / 1e9:.1f} billion operations a picture.\n"
    )


if __name__ == "__main__":
    main()
