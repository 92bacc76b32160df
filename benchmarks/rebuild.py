"""Build a benchmark set from its publisher's download, by its manifest in sets/.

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
from typing import NotRequired, TypedDict

import numpy as np
from PIL import Image, ImageChops, ImageOps
from publishers import READERS, Original
from scipy.fft import dctn
from scipy.optimize import linear_sum_assignment

SETS = Path(__file__).parent / "sets"
# The other sets keep the publisher's files unchanged.
_JPEG_QUALITY = {"coco": 75, "aerial": 85, "fashion": 75, "signs": 60}
# Our copies of these carry no id of the publisher's, so they are found by their look.
_BY_LOOK = ("aerial", "fashion")
_MAX_DIFFERING_BITS = 24


class Manifest(TypedDict):
    """Which of a publisher's pictures a set has. Each picture is a row.

    ids, hashes: a word for each row. queries: a digit for each row, 1 for a query.
    checksum: of all the rows' labels. labels: those that the draws of examples use.
    draws: the rows of each draw, as numbers with spaces between them.
    """

    ids: str
    queries: str
    checksum: str
    labels: list[str]
    draws: dict[str, str]
    hashes: NotRequired[str]


def prepare_picture(name: str, path: Path) -> Image.Image:
    """Return a publisher's picture at the size that it has in the set `name`."""
    with Image.open(path) as file:
        image = file.convert("RGB")
    if name == "fashion":
        # Our copies were framed around the product, by a rule that is not known exactly.
        product = ImageOps.pad(trim_border(image), (194, 194), color="white")
        return ImageOps.expand(product, 15, "white")
    if name == "coco":
        return image.resize((256, 256))
    return image


def trim_border(image: Image.Image) -> Image.Image:
    """Return the picture without a plain border, which has the colour of the corner."""
    plain = Image.new("RGB", image.size, image.getpixel((0, 0)))
    difference = ImageChops.difference(image, plain).convert("L")
    differs = difference.point(lambda level: level > 32)
    return image.crop(differs.getbbox())


def perceptual_hash(image: Image.Image) -> str:
    """Return 144 bits in hex: which of the lowest spatial frequencies are above their median."""
    thumbnail = image.convert("L").resize((48, 48), Image.Resampling.BOX)
    frequencies = dctn(np.asarray(thumbnail, float))[:12, :12].ravel()
    return np.packbits(frequencies > np.median(frequencies)).tobytes().hex()


def find_originals(name: str, manifest: Manifest, download: Path) -> dict[int, Original]:
    """Return the publisher's picture for each row of the manifest that the download has."""
    originals = [original for original in READERS[name](download) if original.path.is_file()]
    if originals and name in _BY_LOOK:
        return _match_by_look(name, manifest, originals)

    original_of_key = {original.key: original for original in originals}
    original_of_row = {}
    for row, key in enumerate(manifest["ids"].split()):
        if name == "magnets":
            key = key.split("_", 1)[1]  # Our id starts with our own number for the tile.
        if key in original_of_key:
            original_of_row[row] = original_of_key[key]
    return original_of_row


def _match_by_look(name: str, manifest: Manifest, originals: list[Original]) -> dict[int, Original]:
    """Pair rows and originals one to one, so that their hashes differ least."""
    original_hashes = []
    for original in originals:
        original_hashes.append(perceptual_hash(prepare_picture(name, original.path)))
    row_bits = _bits(manifest["hashes"].split())
    original_bits = _bits(original_hashes)
    distances = row_bits @ (1 - original_bits).T + (1 - row_bits) @ original_bits.T

    # Clipped, so that pictures with no match cannot pull true matches apart.
    rows, columns = linear_sum_assignment(distances.clip(max=_MAX_DIFFERING_BITS + 1))
    original_of_row = {}
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        if distances[row, column] <= _MAX_DIFFERING_BITS:
            original_of_row[row] = originals[column]
    return original_of_row


