"""The one option that lets a command replace what fewtag did not write."""

from typing import Annotated

from typer import Option

Force = Annotated[
    bool,
    Option("--force", help="Replace the output even if fewtag did not write it, or it was edited."),
]
