"""`fewtag search` and `fewtag embed`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import print_table, say, show_progress
from fewtag.cli.force import Force

if TYPE_CHECKING:
    from fewtag.papers.methods.set_operations import Operation

Pair = tuple[Path, Path] | None
_MOST_ON_SHEET = 200


def search(
    images: Annotated[Path, Argument(help="The folder to search.")],
    text: Annotated[str | None, Option(help="What the pictures show, in words.")] = None,
    like: Annotated[Path | None, Option(help="A picture that they resemble.")] = None,
    intersection: Annotated[Pair, Option(metavar="A B", help="What A and B share.")] = None,
    union: Annotated[Pair, Option(metavar="A B", help="What A and B have together.")] = None,
    subtraction: Annotated[Pair, Option(metavar="A B", help="What A has and B lacks.")] = None,
    top: Annotated[int, Option(min=1, help="How many pictures to list.")] = 20,
    sheet: Annotated[Path | None, Option(help="A .png file for a contact sheet.")] = None,
    model: options.Model = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Find pictures by a text, by one picture, or by combining two."""
    pairs: dict[Operation, Pair] = {
        "intersection": intersection,
        "union": union,
        "subtraction": subtraction,
    }
    combined = [(operation, pair) for operation, pair in pairs.items() if pair]
    simple = [one for one in (text and text.strip(), like) if one]
    if len(combined) + len(simple) != 1:
        raise FewtagError(
            "Give one of --text, --like, or --intersection, --union and --subtraction, "
            "which take two images."
        )
    given = [(like, "the example")] if like else []
    for operation, pair in combined:
        given = [
            (path, f"{name} of the {operation}") for name, path in zip("AB", pair, strict=True)
        ]
    if sheet and (sheet.suffix.lower() != ".png" or top > _MOST_ON_SHEET):
        raise FewtagError(f"A sheet is a .png file of up to {_MOST_ON_SHEET} pictures (--top).")
    output = sheet and Output(sheet, force, [path for path, _ in given], "--sheet")

    shared: dict[str, Any] = {"top": top, "model": model, "encoder": encoder, "device": device}
    if simple:
        from fewtag.tagging.search import search as by_one

        matches = by_one(images, simple[0], **shared, progress=show_progress)
    else:
        require("torch", f"--{combined[0][0]}")
        from fewtag.papers.laso.search import search as by_two

        matches = by_two(images, combined[0][0], *combined[0][1], **shared, progress=show_progress)
    ranked = list(enumerate(matches, 1))
    rows = [[str(rank), f"{one.similarity:.3f}", str(one.image)] for rank, one in ranked]
    print_table(["rank", "similarity", "image"], rows)
    if output:
        from fewtag.images.sheet import contact_sheet

        found = [(one.image, f"{rank}. {one.image.name}") for rank, one in ranked]
        with output.writing() as scratch, scratch.open("wb") as file:
            contact_sheet([given, found]).save(file, "PNG")
        say(f"Wrote {sheet}.")


def embed(
    images: options.Images,
    out: Annotated[Path, Option(help="An .npz file, with the arrays `images` and `vectors`.")],
    model: options.Model = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Write each picture's vector, for FewShotClassifier or any other tool."""
    import numpy as np

    from fewtag.tagging.search import embed as run

    if out.suffix.lower() != ".npz":
        raise FewtagError(f"Cannot write vectors to {out}. End its name in .npz.")
    output, found = Output(out, force, [*images, model]), options.existing(images)
    names, vectors = run(found, model=model, encoder=encoder, device=device, progress=show_progress)
    with output.writing() as scratch, scratch.open("wb") as file:
        np.savez(file, images=np.array(list(map(str, names)), str), vectors=vectors)
    say(f"Wrote {out}: {len(names):,} vectors of {vectors.shape[1]} numbers.")
