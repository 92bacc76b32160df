"""Pascal VOC: one XML file per image."""

from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, with_pixels
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tools.markup import Element, read_xml
from fewtag.images.find import is_clutter, walk_images
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row


def annotation_files(folder: Path) -> list[Path]:
    found = (one for one in folder.iterdir() if one.suffix.lower() == ".xml")
    return sorted(one for one in found if not is_clutter(one.name))


def read_table(path: Path) -> LabelTable:
    """`path` is a folder of the XML files, or one of them."""
    folder = real(path if path.is_dir() else path.parent)
    beside = [
        one for one in folder.parent.iterdir() if one.name.lower() in ("jpegimages", "images")
    ]
    images: dict[str, list[Path]] = {}
    for image in (one for place in {folder, *beside} for one in walk_images(place)):
        images.setdefault(image.stem, []).append(image)
    entries = []
    for file in annotation_files(path) if path.is_dir() else [path]:
        root = read_xml(file)
        if root.tag != "annotation":
            raise FewtagError(f"{file} is no Pascal VOC annotation. Move it away.")
        clear, difficult = list[str](), list[str]()
        for thing in root.iterchildren("object"):
            if not (name := thing.findtext("name", "").strip()):
                raise FewtagError(f"{file} has an object without a name. Correct it.")
            (difficult if _is_difficult(thing) else clear).append(name)
        # The file name inside the XML is often stale.
        found = images.get(file.stem, [])
        image = found[0] if len(found) == 1 else folder / file.stem
        row = Row(image, str(file), image.name, split_of_folder(folder))
        entries.append(
            ImageAnswers(_with_boxes(row, root), clear, unknown=difficult, others=Answer.NO)
        )
    return LabelTable.from_entries(entries)


def _is_difficult(thing: Element) -> bool:
    return thing.findtext("difficult", "").strip().lower() in ("1", "true")


def _with_boxes(row: Row, root: Element) -> Row:
    corners = [f"bndbox/{key}" for key in ("xmin", "ymin", "xmax", "ymax")]
    try:
        boxes = [
            (thing.findtext("name"), around(thing.findtext(key, "") for key in corners))
            for thing in root.iterfind("object[bndbox]")
            if not _is_difficult(thing)
        ]
        size = size_of(*(root.findtext(f"size/{key}", "").strip() for key in ("width", "height")))
    except ValueError as error:
        raise FewtagError(f"{row.origin} has a box or a size that is no number.") from error
    return with_pixels(row, boxes, size)
