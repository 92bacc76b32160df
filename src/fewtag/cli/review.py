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
    examples: Annotated[Path | None, Option(help=options.LABEL_FILE)] = None,
    answers: Annotated[
        Path | None,
        Option(help="Where answers are kept, and read again. [default: FOLDER-answers.jsonl]"),
    ] = None,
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

    answers = answers or Path(f"{images.resolve().name}-answers.jsonl")
    setting = Review(
        images, answers, examples, Reading.of(options.pairs(read, "--read")), encoder, device
    )
    server = Server(port)
    with suppress(KeyboardInterrupt), setting.open(show_progress) as session:
        say(f"Answers are kept in {answers}. Stop with Ctrl+C. The page is at:")
        typer.echo(server.address)
        if browser:
            # A text browser would hold the call until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run(setting, session)
