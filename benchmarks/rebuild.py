"""Build a benchmark set from its publisher's download, by its list in sets/.

python benchmarks/rebuild.py coco downloads/coco DATA/coco
python benchmarks/rebuild.py coco DATA/coco benchmarks/sets/coco.json --list
"""

import argparse
import csv
import hashlib
import json
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageOps
from publishers import READERS, Original
from scipy.fft import dctn
from scipy.optimize import linear_sum_assignment

SETS = Path(__file__).parent / "sets"
_JPEG_QUALITY = {"coco": 75, "aerial": 85, "fashion": 75, "signs": 60}
# Our copies of these carry no id of the publisher's, so they are found by their look.
_BY_LOOK = ("aerial", "fashion")
_MOST_DIFFERING_BITS = 24


def prepared(name: str, path: Path) -> Image.Image:
    """A publisher's picture, at the size that it has in the set."""
    with Image.open(path) as file:
        image = file.convert("RGB")
    if name == "fashion":
        # Our copies were framed around the product, by a rule that is not known exactly.
        return ImageOps.expand(ImageOps.pad(trimmed(image), (194, 194), color="white"), 15, "white")
    return image.resize((256, 256)) if name == "coco" else image


def trimmed(image: Image.Image) -> Image.Image:
    """Without a plain border, which has the colour of the corner."""
    border = Image.new("RGB", image.size, image.getpixel((0, 0)))
    differs = ImageChops.difference(image, border).convert("L").point(lambda level: level > 32)
    return image.crop(differs.getbbox())


def perceptual_hash(image: Image.Image) -> str:
    """144 bits in hex: which of the lowest spatial frequencies are above their median."""
    small = np.asarray(image.convert("L").resize((48, 48), Image.Resampling.BOX), float)
    waves = dctn(small)[:12, :12].ravel()
    return np.packbits(waves > np.median(waves)).tobytes().hex()


def find(name: str, listed: dict[str, Any], download: Path) -> dict[int, Original]:
    """The publisher's picture for each row of the list that the download has."""
    originals = [one for one in READERS[name](download) if one.path.is_file()]
    if name not in _BY_LOOK or not originals:
        by_key = {one.key: one for one in originals}
        # A magnetic tile's name starts with our number for the tile.
        ids = [one.split("_", 1)[1] if name == "magnets" else one for one in listed["ids"].split()]
        return {row: by_key[key] for row, key in enumerate(ids) if key in by_key}
    ours = _bits(listed["hashes"].split())
    theirs = _bits(perceptual_hash(prepared(name, one.path)) for one in originals)
    differing = ours @ (1 - theirs).T + (1 - ours) @ theirs.T
    rows, columns = linear_sum_assignment(differing.clip(max=_MOST_DIFFERING_BITS + 1))
    return {
        int(row): originals[column]
        for row, column in zip(rows, columns, strict=True)
        if differing[row, column] <= _MOST_DIFFERING_BITS
    }


def build(name: str, listed: dict[str, Any], download: Path, out: Path) -> str:
    """Write the set to the new folder `out`, and say how it compares with the list."""
    if out.exists():
        raise SystemExit(f"{out} exists. Name a new folder.")
    if not (found := find(name, listed, download)):
        raise SystemExit(f"{download} has no picture of {name}. See docs/research/data.md.")
    ids, rows, boxes = listed["ids"].split(), {}, []
    for row, original in sorted(found.items()):
        folder, split = ("query", "test") if listed["queries"][row] == "1" else ("pool", "train")
        image = f"{folder}/{ids[row].zfill(12) if name == 'coco' else ids[row]}.jpg"
        (out / folder).mkdir(parents=True, exist_ok=True)
        if name in _JPEG_QUALITY:
            prepared(name, original.path).save(out / image, quality=_JPEG_QUALITY[name])
        else:
            shutil.copyfile(original.path, out / image)
        rows[row] = (image, ";".join(original.labels), split)
        with Image.open(original.path) as file:
            scale = np.array(file.size * 2)
        boxes += [(image, label, *(edges / scale).round(4)) for label, *edges in original.boxes]
    _write(out / "labels.csv", "image,labels,split", rows.values())
    if boxes:
        _write(out / "boxes.csv", "image,label,x0,y0,x1,y1", boxes)
    if len(found) < len(ids):
        return f"Found only {len(found)} of {len(ids)} pictures, so the draws were not written."
    for draw, members in listed["draws"].items():
        examples = [
            (rows[row][0], ";".join(one for one in found[row].labels if one in listed["labels"]))
            for row in map(int, members.split())
        ]
        _write(out / f"examples-{draw}.csv", "image,labels", examples)
    same = _checksum(labels for _, labels, _ in rows.values()) == listed["checksum"]
    verdict = "match" if same else "DIFFER FROM"
    return f"Built all {len(ids)} pictures. Their labels {verdict} those of our figures."


def make_list(name: str, folder: Path) -> dict[str, Any]:
    """The list of a built set: ids, which rows are queries, and the rows of each draw."""
    rows = _read(folder / "labels.csv")
    places = {row["image"]: place for place, row in enumerate(rows)}
    draws = {path.stem[9:]: _read(path) for path in sorted(folder.glob("examples-*.csv"))}
    labels = {one for draw in draws.values() for row in draw for one in row["labels"].split(";")}
    stems = [Path(row["image"]).stem for row in rows]
    listed = {
        "ids": " ".join(stem.lstrip("0") if name == "coco" else stem for stem in stems),
        "queries": "".join("01"[row["split"] == "test"] for row in rows),
        "checksum": _checksum(row["labels"] for row in rows),
        "labels": sorted(labels - {""}),
        "draws": {key: " ".join(str(places[row["image"]]) for row in draws[key]) for key in draws},
    }
    if name in _BY_LOOK:
        hashes = [perceptual_hash(prepared(name, folder / row["image"])) for row in rows]
        listed["hashes"] = " ".join(hashes)
    return listed


def _bits(hashes: Iterable[str]) -> np.ndarray:
    """(pictures, bits), 0 or 1."""
    packed = np.array([list(bytes.fromhex(one)) for one in hashes], np.uint8)
    return np.unpackbits(packed, axis=1).astype(np.float32)


def _checksum(cells: Iterable[str]) -> str:
    return hashlib.sha256(repr([sorted(cell.split(";")) for cell in cells]).encode()).hexdigest()


def _read(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def _write(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=READERS)
    parser.add_argument("source", type=Path, help="the unpacked download")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--list", action="store_true", help="write the list of a built set")
    given = parser.parse_args()
    if given.list:
        with given.out.open("x", encoding="utf-8") as file:
            print(json.dumps(make_list(given.name, given.source), indent=1), file=file)
    else:
        listed = json.loads((SETS / f"{given.name}.json").read_bytes())
        print(build(given.name, listed, given.source, given.out))


if __name__ == "__main__":
    main()
