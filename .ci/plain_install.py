"""Install fewtag with no extras, outside the checkout, and use it as a new user would.

It is installed from a wheel and then from the last commit's git URL. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(CHECKOUT / "benchmarks"))

from timed.bench import measure  # noqa: E402

MOST_INSTALLED_MB = 600
MOST_MEMORY_MB = 1_500
MAIN_JOB = [
    "fit wheel/examples.csv --images wheel/pictures --out shop.fewtag",
    "tag wheel/pictures --tagger shop.fewtag --out tags.jsonl",
    "convert wheel/examples.csv --out examples.jsonl",
    "evaluate tags.jsonl --truth wheel/tags.csv",
]


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL)


def check(what: str, megabytes: float, most: int) -> None:
    print(f"{what}: {megabytes:,.0f} MB, of at most {most:,}")
    if megabytes > most:
        sys.exit(1)


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    os.environ.pop("PYTHONPATH", None)
    os.environ |= {"FEWTAG_CACHE": f"{scratch}/cache", "XDG_STATE_HOME": f"{scratch}/state"}
    python, fewtag = "venv/bin/python", "venv/bin/fewtag"
    run(sys.executable, "-m", "venv", "venv")
    run(python, "-m", "pip", "wheel", "--no-deps", CHECKOUT)
    run(python, "-m", "pip", "install", *Path().glob("*.whl"))
    on_disk = sum(path.lstat().st_blocks * 512 for path in Path("venv").rglob("*"))
    check("Installed", on_disk / 1e6, MOST_INSTALLED_MB)
    run(python, "-c", "import importlib.util as util; assert not util.find_spec('torch')")

    first = measure(fewtag, "demo", "--keep", "wheel")
    check("Memory of the first run", first.megabytes, MOST_MEMORY_MB)
    for command in MAIN_JOB:
        measure(fewtag, *command.split())
    run(python, "-c", "import fewtag.review.opening, fewtag.review.server")

    run(python, "-m", "pip", "uninstall", "--yes", "fewtag")
    run(python, "-m", "pip", "install", f"git+{CHECKOUT.as_uri()}")
    measure(fewtag, "demo", "--keep", "git")
    print("The main job runs from a wheel and from a git URL, with no PyTorch.")
