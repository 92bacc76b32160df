"""Time fewtag as whole processes, beside `peer.py` and an earlier release, for `docs/speed.md`.

    pip install --no-deps openvino
    python benchmarks/speed.py DATA --earlier EARLIER/bin/fewtag

DATA holds the sets `coco` and `signs`, laid out as for `accuracy.py`. For the peers, coco's
pictures are enlarged, with grain, so that the files take as long to decode as a camera's. The work
that counts as cached uses your own cache, and fills it first if it has to. Each time is the median
of three runs.
"""

import argparse
import compileall
import csv
import os
import platform
import re
import shutil
import sys
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import operators
from PIL import Image
from timing import FEWTAG, Cost, measure

import fewtag
from fewtag.cli.console import print_table
from fewtag.encoders.devices import cores

PEER = [sys.executable, Path(__file__).with_name("peer.py")]
PEERS = {
    "openvino": "OpenVINO",
    "onnxruntime": "ONNX Runtime, 8 bits",
    "pytorch": "PyTorch, bfloat16",
}
SIZES = {"small": (300, (640, 480)), "large": (100, (4000, 3000))}
WORK = [*SIZES, "tiles", "cached", "operators"]
TILED_PICTURES, RUNS = 60, 3
CONVERT_PATCHES = """
from fewtag.encoders import cache, patches
patches.open_patch_encoder(cache.Cache())
"""
EVERY_TILE = """
import sys, fewtag, pathlib
tagger = fewtag.Tagger.load(sys.argv[1], device="cpu")
for block in tagger.encoder.blocks(sorted(pathlib.Path(sys.argv[2]).iterdir())):
    block.pictures.views(tagger.contents.scorers.views)
"""


@dataclass(frozen=True)
class Bench:
    data: Path
    scratch: Path

    def tag(self, *arguments: object, cache: Path | None = None, program: list = FEWTAG) -> Cost:
        (out := self.scratch / "tags.csv").unlink(missing_ok=True)
        return measure(*program, "tag", *arguments, "--out", out, "--device", "cpu", cache=cache)

    def fit(self, examples: Path, images: Path, program: list = FEWTAG) -> Path:
        out = Path(tempfile.mkdtemp(dir=self.scratch), "tagger.fewtag")
        measure(*program, "fit", examples, "--images", images, "--out", out, "--device", "cpu")
        return out

    def new_picture(self, name: str) -> Path:
        """One that no cache can have."""
        picture = Image.open(min((self.data / "coco/query").iterdir())).resize((640, 480))
        picture.save(path := self.scratch / f"{name}.jpg", comment=str(path))
        return path

    def convert(self) -> Cost:
        """A first run, on a picture and a name that no later run uses."""
        first = self.tag(self.new_picture("first"), "--labels", "wall", cache=self.converted)
        measure(sys.executable, "-c", CONVERT_PATCHES, cache=self.converted)
        return first

    @property
    def converted(self) -> Path:
        return self.scratch / "converted"

    def fresh_cache(self) -> Path:
        """It holds the converted encoders, and no features."""
        shutil.rmtree(fresh := self.scratch / "fresh", ignore_errors=True)
        shutil.copytree(self.converted, fresh)
        os.sync()  # Or the copy would be written out during the timed run.
        return fresh


def medians(runs: list[list[Cost]]) -> list[Cost]:
    """For each piece of work that every run has."""
    each = zip(*runs, strict=True)
    return [sorted(own, key=lambda one: one.seconds)[len(runs) // 2] for own in each]


def examples_of(root: Path, draw: str) -> dict[Path, str]:
    with (root / f"examples-{draw}.csv").open(newline="") as file:
        return {root / row["image"]: row["labels"] for row in csv.DictReader(file)}


def write_examples(path: Path, examples: dict[Path, str]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("image", "labels"), *examples.items()])
    return path


def enlarged(root: Path, folder: Path, count: int, size: tuple[int, int]) -> Path:
    """Fill `folder` with photos, one example of each label among them. Returns the examples."""
    folder.mkdir()
    examples = examples_of(root, "1shot-0")
    grain = np.random.default_rng(0).normal(0, 4, (size[1], size[0], 1)).astype(np.int16)

    def write(path: Path) -> None:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / path.name, quality=92)

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(write, [*examples, *sorted((root / "query").iterdir())][:count]))
    moved = {folder / path.name: labels for path, labels in examples.items()}
    return write_examples(folder.with_suffix(".csv"), moved)


