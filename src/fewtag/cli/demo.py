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
    from fewtag.cli.drawings import draw_set, with_boxes
    from fewtag.formats.destination import Destination
    from fewtag.images.sheet import contact_sheet
    from fewtag.tagging.tagger import Tagger

    if keep and keep.exists() and any(keep.iterdir()):
        raise FewtagError(f"{keep} is not empty. Give --keep a new folder.")
    output = Output(out or (keep or Path()) / _PICTURE, force)
    with tempfile.TemporaryDirectory() as scratch:
        truth = draw_set(root := keep or Path(scratch))
        examples, pictures = root / "examples.csv", root / "pictures"
        tagger = Tagger.fit(
            examples, pictures, encoder=encoder, device=device, progress=show_progress
        )
        results = list(tagger.tag(pictures, show_progress))
        if keep:
            Destination.choose(keep / "tags.csv", None).write(tagger.labels, results)
        rows, tiles = [], []
        for result in results:
            name, shown = result.image.name, truth[result.image.name]
            right = set(result.labels) == set(shown)
            verdict = "right" if right else f"shows {', '.join(shown) or 'none'}"
            rows.append([name, ", ".join(sorted(result.labels)) or "-", verdict])
            with_boxes(result).save(Path(scratch, name))
            tiles.append((Path(scratch, name), f"{name}: {verdict}"))
        with output.writing() as partial, partial.open("wb") as file:
            contact_sheet([tiles]).save(file, "PNG")
    print_table(["picture", "tags", "verdict"], rows)
    correct = sum(verdict == "right" for *_, verdict in rows)
    typer.echo(f"\n{correct} of {len(rows)} pictures have exactly the right tags.")
    typer.echo("These are simple drawings: this shows that fewtag works, and is no benchmark.")
    typer.echo(f"See the tags on the pictures in {output.path}")
    if sys.stdout.isatty():
        typer.launch(str(output.path.absolute()))
