"""`fewtag demo`."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import print_table, show_progress
from fewtag.cli.force import Force
from fewtag.labels.results import Result

_PICTURE = "fewtag-demo.png"


def demo(
    keep: Annotated[
        Path | None, Option(help="A new folder in which to keep the pictures and the tags.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(help=f"A .png file for the picture of the result. [default: {_PICTURE}]"),
    ] = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Draw a small set of pictures, and tag it from a few examples."""
    from fewtag.cli.drawings import draw_set
    from fewtag.formats.destination import Destination
    from fewtag.tagging.tagger import Tagger

    if keep and keep.exists() and any(keep.iterdir()):
        raise FewtagError(f"{keep} is not empty. Give --keep a new folder.")
    output = Output(out or (keep or Path()) / _PICTURE, force)
    with tempfile.TemporaryDirectory() as scratch:
        root = keep or Path(scratch)
        truth = draw_set(root)
        pictures = root / "pictures"
        tagger = Tagger.fit(
            root / "examples.csv", pictures, encoder=encoder, device=device, progress=show_progress
        )
        results = list(tagger.tag(pictures, show_progress))
        if keep:
            Destination.choose(keep / "tags.csv", None).write(tagger.labels, results)
        verdicts = [_verdict(result.labels, truth[result.image.name]) for result in results]
        _write_sheet(output, results, verdicts, Path(scratch))

    _print_verdicts(results, verdicts)
    typer.echo(f"See the tags on the pictures in {output.path}")
    if sys.stdout.isatty():
        typer.launch(str(output.path.absolute()))


def _verdict(tags: list[str], true_labels: list[str]) -> str:
    if set(tags) == set(true_labels):
        return "right"
    return f"shows {', '.join(true_labels) or 'none'}"


def _write_sheet(output: Output, results: list[Result], verdicts: list[str], scratch: Path) -> None:
    """Write one picture of all drawings, each with its tags and its verdict."""
    from fewtag.cli.drawings import with_boxes
    from fewtag.images.sheet import contact_sheet

    tiles = []
    for result, verdict in zip(results, verdicts, strict=True):
        path = scratch / result.image.name
        with_boxes(result).save(path)
        tiles.append((path, f"{path.name}: {verdict}"))
    with output.writing() as partial, partial.open("wb") as file:
        contact_sheet([tiles]).save(file, "PNG")


def _print_verdicts(results: list[Result], verdicts: list[str]) -> None:
    rows = []
    for result, verdict in zip(results, verdicts, strict=True):
        tags = ", ".join(sorted(result.labels)) or "-"
        rows.append([result.image.name, tags, verdict])
    print_table(["picture", "tags", "verdict"], rows)
    typer.echo(f"\n{verdicts.count('right')} of {len(rows)} pictures have exactly the right tags.")
    typer.echo("These are simple drawings: this shows that fewtag works, and is no benchmark.")
