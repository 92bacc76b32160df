"""Pascal VOC: one XML file per image."""

from pathlib import Path

from fewtag._common.errors import FewtagError
from fewtag._common.files import real
from fewtag.formats.boxes import around, size_of, with_pixels
from fewtag.formats.splits import split_of_folder
from fewtag.formats.tools.markup import Element, read_xml
from fewtag.images.find import is_clutter, walk_images
from fewtag.labels.table import Answer, ImageAnswers, LabelTable, Row

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def annotation_files(folder: Path) -> list[Path]:
    """Return the XML files that lie directly in a folder."""
    files = [entry for entry in folder.iterdir() if entry.suffix.lower() == ".xml"]
    return sorted(file for file in files if not is_clutter(file.name))


def read_table(path: Path) -> LabelTable:
    """Return the objects in a folder of the XML files, or in one of them."""
    folder = real(path if path.is_dir() else path.parent)
    files = annotation_files(path) if path.is_dir() else [path]
    images_of_stem = _images_by_stem(folder)
    split = split_of_folder(folder)
    entries = []
    for file in files:
        root = read_xml(file)
        if root.tag != "annotation":
            raise FewtagError(f"{file} is no Pascal VOC annotation. Move it away.")
        # The file name inside the XML is often stale. With no image of the XML's stem, or several,
        # the bare stem is looked for later, and that names what it finds.
        images = images_of_stem.get(file.stem, [])
        image = images[0] if len(images) == 1 else folder / file.stem
        entries.append(_image_answers(Row(image, str(file), image.name, split), root))
    return LabelTable.from_entries(entries)


def _images_by_stem(folder: Path) -> dict[str, list[Path]]:
    """Return the images among the XML files, and in the usual folders beside theirs."""
    image_folders = {folder}
    for sibling in folder.parent.iterdir():
        if sibling.name.lower() in ("jpegimages", "images"):
            image_folders.add(sibling)
    images_of_stem: dict[str, list[Path]] = {}
    for image_folder in image_folders:
        for image in walk_images(image_folder):
            images_of_stem.setdefault(image.stem, []).append(image)
    return images_of_stem


def _image_answers(row: Row, root: Element) -> ImageAnswers:
    """A class that is seen only as `difficult` is unknown."""
    labels = []
    difficult = []
    corners = []
    for element in root.iterchildren("object"):
        label = element.findtext("name", "").strip()
        if not label:
            raise FewtagError(f"{row.origin} has an object without a name. Correct it.")
        if element.findtext("difficult", "").strip().lower() in ("1", "true"):
            difficult.append(label)
            continue
        labels.append(label)
        if element.find("bndbox") is not None:
            corners.append((label, [element.findtext(f"bndbox/{key}", "") for key in _CORNERS]))

    width = root.findtext("size/width", "").strip()
    height = root.findtext("size/height", "").strip()
    try:
        boxes = [(label, around(numbers)) for label, numbers in corners]
        row = with_pixels(row, boxes, size_of(width, height))
    except ValueError as error:
        raise FewtagError(f"{row.origin} has a box or a size that is no number.") from error
    return ImageAnswers(row, labels, unknown=difficult, others=Answer.NO)
