"""`fewtag convert` and `fewtag undo`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewtag.cli import options
from fewtag.cli.console import print_table, say
from fewtag.cli.force import Force

if TYPE_CHECKING:
    from fewtag.labels.table import LabelTable


def convert(
    source: Annotated[Path, Argument(help="A label file or folder in any format, or a result.")],
    out: Annotated[Path | None, Option(help=options.OUT)] = None,
    to: options.To = None,
    images: Annotated[
        list[Path] | None, Option(help="Where the pictures are, if not nearby. May be repeated.")
    ] = None,
    read: options.Read = None,
    dry_run: options.DryRun = False,
    force: Force = False,
) -> None:
    """Write labels in another format. With no --out or --to, show how they are read."""
    from fewtag.formats.boxes import measured
    from fewtag.formats.destination import Destination
    from fewtag.formats.detect import label_files
    from fewtag.formats.locate import folder_of, locate_images
    from fewtag.formats.reading import Reading
    from fewtag.formats.registry import read_labels, scored_results
    from fewtag.images.collection import collect

    reading = Reading.of(options.pairs(read, "--read"))
    wanted = out or to or dry_run
    destination = (
        Destination.choose(out, to, dry_run, label_files(source, reading), force)
        if wanted
        else None
    )
    table = read_labels(source, reading)
    others = (file for place in images or [] for file in collect(place).files())
    table = locate_images(table, folder_of(source), others, reading.missing or "keep")
    table = measured(table)
    if destination is None:
        _show(table)
        return
    results = scored_results(source, table)
    changes = destination.write(*results) if results else destination.write_table(table)
    say(str(changes) if changes else f"Wrote {out}.")


def undo(
    images: Annotated[Path, Argument(help="The folder whose sidecars fewtag wrote to.")],
    dry_run: options.DryRun = False,
) -> None:
    """Remove the tags that fewtag added to sidecars, and no others."""
    from fewtag.formats.sidecars import writer

    say(str(writer.undo(images, dry_run)))


def _show(table: "LabelTable") -> None:
    from fewtag.labels.names import label_key
    from fewtag.labels.table import Answer

    yes, unknown = (table.answers == one for one in (Answer.YES, Answer.UNKNOWN))
    columns = {
        "label": table.labels,
        "yes": yes.sum(0),
        "no": (~yes & ~unknown).sum(0),
        "unknown": unknown.sum(0),
    }
    if boxes := Counter(label_key(name) for row in table.rows for name, _ in row.boxes):
        columns["boxes"] = [boxes[label_key(label)] for label in table.labels]
    rows = zip(*columns.values(), strict=True)
    print_table(list(columns), ([str(cell) for cell in row] for row in rows))
