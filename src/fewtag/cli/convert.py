"""`fewtag convert` and `fewtag undo`."""

from collections import Counter
from collections.abc import Iterator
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
        list[Path] | None,
        Option(metavar="PATH", help="Where the pictures are, if not nearby. May be repeated."),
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

    reading = Reading.of(options.pairs(read, "--read"))
    destination = None
    if out or to or dry_run:
        destination = Destination.choose(out, to, dry_run, label_files(source, reading), force)
    table = read_labels(source, reading)
    table = locate_images(table, folder_of(source), _files_in(images), reading.missing or "keep")
    table = measured(table)
    if destination is None:
        _show(table)
        return
    scored = scored_results(source, table, reading.encoding)
    if scored:
        labels, results = scored
        changes = destination.write(labels, results)
    else:
        changes = destination.write_table(table)
    say(str(changes) if changes else f"Wrote {out}.")


def undo(
    images: Annotated[Path, Argument(help="The folder whose sidecars fewtag wrote to.")],
    dry_run: options.DryRun = False,
) -> None:
    """Remove the tags that fewtag added to sidecars, and no others."""
    from fewtag.formats.sidecars.undo import undo as undo_below

    say(str(undo_below(images, dry_run)))


def _files_in(places: list[Path] | None) -> Iterator[Path]:
    """Yield the picture files of each place. A place is not walked until they are needed."""
    from fewtag.images.collection import collect

    for place in places or []:
        yield from collect(place).files()


def _show(table: "LabelTable") -> None:
    """Print how many answers of each kind every label has, and its boxes if there are any."""
    from fewtag.labels.names import label_key
    from fewtag.labels.table import Answer

    box_counts: Counter[str] = Counter()
    for row in table.rows:
        box_counts.update(label_key(label) for label, _ in row.boxes)
    headings = ["label", "yes", "no", "unknown"]
    if box_counts:
        headings.append("boxes")

    lines = []
    for label, answers in zip(table.labels, table.answers.T, strict=True):
        yes_count = (answers == Answer.YES).sum()
        unknown_count = (answers == Answer.UNKNOWN).sum()
        counts = [yes_count, len(answers) - yes_count - unknown_count, unknown_count]
        if box_counts:
            counts.append(box_counts[label_key(label)])
        lines.append([label, *map(str, counts)])
    print_table(headings, lines)
