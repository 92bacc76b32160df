"""Time `fewtag tag` beside `peer.py`, as whole processes. `docs/speed.md` holds the output.

    python benchmarks/speed.py DATA/coco

The set is laid out as for `accuracy.py`. Its pictures are enlarged to the sizes in question, with
grain, so that the files take as long to decode as a camera's.
"""

import argparse
import csv
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from timing import FEWTAG, Cost, measure

from fewtag.cli.console import print_table

PEER = [sys.executable, Path(__file__).with_name("peer.py")]
SIZES = {"small": (300, (640, 480)), "large": (100, (4000, 3000))}
NEW_EXAMPLES = 5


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
    for path in [*examples, *sorted((root / "query").iterdir())][:count]:
        pixels = np.asarray(Image.open(path).convert("RGB").resize(size)) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / path.name, quality=92)
    moved = {folder / path.name: labels for path, labels in examples.items()}
    return write_examples(folder.with_suffix(".csv"), moved)


def coded(examples: Path) -> Path:
    with examples.open(newline="") as file:
        rows = {Path(row["image"]): row["labels"].split(";") for row in csv.DictReader(file)}
    names = sorted(set().union(*rows.values()))
    codes = {path: ";".join(f"K{names.index(one)}" for one in rows[path]) for path in rows}
    return write_examples(examples.with_stem("coded"), codes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--work", nargs="+", choices=[*SIZES, "cached"], default=[*SIZES, "cached"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-onnx", action="store_true", help="skip stock ONNX Runtime")
    parser.add_argument("--filled", type=Path, help="a cache to use for the cached run")
    parser.add_argument(
        "--estimate", action="store_true", help="scale the peer's rate to the cached row"
    )
    arguments = parser.parse_args()
    root, device = arguments.set.resolve(), ("--device", arguments.device)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        out, onnx, converted = scratch / "tags.csv", scratch / "peer.onnx", scratch / "converted"

        def ours(images: Path, examples: Path, cache: Path):
            options = ("--examples", examples, "--out", out, *device)
            return measure(*FEWTAG, "tag", images, *options, cache=cache)

        # The conversion is timed on a picture and a name that no later run uses.
        Image.new("RGB", (640, 480), "teal").save(one := scratch / "one.jpg")
        first = ("tag", one, "--labels", "wall", "--out", out, *device)
        rows = [
            [
                "first run, with the conversion",
                measure(*FEWTAG, *first, cache=converted),
                None,
                None,
            ]
        ]
        if not arguments.no_onnx:
            measure(*PEER, "--export", onnx)
        per_image = 0.0
        for work in arguments.work:
            cache = shutil.copytree(converted, scratch / f"{work} cache")
            if work == "cached":
                cache, images, before = (
                    arguments.filled or cache,
                    root / "query",
                    examples_of(root, "5shot-0"),
                )
                ours(images, write_examples(scratch / "before.csv", before), cache)
                (scratch / "new").mkdir()
                after = dict(list(before.items())[NEW_EXAMPLES:])
                for path, labels in list(examples_of(root, "5shot-1").items())[:NEW_EXAMPLES]:
                    # Marked, so that no cache can have them.
                    Image.open(path).save(scratch / "new" / path.name, comment=name)
                    after[scratch / "new" / path.name] = labels
                examples = write_examples(scratch / "after.csv", after)
                title = (
                    f"{len(list(images.iterdir())):,} cached images, {NEW_EXAMPLES} new examples"
                )
            else:
                images, (count, size) = scratch / work, SIZES[work]
                examples = enlarged(root, images, count, size)
                megabytes = sum(path.stat().st_size for path in images.iterdir()) / count / 1e6
                title = f"{count} JPEGs of {size[0]} x {size[1]}, {megabytes:.1f} MB each"
            stock = None
            if work != "cached" and not arguments.no_onnx:
                stock = measure(*PEER, images, examples, out, "--onnx", onnx)
            if work == "cached" and per_image:
                peer = Cost(per_image * len(list(images.iterdir())), 0)
                title += " (peer estimated)"
            else:
                peer = measure(*PEER, images, examples, out, *device)
            rows.append([title, ours(images, examples, cache), peer, stock])
            if work == "small" and arguments.estimate:
                (nothing := scratch / "nothing").mkdir()
                start = measure(*PEER, nothing, examples, out, *device)
                per_image = (peer.seconds - start.seconds) / (
                    count - len(examples_of(root, "1shot-0"))
                )
            if work == "large":
                cache = shutil.copytree(converted, scratch / "coded cache")
                rows.append(
                    [
                        "the same, with codes for names",
                        ours(images, coded(examples), cache),
                        peer,
                        stock,
                    ]
                )
    print_table(
        ["Work", "peer", "stock ONNX Runtime", "fewtag", "times the peer", "fewtag's peak"],
        [
            [
                title,
                *(f"{one.seconds:.1f} s" if one else "" for one in (peer, stock, cost)),
                f"{peer.seconds / cost.seconds:.2f}" if peer else "",
                f"{cost.megabytes:,.0f} MB",
            ]
            for title, cost, peer, stock in rows
        ],
    )


if __name__ == "__main__":
    main()
