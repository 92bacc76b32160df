"""`fewtag search`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewtag._common.errors import FewtagError
from fewtag._common.files import check_output, replacing
from fewtag.cli import options
from fewtag.cli.console import print_table, say, show_progress

if TYPE_CHECKING:
    from fewtag.papers.methods.set_operations import Operation

Pair = tuple[Path, Path] | None
_MOST_ON_SHEET = 200
_SHEET_MARK = "fewtag contact sheet"


def search(
    images: Annotated[Path, Argument(help="The folder to search.")],
    intersection: Annotated[Pair, Option(metavar="A B", help="What A and B share.")] = None,
    union: Annotated[Pair, Option(metavar="A B", help="What A and B have together.")] = None,
    subtraction: Annotated[Pair, Option(metavar="A B", help="What A has and B lacks.")] = None,
    top: Annotated[int, Option(help="How many pictures to list.")] = 20,
    sheet: Annotated[Path | None, Option(help="A .png file for a contact sheet.")] = None,
    model: options.Model = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
) -> None:
    """Find pictures by combining two examples."""
    pairs: dict[Operation, Pair] = {
        "intersection": intersection,
        "union": union,
        "subtraction": subtraction,
    }
    asked = [(operation, pair) for operation, pair in pairs.items() if pair]
    if len(asked) != 1:
        raise FewtagError("Give one of --intersection, --union and --subtraction, with two images.")
    ((operation, pair),) = asked
    if sheet:
        check_output(sheet, pair)
        _check_sheet(sheet, top)

    from fewtag.tagging.search import search as run

    matches = run(
        images,
        operation,
        *pair,
        top=top,
        model=model,
        encoder=encoder,
        device=device,
        progress=show_progress,
    )
    ranked = list(enumerate(matches, 1))
    rows = [[str(rank), f"{one.similarity:.3f}", str(one.image)] for rank, one in ranked]
    print_table(["rank", "similarity", "image"], rows)
    if sheet:
        from PIL.PngImagePlugin import PngInfo

        from fewtag.images.sheet import contact_sheet

        given = [
            (path, f"{name} of the {operation}") for name, path in zip("AB", pair, strict=True)
        ]
        found = [(one.image, f"{rank}. {one.image.name}") for rank, one in ranked]
        mark = PngInfo()
        mark.add_text("Software", _SHEET_MARK)
        with replacing(sheet) as scratch:
            contact_sheet([given, found]).save(scratch, "PNG", pnginfo=mark)
        say(f"Wrote {sheet}.")


def _check_sheet(sheet: Path, top: int) -> None:
    """A sheet may replace an earlier sheet, but never somebody's picture."""
    if sheet.suffix.lower() != ".png" or top > _MOST_ON_SHEET:
        raise FewtagError(f"A sheet is a .png file of up to {_MOST_ON_SHEET} pictures (--top).")
    if sheet.exists():
        with sheet.open("rb") as file:
            if _SHEET_MARK.encode() not in file.read(200):
                raise FewtagError(f"{sheet} exists and is no contact sheet. Choose another name.")
