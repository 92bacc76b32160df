"""fewtag beside the fastest scripts, each as a whole process on pictures that no cache has."""

import sys
from collections import defaultdict
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from fewtag.cli.console import print_table
from timed.bench import Bench, Cost, in_child, measure

_PEER = (sys.executable, Path(__file__).with_name("peer_script.py"))
_PATCH_SCRIPT = (sys.executable, Path(__file__).with_name("patch_script.py"))
# By the module that each needs.
_PEERS = {
    "onnxruntime": "ONNX Runtime, 8 bits",
    "openvino": "OpenVINO",
    "torch": "PyTorch",
}
_AIMS = {
    "fewtag tag --examples": "1.25",
    "fewtag tag --examples --fast": "2",
    "fewtag tag --tagger, fitted with --fast": "2.3",
}
_PATCH_RUNTIMES = {"fewtag": "fewtag", "torch": "PyTorch"}
_PATCH_PICTURES = 24


def on_small_photos(bench: Bench) -> dict[str, float]:
    """Print the times on 300 photos of 640 pixels, and return each program's photos a second."""
    return _compare(bench, bench.count(300), (640, 480), _AIMS)


def on_large_photos(bench: Bench) -> None:
    """Print the times on 100 photos of 12 megapixels."""
    _compare(bench, bench.count(100), (4000, 3000), aims={})


def on_patches(bench: Bench) -> None:
    """Print the patch encoder's rate beside that of the same model in PyTorch."""
    count = bench.count(_PATCH_PICTURES)
    images = bench.folder("magnets", count)
    rows = []
    for runtime, title in _PATCH_RUNTIMES.items():
        out = bench.new_path()
        cost = measure(*_PATCH_SCRIPT, runtime, images, out, cache=bench.empty_cache())
        rate = count / float(out.read_text())
        rows.append([title, f"{rate:.2f}", f"{cost.seconds:.1f} s", f"{cost.megabytes:,.0f} MB"])
    print_table([f"Patches of {count} pictures", "a second", "whole process", "peak"], rows)


def _compare(
    bench: Bench, count: int, size: tuple[int, int], aims: dict[str, str]
) -> dict[str, float]:
    """One example of each label is among the photos. A saved tagger was fitted on others."""
    examples = bench.examples("coco", shots=1)
    images = bench.new_path()
    originals = [*examples, *sorted((bench.data / "coco/query").iterdir())][:count]
    in_child(_write_photos, originals, images, size)
    table = bench.table({images / path.name: labels for path, labels in examples.items()})
    fit = partial(bench.fit, bench.table(examples), bench.folder("coco", 300))
    fewtag_options = {
        "--examples": ["--examples", table],
        "--tagger": ["--tagger", fit()],
        "--examples --fast": ["--examples", table, "--fast"],
        "--tagger, fitted with --fast": ["--tagger", fit("--fast")],
    }
    peers = [peer for peer in _PEERS if find_spec(peer)]
    for peer in peers:
        measure(*_PEER, peer, bench.models)

    # The programs take turns, since a machine's speed may drift.
    peer_costs: dict[str, list[Cost]] = defaultdict(list)
    fewtag_costs: dict[str, list[Cost]] = defaultdict(list)
    for _ in range(bench.rounds):
        for peer in peers:
            out = bench.new_path(".csv")
            peer_costs[peer].append(measure(*_PEER, peer, bench.models, images, table, out))
        for title, options in fewtag_options.items():
            fewtag_costs[title].append(bench.tag(images, *options, cache=bench.empty_cache()))
        peer_seconds = min(min(costs) for costs in peer_costs.values()).seconds
        # A peer that is far behind need not run again.
        peers = [peer for peer in peers if min(peer_costs[peer]).seconds < 1.3 * peer_seconds]

    best_costs = {_PEERS[peer]: min(costs) for peer, costs in peer_costs.items()}
    best_costs |= {f"fewtag tag {title}": min(costs) for title, costs in fewtag_costs.items()}
    rows = []
    for title, cost in best_costs.items():
        rows.append(_row(title, cost, peer_seconds, aims.get(title, "")))
    work = f"{count} JPEGs of {size[0]} x {size[1]}"
    print_table([work, "time", "times the fastest peer", "aim", "peak"], rows)
    return {title: count / cost.seconds for title, cost in best_costs.items()}


def _row(title: str, cost: Cost, peer_seconds: float, aim: str) -> list[str]:
    ratio = peer_seconds / cost.seconds
    return [title, f"{cost.seconds:.1f} s", f"{ratio:.2f}", aim, f"{cost.megabytes:,.0f} MB"]


def _write_photos(originals: list[Path], folder: Path, size: tuple[int, int]) -> None:
    """Enlarge them with grain, so that they take as long to decode as a camera's."""
    folder.mkdir()
    width, height = size
    grain = np.random.default_rng(0).normal(0, 4, (height, width, 1)).astype(np.int16)
    for path in originals:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / path.name, quality=92)
