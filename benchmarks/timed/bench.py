"""What the sections share: timing a process, and making its inputs."""

import csv
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

Examples = dict[Path, list[str]]
_TINY_PICTURES = 10
_TINY_EXAMPLES = 4
_CONVERT = """
from fewtag.encoders.views import View
from fewtag.tagging.model import open_model
for fast in (False, True):
    _, encoder = open_model(None, None, None, "cpu", fast=fast)
    encoder.texts(["a text that no later run reads"])
encoder.encoder_of(View("patches"))
"""


class Cost(NamedTuple):
    """The time on the clock, the processor time of all threads, and the peak of memory.

    Idle BLAS threads spin, so the processor time of several cores overstates the work.
    """

    seconds: float
    processor_seconds: float
    megabytes: float


def measure(*command: object, cache: Path | None = None, one_core: bool = False) -> Cost:
    """Run `command`, and return its cost. Without `cache`, it uses your own."""
    environment = dict(os.environ)
    if cache:
        environment["FEWTAG_CACHE"] = str(cache)
    if one_core:
        environment |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(map(str, command), env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()[-2000:]}")
    units_per_megabyte = 1e6 if sys.platform == "darwin" else 1e3
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / units_per_megabyte)


def measure_fewtag(*arguments: object, cache: Path | None = None, one_core: bool = False) -> Cost:
    """Run fewtag's command, and return its cost."""
    return measure(sys.executable, "-m", "fewtag", *arguments, cache=cache, one_core=one_core)


def in_child(function: Callable[..., Any], *arguments: object) -> Any:
    """Return `function(*arguments)`, run in a new process.

    This process has to stay small, since Linux counts its peak of memory towards each command's.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def read_examples(path: Path) -> Examples:
    """Return each picture of a plain label table with its labels."""
    examples = {}
    with path.open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            examples[path.parent / row["image"]] = [*filter(None, row["labels"].split(";"))]
    return examples


@dataclass(frozen=True)
class Bench:
    """The places and the settings of one run.

    models: keeps what was converted. anomalib: a Python that has that package, if there is one.
    """

    data: Path
    scratch: Path
    models: Path
    rounds: int
    is_tiny: bool
    anomalib: Path | None

    def count(self, full_count: int) -> int:
        """Return how many pictures or rows to use."""
        return min(full_count, _TINY_PICTURES) if self.is_tiny else full_count

    def new_path(self, suffix: str = "") -> Path:
        """Return a path that does not exist yet."""
        return self.scratch / f"{uuid.uuid4().hex}{suffix}"

    def folder(self, name: str, count: int) -> Path:
        """Return a folder with the first `count` pictures to tag of the set called `name`."""
        query = self.data / name / "query"
        paths = sorted(query.iterdir())
        if self.count(count) >= len(paths):
            return query
        folder = self.new_path()
        folder.mkdir()
        for path in paths[: self.count(count)]:
            (folder / path.name).symlink_to(path)
        return folder

    def examples(self, name: str, shots: int = 5, draw: int = 0) -> Examples:
        """Return one draw of examples of the set called `name`."""
        examples = read_examples(self.data / name / f"examples-{shots}shot-{draw}.csv")
        return dict(list(examples.items())[:_TINY_EXAMPLES]) if self.is_tiny else examples

    def table(self, examples: Examples) -> Path:
        """Write `examples` as a label table, with the labels in a new mix of upper and lower case.

        The encoder reads such names alike, but no cache has the scores of a tagger with them.
        """
        spellings = {}
        for label in set().union(*examples.values()):
            letters = [random.choice([letter.lower(), letter.upper()]) for letter in label]
            spellings[label] = "".join(letters)
        path = self.new_path(".csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["image", "labels"])
            for image, labels in examples.items():
                writer.writerow([image, ";".join(spellings[label] for label in labels)])
        return path

    def tag(self, images: Path, *options: object, cache: Path | None = None) -> Cost:
        """Return the cost of `fewtag tag`."""
        out = self.new_path(".csv")
        return measure_fewtag("tag", images, *options, "--out", out, "--device", "cpu", cache=cache)

    def fit(self, examples: Path, images: Path, *options: object) -> Path:
        """Return a saved tagger."""
        out = self.new_path(".fewtag")
        measure_fewtag("fit", examples, "--images", images, *options, "--out", out)
        return out

    def empty_cache(self) -> Path:
        """Return a cache that holds the converted encoders, and no features."""
        cache = self.scratch / "empty cache"
        shutil.rmtree(cache, ignore_errors=True)
        shutil.copytree(self._converted, cache)
        os.sync()  # Or the copy would be written out during the timed run.
        return cache

    @cached_property
    def _converted(self) -> Path:
        cache = self.models / "fewtag"
        measure(sys.executable, "-c", _CONVERT, cache=cache)
        return cache
