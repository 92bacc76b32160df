"""Timing a whole process. Needs Linux or macOS."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

FEWTAG = [sys.executable, "-m", "fewtag"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


def measure(*command: object, cache: Path | None = None) -> Cost:
    """The wall time and the peak of resident memory."""
    settings = os.environ | ({"FEWTAG_CACHE": str(cache)} if cache else {})
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(map(str, command), env=settings, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read().decode()[-2000:]}")
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
