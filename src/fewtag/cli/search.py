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
    fast: options.Fast = False,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Find pictures by a text, by one picture, or by combining two."""
    pairs: dict[Operation, Pair] = {
        "intersection": intersection,
        "union": union,
        "subtraction": subtraction,
    }
    combinations = [(operation, pair) for operation, pair in pairs.items() if pair]
    queries = [query for query in ((text or "").strip(), like) if query]
    if len(combinations) + len(queries) != 1:
        raise FewtagError(
            "Give one of --text, --like, or --intersection, --union and --subtraction, "
            "which take two images."
        )
    if combinations and fast:
        raise FewtagError("--fast searches by --text or --like only. Leave it out.")
    captioned_examples = [(like, "the example")] if like else []
    if combinations:
        operation, (first, second) = combinations[0]
        captioned_examples = [(first, f"A of the {operation}"), (second, f"B of the {operation}")]
    output = None
    if sheet:
        if sheet.suffix.lower() != ".png" or top > _MOST_ON_SHEET:
            raise FewtagError(f"A sheet is a .png file of up to {_MOST_ON_SHEET} pictures (--top).")
        output = Output(sheet, force, [path for path, _ in captioned_examples], "--sheet")

    settings: dict[str, Any] = {"top": top, "model": model, "encoder": encoder, "device": device}
    if queries:
        from fewtag.tagging.search import search as search_by_query

        matches = search_by_query(images, queries[0], **settings, fast=fast, progress=show_progress)
    else:
        require("torch", f"--{operation}")
        from fewtag.papers.laso.search import search as search_by_pair

        matches = search_by_pair(
            images, operation, first, second, **settings, progress=show_progress
        )

    rows = []
    captioned_matches = []
    for rank, match in enumerate(matches, start=1):
        rows.append([str(rank), f"{match.similarity:.3f}", str(match.image)])
        captioned_matches.append((match.image, f"{rank}. {match.image.name}"))
    print_table(["rank", "similarity", "image"], rows)
    if output:
        from fewtag.images.sheet import contact_sheet

        with output.writing() as scratch, scratch.open("wb") as file:
            contact_sheet([captioned_examples, captioned_matches]).save(file, "PNG")
        say(f"Wrote {sheet}.")


def embed(
    images: options.Images,
    out: Annotated[Path, Option(help="An .npz file, with the arrays `images` and `vectors`.")],
    model: options.Model = None,
    encoder: options.Encoder = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Write each picture's vector, for FewShotClassifier or any other tool."""
    import numpy as np

    from fewtag.tagging.search import embed as embed_images

    if out.suffix.lower() != ".npz":
        raise FewtagError(f"Cannot write vectors to {out}. End its name in .npz.")
    output = Output(out, force, [*images, model])
    pictures = options.existing(images)
    names, vectors = embed_images(
        pictures, model=model, encoder=encoder, fast=fast, device=device, progress=show_progress
    )
    with output.writing() as scratch, scratch.open("wb") as file:
        np.savez(file, images=np.array(list(map(str, names)), str), vectors=vectors)
    say(f"Wrote {out}: {len(names):,} vectors of {vectors.shape[1]} numbers.")