def build(name: str, manifest: Manifest, download: Path, out: Path) -> str:
    """Write the set to the new folder `out`, and return how it compares with the manifest."""
    if out.exists():
        raise SystemExit(f"{out} exists. Name a new folder.")
    originals = find_originals(name, manifest, download)
    if not originals:
        raise SystemExit(f"{download} has no picture of {name}. See docs/research/data.md.")

    ids = manifest["ids"].split()
    image_of_row = {}
    label_rows = []
    box_rows = []
    for row, original in sorted(originals.items()):
        is_query = manifest["queries"][row] == "1"
        folder = "query" if is_query else "pool"
        stem = ids[row].zfill(12) if name == "coco" else ids[row]
        image = f"{folder}/{stem}.jpg"
        _write_picture(name, original.path, out / image)
        image_of_row[row] = image
        label_rows.append((image, ";".join(original.labels), "test" if is_query else "train"))
        box_rows += _box_rows(image, original)
    _write_csv(out / "labels.csv", "image,labels,split", label_rows)
    if box_rows:
        _write_csv(out / "boxes.csv", "image,label,x0,y0,x1,y1", box_rows)
    if len(originals) < len(ids):
        return f"Found only {len(originals)} of {len(ids)} pictures, so the draws were not written."

    for draw, rows in manifest["draws"].items():
        examples = []
        for row in map(int, rows.split()):
            labels = [label for label in originals[row].labels if label in manifest["labels"]]
            examples.append((image_of_row[row], ";".join(labels)))
        _write_csv(out / f"examples-{draw}.csv", "image,labels", examples)

    checksum = _checksum(cell for _, cell, _ in label_rows)
    verdict = "match" if checksum == manifest["checksum"] else "DIFFER FROM"
    return f"Built all {len(ids)} pictures. Their labels {verdict} those of our figures."


def make_manifest(name: str, folder: Path) -> Manifest:
    """Return the manifest of the built set in `folder`."""
    rows = _read_csv(folder / "labels.csv")
    row_of_image = {row["image"]: number for number, row in enumerate(rows)}
    ids = [Path(row["image"]).stem for row in rows]
    if name == "coco":
        ids = [stem.lstrip("0") for stem in ids]

    draws = {}
    labels = set()
    for path in sorted(folder.glob("examples-*.csv")):
        numbers = []
        for example in _read_csv(path):
            numbers.append(str(row_of_image[example["image"]]))
            labels.update(example["labels"].split(";"))
        draws[path.stem.removeprefix("examples-")] = " ".join(numbers)
    labels.discard("")

    manifest = Manifest(
        ids=" ".join(ids),
        queries="".join("1" if row["split"] == "test" else "0" for row in rows),
        checksum=_checksum(row["labels"] for row in rows),
        labels=sorted(labels),
        draws=draws,
    )
    if name in _BY_LOOK:
        hashes = [perceptual_hash(prepare_picture(name, folder / row["image"])) for row in rows]
        manifest["hashes"] = " ".join(hashes)
    return manifest


def _write_picture(name: str, source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if name in _JPEG_QUALITY:
        prepare_picture(name, source).save(target, quality=_JPEG_QUALITY[name])
    else:
        shutil.copyfile(source, target)


def _box_rows(image: str, original: Original) -> list[tuple[object, ...]]:
    """Return the rows of `boxes.csv` for one picture, with the edges as fractions of it."""
    with Image.open(original.path) as file:
        width, height = file.size
    rows = []
    for label, x0, y0, x1, y1 in original.boxes:
        fractions = np.round([x0 / width, y0 / height, x1 / width, y1 / height], 4)
        rows.append((image, label, *fractions))
    return rows


def _bits(hashes: Iterable[str]) -> np.ndarray:
    """Return hashes in hex as zeros and ones (pictures, bits)."""
    packed = np.array([list(bytes.fromhex(text)) for text in hashes], np.uint8)
    return np.unpackbits(packed, axis=1).astype(np.float32)


def _checksum(cells: Iterable[str]) -> str:
    """Return a digest of each row's labels, whatever their order within the cell."""
    label_lists = [sorted(cell.split(";")) for cell in cells]
    return hashlib.sha256(repr(label_lists).encode()).hexdigest()


def _read_csv(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def _write_csv(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split(","))
        writer.writerows(rows)


def main() -> None:
    """Build a set, or with --list write the manifest of a built one."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=READERS)
    parser.add_argument("source", type=Path, help="the unpacked download")
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--list", action="store_true", help="write the manifest of a built set")
    arguments = parser.parse_args()
    if arguments.list:
        manifest = make_manifest(arguments.name, arguments.source)
        with arguments.out.open("x", encoding="utf-8") as file:
            print(json.dumps(manifest, indent=1), file=file)
    else:
        manifest = json.loads((SETS / f"{arguments.name}.json").read_bytes())
        print(build(arguments.name, manifest, arguments.source, arguments.out))


if __name__ == "__main__":
    main()
