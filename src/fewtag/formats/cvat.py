"""CVAT for images 1.1."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from lxml import etree

from fewtag._common.errors import FewtagError
from fewtag._common.files import replacing
from fewtag.formats.markup import read_xml, xml_text
from fewtag.formats.reading import Reading
from fewtag.formats.text import reference_to, row_at, split_of_folder
from fewtag.labels.results import Result
from fewtag.labels.table import Answer, LabelTable


def read_table(path: Path, reading: Reading) -> LabelTable:
    """Tags and shapes both count. The parts of a shape do not."""
    root, here = read_xml(path), path.resolve().parent
    if root.tag != "annotations" or root.find("track") is not None:
        raise FewtagError(f"{path} is not in the format 'CVAT for images 1.1'. Export that.")
    listed = []
    for image in root.iterchildren("image"):
        name, subset = image.get("name", ""), image.get("subset", "")
        places = (here, here / "images", here / "images" / subset)
        folder = next((one for one in places if (one / name).exists()), here)
        row = row_at(
            folder, f"{path}, line {image.sourceline}", name, split_of_folder(Path(subset))
        )
        listed.append(
            (row, [name for child in image.iterchildren("*") if (name := child.get("label"))])
        )
    declared = root.iterfind("meta/*/labels/label")
    labels = [one.findtext("name", "") for one in declared if not one.findtext("parent")]
    return LabelTable.from_lists(listed, others=Answer.NO, labels=labels)


def write_results(path: Path, labels: Sequence[str], results: Iterable[Result]) -> None:
    folder = path.resolve().parent
    meta = etree.Element("meta")
    declared = etree.SubElement(etree.SubElement(meta, "task"), "labels")
    for name in labels:
        label = etree.SubElement(declared, "label")
        for key, text in (("name", xml_text(name)), ("type", "tag"), ("attributes", "")):
            etree.SubElement(label, key).text = text
    with replacing(path) as scratch, etree.xmlfile(str(scratch), encoding="utf-8") as file:
        file.write_declaration()
        with file.element("annotations"):
            with file.element("version"):
                file.write("1.1")
            file.write("\n", meta, pretty_print=True)
            for number, result in enumerate(one for one in results if not one.error):
                name = xml_text(reference_to(result.image, folder))
                image = etree.Element("image", id=str(number), name=name)
                source = "manual" if result.source == "given" and not result.scores else "auto"
                for name in result.labels:
                    etree.SubElement(image, "tag", label=name, source=source)
                file.write(image, pretty_print=True)
