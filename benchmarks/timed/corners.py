"""The work that has been slowest: tiles, the patch encoder, and a very long result."""

import json
from pathlib import Path

import numpy as np

from fewtag.cli.console import print_table
from timed.bench import Bench, Cost, in_child, measure_fewtag

_CACHED_PICTURES = 300
_UNCACHED_PICTURES = 20
_ROWS = 200_000
_LABELS = 16


def known_corners(bench: Bench) -> None:
    """Print the cost of each."""
    rows = []
    for name, kind in (("coco", "whole pictures"), ("signs", "tiles"), ("magnets", "patches")):
        folder = bench.folder(name, _CACHED_PICTURES)
        examples = bench.examples(name)
        bench.tag(folder, "--examples", bench.table(examples))  # This fills the cache.
        title = f"tag --examples, {len(list(folder.iterdir()))} cached of {name} ({kind})"
        rows.append(_row(title, bench.tag(folder, "--examples", bench.table(examples))))
        options = ["--examples", bench.table(examples), "--out", bench.new_path(".csv")]
        on_one_core = measure_fewtag("tag", folder, *options, one_core=True)
        rows.append(_row("the same on one core", on_one_core, aim="4 s"))

    count = bench.count(_UNCACHED_PICTURES)
    tagger = bench.fit(
        bench.table(bench.examples("signs")), bench.folder("signs", _CACHED_PICTURES)
    )
    cost = bench.tag(bench.folder("signs", count), "--tagger", tagger, cache=bench.empty_cache())
    rows.append(_row(f"tag --tagger, {count} uncached of signs", cost))

    count = bench.count(_ROWS)
    results = bench.new_path(".jsonl")
    truth = bench.new_path(".csv")
    in_child(_write_results, results, truth, count)
    cost = measure_fewtag("evaluate", results, "--truth", truth)
    rows.append(_row(f"evaluate, {count:,} rows of {_LABELS} labels", cost))
    print_table(["Work", "time", "processor time", "aim", "peak"], rows)


def first_result_with_tiles(bench: Bench) -> None:
    """Print what fitting costs before the first result, where it chooses tiles and has no cache."""
    examples = bench.table(bench.examples("signs"))
    folder = bench.folder("signs", _CACHED_PICTURES)
    out = bench.new_path(".fewtag")
    cache = bench.empty_cache()
    fitting = measure_fewtag("fit", examples, "--images", folder, "--out", out, cache=cache)
    tagging = bench.tag(folder, "--tagger", out, cache=cache)
    rows = [_row("fit", fitting), _row("then tag --tagger", tagging)]
    print_table(["All of signs, uncached", "time", "processor time", "aim", "peak"], rows)


def _row(title: str, cost: Cost, aim: str = "") -> list[str]:
    times = [f"{cost.seconds:.1f} s", f"{cost.processor_seconds:.1f} s"]
    return [title, *times, aim, f"{cost.megabytes:,.0f} MB"]


def _write_results(results: Path, truth: Path, count: int) -> None:
    """Write made-up scores, and a truth that agrees with them as often as they say."""
    random = np.random.default_rng(0)
    labels = np.array([f"label {number}" for number in range(_LABELS)])
    with results.open("w") as results_file, truth.open("w") as truth_file:
        truth_file.write("image,labels\n")
        for row in range(count):
            image = f"photos/{row}.jpg"
            scores = random.random(_LABELS) ** 4
            record = {
                "image": image,
                "labels": labels[scores > 0.5].tolist(),
                "scores": dict(zip(labels.tolist(), scores.tolist(), strict=True)),
            }
            results_file.write(json.dumps(record) + "\n")
            true_labels = labels[random.random(_LABELS) < scores]
            truth_file.write(f"{image},{';'.join(true_labels)}\n")
