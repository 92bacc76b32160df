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
    entry_count, byte_count = store.usage()
    usage = f"{byte_count / 1e6:,.1f} MB of at most {store.max_bytes / 1e9:g} GB"
    typer.echo(f"{store.path}: {entry_count:,} entries, {usage}")
