"""An exported tagger's size, start-up, latency and agreement with `fewtag tag`.

    python -m venv bare && bare/bin/pip install onnxruntime numpy pillow
    python benchmarks/export.py bare/bin/python DATA/{coco,magnets,signs}

The export runs in that other Python, on one core. Times are CPU times.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sets import ImageSet

from fewtag.cli.console import print_table

PROGRAM = """
import importlib.util, json, os, sys, time
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime
from PIL import Image, ImageOps
assert importlib.util.find_spec("fewtag") is None, "give a Python that has no fewtag"
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
started, runs = time.process_time(), []
for path in sys.argv[2:]:
    image = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    start = time.process_time()
    scores, tags = session.run(["scores", "tags"], {"image": image})
    runs.append([scores.tolist(), tags.tolist(), time.process_time() - start])
print(json.dumps([started, runs]))
"""


def measure(python: str, one: ImageSet, pictures: int) -> list[str]:
    tagger, every = one.fit(0), sorted((one.root / "query").rglob("*.*"))
    paths = every[:: len(every) // pictures][:pictures]
    with tempfile.TemporaryDirectory() as scratch:
        tagger.export(file := Path(scratch, "tagger.onnx"))
        command = [python, "-I", "-c", PROGRAM, str(file), *map(str, paths)]
        started, runs = json.loads(subprocess.check_output(command))
        size = file.stat().st_size
    scores, tags, seconds = map(np.array, zip(*runs, strict=True))
    results = list(tagger.tag(paths))
    apart = np.abs(scores - [list(result.scores.values()) for result in results])
    same = tags == [[label in result.labels for label in tagger.labels] for result in results]
    costs = f"{size / 1e6:.0f}", f"{started:.1f}", f"{1000 * np.median(seconds):.0f}"
    agreement = f"{apart.mean():.4f}", f"{apart.max():.3f}", f"{same.mean():.2%}"
    return [one.root.name, str(len(tagger.views)), *costs, *agreement]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--pictures", type=int, default=40)
    given = parser.parse_args()
    rows = [measure(given.python, ImageSet(root.resolve()), given.pictures) for root in given.sets]
    costs = ["MB", "start-up, s", "per picture, ms"]
    print_table(["set", "views", *costs, "mean difference", "largest", "same tags"], rows)


if __name__ == "__main__":
    main()
