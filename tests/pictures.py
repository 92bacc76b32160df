"""Made-up pictures: coloured squares on grey, labelled by their colours."""

import csv
import json
import resource
from contextlib import contextmanager
from itertools import compress
from xml.sax.saxutils import escape

import numpy as np
from PIL import Image

COLOURS = {
    "red": (230, 20, 20),
    "green": (20, 200, 20),
    "blue": (20, 20, 230),
    "yellow": (240, 240, 10),
    "cyan": (10, 240, 240),
    "pink": (240, 10, 240),
    "black": (0, 0, 0),
    "white": (255, 255, 255),
    "orange": (255, 130, 0),
    "violet": (120, 0, 200),
    "teal": (0, 110, 110),
    "brown": (100, 50, 0),
}


def paint(path, colours, random):
    pixels = random.integers(118, 138, (32, 32, 3), dtype=np.uint8)
    for colour, corner in zip(colours, random.permutation(4), strict=False):
        top, left = 16 * (corner // 2), 16 * (corner % 2)
        pixels[top : top + 16, left : left + 16] = COLOURS[colour]
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_table(path, rows, header=("image", "labels")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def paint_all(root, folder, label_sets, random):
    """Paint one picture per label set, and return the rows of their table."""
    names = [f"{folder}/{number:03}.png" for number in range(len(label_sets))]
    for name, colours in zip(names, label_sets, strict=True):
        paint(root / name, colours, random)
    return [(name, ";".join(colours)) for name, colours in zip(names, label_sets, strict=True)]


def contents(table):
    """Each image's name with its labels."""
    return {
        row.image.name: set(compress(table.labels, present))
        for row, present in zip(table.rows, table.present, strict=True)
    }


def put(root, files):
    """Write texts, bytes or JSON under their relative names."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def write_dng(path, preview, orientation=1):
    """A camera raw file with a grey mosaic. `preview` is a PIL image as stored, or None."""
    import tifffile

    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (274, "H", 1, orientation)]
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    sensor = np.full((64, 96), 1000, np.uint16)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as file:
        if preview:
            jpeg = {"compression": "jpeg", "compressionargs": {"level": 95}}
            file.write(np.asarray(preview), subfiletype=1, subifds=1, extratags=tags, **jpeg)
        file.write(sensor, photometric="cfa", extratags=mosaic if preview else mosaic + tags)
    return path


def snapshot(root):
    """Every file below `root` with its bytes."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def xmp_packet(subject=(), hierarchy=(), tags_list=()):
    """A sidecar as darktable lays it out, with a rating."""
    lists = {
        "dc:subject": subject,
        "lr:hierarchicalSubject": hierarchy,
        "digiKam:TagsList": tags_list,
    }
    body = "".join(
        f"   <{name}>\n    <rdf:Bag>\n"
        + "".join(f"     <rdf:li>{escape(text)}</rdf:li>\n" for text in texts)
        + f"    </rdf:Bag>\n   </{name}>\n"
        for name, texts in lists.items()
        if texts
    )
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="XMP Core 4.4.0-Exiv2">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <rdf:Description rdf:about=""
    xmlns:xmp="http://ns.adobe.com/xap/1.0/"
    xmlns:dc="http://purl.org/dc/elements/1.1/"
    xmlns:lr="http://ns.adobe.com/lightroom/1.0/"
    xmlns:digiKam="http://www.digikam.org/ns/1.0/"
   xmp:Rating='3'>
{body}  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


@contextmanager
def full_disk(room=0):
    """As `ulimit -f`: no file of this process can grow past `room` bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
