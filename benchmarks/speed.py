"""Time fewtag beside its peers, and feature by feature. `docs/speed.md` holds the output.

    python benchmarks/speed.py DATA
    python benchmarks/speed.py DATA --sections peers corners

DATA holds the sets coco, aerial, fashion, magnets and signs. It needs Linux or macOS, a quiet
machine and the extra `torch`. OpenVINO is a peer if it is there: `pip install --no-deps openvino`.

The default sections take up to half an hour on two cores, once your cache has the sets' features.
Work that is called cached uses that cache, and fills it first. Other work gets an empty one.
"""

import argparse
import compileall
import platform
import re
import tempfile
import time
from pathlib import Path

from timed import accuracy, corners, export, features, inspection, memory, operators, peers, picture
from timed.bench import Bench

import fewtag
from fewtag.encoders.devices import cores

DEFAULT_SECTIONS = {
    "peers": peers.on_small_photos,
    "accuracy": accuracy.of_fast,
    "patches": peers.on_patches,
    "operators": operators.against_the_limit,
    "features": features.every_feature,
    "corners": corners.known_corners,
}
SECTIONS = DEFAULT_SECTIONS | {
    "large-photos": peers.on_large_photos,
    "inspection": inspection.beside_anomalib,
    "first-result": corners.first_result_with_tiles,
    "export": export.of_three_sets,
    "memory": memory.on_large_inputs,
}
EXTENSIONS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp")


def processor() -> str:
    """Return its name, with the extensions that decide these figures."""
    path = Path("/proc/cpuinfo")
    if not path.exists():
        return platform.processor()
    text = path.read_text()
    names = re.findall(r"model name\s*: (.*)", text)[:1]
    extensions = [extension for extension in EXTENSIONS if extension in text.split()]
    return ", ".join(names + extensions)


def main() -> None:
    """Run the sections that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(DEFAULT_SECTIONS))
    parser.add_argument("--rounds", type=int, default=2, help="beside the peers; the best counts")
    parser.add_argument("--models", type=Path, help="a folder that keeps the converted models")
    parser.add_argument("--anomalib", type=Path, help="a Python that has it, for `inspection`")
    parser.add_argument("--plot", type=Path, help="draw the sections peers and accuracy")
    parser.add_argument("--tiny", action="store_true", help="only try the benchmark itself")
    arguments = parser.parse_args()
    if arguments.plot and not {"peers", "accuracy"} <= set(arguments.sections):
        parser.error("--plot needs the sections peers and accuracy")
    # As `pip install` does. An editable install may lack its bytecode.
    compileall.compile_dir(Path(fewtag.__file__).parent, quiet=1)
    print(f"{cores()} cores: {processor()}")
    with tempfile.TemporaryDirectory() as scratch:
        models = (arguments.models or Path(scratch, "models")).resolve()
        models.mkdir(exist_ok=True)
        data = arguments.data.resolve()
        bench = Bench(
            data, Path(scratch), models, arguments.rounds, arguments.tiny, arguments.anomalib
        )
        figures = {}
        for name in arguments.sections:
            print(f"\n## {name}\n", flush=True)
            start = time.perf_counter()
            figures[name] = SECTIONS[name](bench)
            print(f"\n(This section took {time.perf_counter() - start:.0f} s.)", flush=True)
    if arguments.plot:
        picture.draw(figures["peers"], figures["accuracy"], arguments.plot)


if __name__ == "__main__":
    main()