def beside_the_peers(bench: Bench, sizes: list[str], peers: list[str]) -> None:
    (models := bench.scratch / "models").mkdir()
    for peer in peers:
        measure(*PEER, peer, models)
    tagger = bench.fit(bench.data / "coco/examples-1shot-0.csv", bench.data / "coco/query")
    rows = []
    for name in sizes:
        images, (count, size) = bench.scratch / name, SIZES[name]
        examples = enlarged(bench.data / "coco", images, count, size)
        out, ways = bench.scratch / "peer.csv", {"--examples": examples, "--tagger": tagger}
        runs = [
            [measure(*PEER, peer, models, images, examples, out) for peer in peers]
            + [bench.tag(images, *how, cache=bench.fresh_cache()) for how in ways.items()]
            for _ in range(RUNS)
        ]
        costs = medians(runs)
        theirs = [one.seconds for one in costs[: len(peers)]]
        for option, ours in zip(ways, costs[len(peers) :], strict=True):
            times = [f"{seconds:.1f} s" for seconds in (*theirs, ours.seconds)]
            title = f"{count} JPEGs of {size[0]} x {size[1]}, `{option}`"
            ratio = min(theirs) / ours.seconds
            rows.append([title, *times, f"{ratio:.2f}", f"{ours.megabytes:,.0f} MB"])
    headings = ["fewtag", "times the fastest peer", "fewtag's peak"]
    print_table(["Work", *(PEERS[peer] for peer in peers), *headings], rows)


def tiles(bench: Bench) -> None:
    root, images = bench.data / "signs", bench.scratch / "signs"
    tagger = bench.fit(root / "examples-5shot-0.csv", root / "query")
    images.mkdir()
    for path in sorted((root / "query").iterdir())[:TILED_PICTURES]:
        shutil.copy(path, images)
    runs = [
        [
            measure(sys.executable, "-c", EVERY_TILE, tagger, images, cache=bench.fresh_cache()),
            bench.tag(images, "--tagger", tagger, cache=bench.fresh_cache()),
        ]
        for _ in range(RUNS)
    ]
    row = compared(f"{TILED_PICTURES} pictures of `signs`", *medians(runs))
    print_table(["Work", "encoding every tile", "`tag --tagger`", "share"], [row])


def cached(bench: Bench, earlier: list) -> None:
    root, costs = bench.data / "coco", []
    images = root / "query"
    for program in (earlier, FEWTAG):
        runs = []
        for _ in range(1 + RUNS):
            # With labels of its own, a tagger has no scores in any cache.
            name = uuid.uuid4().hex[:8]
            examples = {
                path: re.sub("([^;]+)", rf"\1 {name}", labels)
                for path, labels in examples_of(root, "5shot-0").items()
            }
            tagger = bench.fit(write_examples(bench.scratch / "own.csv", examples), images, program)
            work = (images, images, bench.new_picture(name))
            runs.append([bench.tag(one, "--tagger", tagger, program=program) for one in work])
        # The first run may have had to fill the cache.
        costs.append(medians(runs[1:]))
    count = f"{len(list(images.iterdir())):,} cached pictures"
    titles = [f"{count}, new tagger", f"{count}, tagged again", "one new picture"]
    rows = [compared(*row) for row in zip(titles, *costs, strict=True)]
    print_table(["`tag --tagger`", "earlier release", "fewtag", "share"], rows)


def compared(title: str, theirs: Cost, ours: Cost) -> list[str]:
    share = ours.seconds / theirs.seconds
    return [title, f"{theirs.seconds:.2f} s", f"{ours.seconds:.2f} s", f"{share:.0%}"]


def processor() -> str:
    """Its name, with the extensions that decide these figures."""
    if not (path := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    text = path.read_text()
    wanted = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_int8", "asimddp")
    names = re.findall(r"model name\s*: (.*)", text)[:1]
    return ", ".join([*names, *(flag for flag in wanted if flag in text.split())])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--earlier", type=Path, help="the command of release 0.2.0")
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    given = parser.parse_args()
    if "cached" in given.work and not given.earlier:
        parser.error("the cached work needs --earlier")
    # As `pip install` does. An editable install may lack its bytecode.
    compileall.compile_dir(Path(fewtag.__file__).parent, quiet=1)
    print(f"{cores()} cores: {processor()}\n")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.data.resolve(), Path(scratch))
        if {*SIZES, "tiles"} & set(given.work):
            first = bench.convert()
            print(f"The first run takes {first.seconds:.1f} s and {first.megabytes:,.0f} MB.\n")
        if sizes := [name for name in given.work if name in SIZES]:
            beside_the_peers(bench, sizes, given.peers)
            print()
        if "tiles" in given.work:
            tiles(bench)
            print()
        if "cached" in given.work:
            cached(bench, [given.earlier])
            print()
    if "operators" in given.work:
        operators.main()


if __name__ == "__main__":
    main()
