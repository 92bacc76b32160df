"""The `fewtag` command. Commands import their needs as they run, so `--help` is instant."""

import atexit
import gc
import os
import sys
from collections import Counter
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand

import fewtag
from fewtag._common.errors import FewtagError
from fewtag.cli.ask import ask
from fewtag.cli.benchmark import benchmark
from fewtag.cli.cache import cache
from fewtag.cli.console import reporting, say
from fewtag.cli.convert import convert, undo
from fewtag.cli.demo import demo
from fewtag.cli.evaluate import evaluate
from fewtag.cli.review import review
from fewtag.cli.saved import export, show
from fewtag.cli.search import embed, search
from fewtag.cli.tagging import fit, tag
from fewtag.cli.train import train

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Command(TyperCommand):
    """An option that takes one value refuses a second, which Click would let replace the first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check the arguments for repeats, and then parse them as usual."""
        _, _, given_options = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given_options).items():
            is_switch = getattr(option, "is_flag", False) and not option.secondary_opts
            if times > 1 and not (option.multiple or is_switch):
                names = " or ".join(option.opts + option.secondary_opts)
                raise FewtagError(f"{names} is given {times} times, but counts once. Keep one.")
        return super().parse_args(ctx, args)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_TAGGING_COMMANDS = (tag, fit, ask, review, evaluate, show, export)
_OTHER_COMMANDS = (convert, undo, search, embed, demo, train, benchmark, cache)
for command in _TAGGING_COMMANDS + _OTHER_COMMANDS:
    app.command(cls=_Command)(command)


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Tag a folder of pictures with your own labels, from a few examples of each."""
    if show_version or context.invoked_subcommand is None:
        typer.echo(f"fewtag {fewtag.__version__}" if show_version else context.get_help())
        raise typer.Exit


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the command, and exit. An error that a user can put right is one line."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Typer uses Pydantic, which would search every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    # PyTorch's import makes a million lasting objects, which the collector would visit for a
    # second in all: again and again as they are made, and once more on leaving.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    try:
        with reporting():
            sys.exit(app(arguments, prog_name="fewtag", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _fail(f"{error.format_message()} See --help.", error.exit_code)
    except FewtagError as error:
        _fail(str(error))
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        _fail(f"{error.strerror or error}{place}. Check the path, its permissions and free space.")


def _fail(message: str, code: int = 1) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(code)
