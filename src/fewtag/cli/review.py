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
    examples: options.Examples = None,
    labels: options.Labels = None,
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
    unusual: options.Unusual = None,
    false_rejects: options.FalseRejects = None,
    detail: options.Detail = None,
    port: Annotated[int, Option(help="[default: any free one]", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    read: options.Read = None,
    encoder: options.Encoder = None,
    fast: options.Fast = False,
    device: options.Device = "auto",
) -> None:
    """Make and correct a tagger in the browser."""
    from fewtag.formats.reading import Reading
    from fewtag.review.opening import Review
    from fewtag.review.server import Server
    from fewtag.review.snapshot import Snapshot

    settings = Review(
        images,
        answers,
        examples=examples or (),
        labels=options.names(labels),
        tagger=tagger,
        groups=options.groups(groups, "--group"),
        at_most_one=options.groups(at_most_one, "--at-most-one"),
        unusual=unusual,
        false_rejects=false_rejects,
        detail=detail,
        reading=Reading.of(options.pairs(read, "--read")),
        encoder=encoder,
        fast=fast,
        device=device,
    )
    server = Server(port)
    with suppress(KeyboardInterrupt), settings.open(show_progress) as session:
        for notice in session.notices:
            say(notice)
        answered = len(session.store.answered_pictures)
        say(_count_of_answers(answered, len(Snapshot(session).missing_examples())))
        say(f"Answers are kept in {session.store.path}. Stop with Ctrl+C. The page is at:")
        typer.echo(server.address)
        if browser:
            # A text browser would hold the call until it is closed.
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        server.run(session)


def _count_of_answers(answered: int, missing: int) -> str:
    if not answered:
        return "There are no answers yet."
    if not missing:
        return f"There are answers for {answered:,} pictures."
    return f"There are answers for {answered:,} pictures, of which {missing:,} are not here."
