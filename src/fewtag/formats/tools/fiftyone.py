"""FiftyOne's `labels.json`, of classifications or of detections."""

from pathlib import Path

from msgspec import Struct

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.boxes import with_fractions
from fewtag.formats.splits import split_of_folder
from fewtag.formats.text import read_json, row_at
from fewtag.images.find import walk_images
from fewtag.labels.table import Answer, ImageAnswers, LabelTable


class _Label(Struct):
    label: int | str | None
    bounding_box: tuple[float, float, float, float] | None = None


class _Document(Struct):
    labels: dict[str, int | str | _Label | list[int | str | _Label] | None]
    classes: list[str] | None = None


def read_table(path: Path) -> LabelTable:
    """The pictures are in `data/` under their keys, or where the manifest says. Null is unknown."""
    document, here = read_json(path, _Document, "FiftyOne's labels.json"), real(path.parent)
    places = _places(here)

    def name(label: int | str | None) -> str:
        if not isinstance(label, int) or not document.classes:
            return str(label)
        if not 0 <= label < len(document.classes):
            raise FewtagError(f"{path} uses the class {label} but does not list it. Add it.")
        return document.classes[label]

    entries = []
    for key, said in document.labels.items():
        row = row_at(here, f"{path}, key {key}", places.get(key, key), split_of_folder(here))
        parts = said if isinstance(said, list) else [said]
        labels = [one if isinstance(one, _Label) else _Label(one) for one in parts]
        labels = [one for one in labels if one.label is not None]
        boxes = [
            (name(one.label), (x, y, x + width, y + height))
            for one in labels
            for x, y, width, height in filter(None, [one.bounding_box])
        ]
        names = [name(one.label) for one in labels]
        # Whoever draws boxes draws them all. A list of classes is only what was noticed.
        others = Answer.UNKNOWN if said is None else Answer.NO if boxes else None
        entries.append(ImageAnswers(with_fractions(row, boxes), names, others=others))
    return LabelTable.from_entries(entries, document.classes or ())


def _places(here: Path) -> dict[str, str]:
    if (manifest := here / "data.json").is_file():
        return read_json(manifest, dict[str, str], "FiftyOne's manifest")
    files = walk_images(here / "data") if (here / "data").is_dir() else ()
    paths = [file.relative_to(here) for file in files]
    return {path.relative_to("data").with_suffix("").as_posix(): str(path) for path in paths}
