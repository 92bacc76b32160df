"""An export's size, start-up, time for a picture, and agreement with `fewtag tag`."""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from fewtag import Tagger
from fewtag.cli.console import print_table
from fewtag.encoders.graphs.runtime import onnx_runtime
from timed.bench import Bench, in_child, measure_fewtag

_PICTURES = 40
_FOLDER = 300


class ExportRun(NamedTuple):
    """The times are processor time on one core. The differences are between scores."""

    start_seconds: float
    picture_seconds: float
    mean_difference: float
    largest_difference: float
    same_tags: float


def of_three_sets(bench: Bench) -> None:
    """Print a row for whole pictures, for patches and for tiles, if fitting chooses those."""
    rows = []
    for name in ("coco", "magnets", "signs"):
        folder = bench.folder(name, _FOLDER)
        tagger = bench.fit(bench.table(bench.examples(name)), folder)
        export = bench.new_path(".onnx")
        measure_fewtag("export", tagger, "--out", export)
        run = in_child(run_export, export, tagger, sorted(folder.iterdir())[:_PICTURES])
        rows.append(
            [
                name,
                f"{export.stat().st_size / 1e6:.0f} MB",
                f"{run.start_seconds:.1f} s",
                f"{1000 * run.picture_seconds:.0f} ms",
                f"{run.mean_difference:.4f}",
                f"{run.largest_difference:.3f}",
                f"{run.same_tags:.2%}",
            ]
        )
    costs = ["size", "start-up", "a picture"]
    print_table(["Export", *costs, "mean difference", "largest", "same tags"], rows)


def run_export(export: Path, tagger_file: Path, paths: list[Path]) -> ExportRun:
    """Run the export on `paths`, and compare it with the tagger that it was made from."""
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    start = time.process_time()
    session = runtime.InferenceSession(export, options)
    start_seconds = time.process_time() - start

    tagger = Tagger.load(tagger_file)
    times = []
    differences = []
    is_same = []
    for result in list(tagger.tag(paths)):
        image = np.asarray(ImageOps.exif_transpose(Image.open(result.image)).convert("RGB"))
        start = time.process_time()
        scores, tags = session.run(["scores", "tags"], {"image": image})
        times.append(time.process_time() - start)
        differences.append(np.abs(scores - list(result.scores.values())))
        is_same.append(tags == np.isin(tagger.labels, result.labels))
    return ExportRun(
        start_seconds, np.median(times), np.mean(differences), np.max(differences), np.mean(is_same)
    )
