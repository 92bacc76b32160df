"""`fewtag cache`."""

from typing import Annotated

import typer

from fewtag.encoders.cache import Cache


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete every cached feature.")] = False,
) -> None:
    """Show the feature cache, or clear it."""
    store = Cache()
    if clear:
        store.clear()
    entries, size = store.usage()
    limit = store.max_bytes / 1e9
    typer.echo(f"{store.path}: {entries:,} entries, {size / 1e6:,.1f} MB of at most {limit:g} GB")
