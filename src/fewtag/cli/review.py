"""`fewtag review`."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fewtag.cli import options
from fewtag.cli.console import say, show_progress


def review(
    images: Annotated[Path, Argument(help="A folder of images.")],
    examples: Annotated[
        list[Path] | None, Option(help=f"{options.LABEL_FILE} May be repeated.")
    ] = None,
    labels: Annotated[
        list[str] | None, Option(help="Labels to begin with, such as cat,dog or 'K1=scratch'.")
    ] = None,
    tagger: Annotated[Path | None, Option(help="A saved tagger to begin with.")] = None,
    answers: Annotated[
        Path | None,
        Option(
            help="Where answers are kept. "
            "[default: the folder's earlier review, or else FOLDER-answers.jsonl]"
        ),
    ] = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    detail: options.Detail = None,
    port: Annotated[int, Option(help="[default: any free one]", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    read: options.Read = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
) -> None:
    """Make and correct a tagger in the browser."""
    from fewtag.formats.reading import Reading
    from fewtag.review.opening import Review
    from fewtag.review.server import Server

    setting = Review(
        images,
        answers,
        examples or (),
        options.names(labels),
        tagger,
        options.groups(groups, "--group"),
        options.groups(at_most_one, "--at-most-one"),
        detail,
        Reading.of(options.pairs(read, "--read")),
        encoder,
        device,
    )
    server = Server(port)
    with suppress(KeyboardInterrupt), setting.open(show_progress) as session:
        store = session.store
        known, lost = len(store.pictures), len(set(store.pictures) - session.gallery.rows.keys())
        say(
            (f"There are answers for {known:,} pictures" if known else "There are no answers yet")
            + (f", of which {lost:,} are not here." if lost else ".")
        )
        say(f"Answers are kept in {store.path}. Stop with Ctrl+C. The page is at:")
        typer.echo(server.address)
        if browser:
            # A text browser would hold the call until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run(session)
