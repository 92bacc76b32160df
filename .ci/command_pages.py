"""Write the reference of the commands from the program's own help. `make commands` runs this."""

from collections import Counter
from pathlib import Path

import typer

from fewtag.cli import app

DOCS = Path(__file__).resolve().parent.parent / "docs"
RESEARCH_COMMANDS = ("train", "benchmark")
FOR_USERS = """# Commands

`fewtag COMMAND --help` prints the same. [`train` and `benchmark`](research/commands.md) have a page
of their own."""
FOR_RESEARCHERS = """# Options of train and benchmark

`fewtag COMMAND --help` prints the same. [Training](training.md) shows them in use."""


def list_item(parameter, command) -> str:
    """Return the line that explains one of a command's options or arguments."""
    spelling, explanation = parameter.get_help_record(typer.Context(command))
    if parameter.param_type_name == "argument":
        spelling = parameter.name.upper()
        explanation = parameter.help
    return f"- `{spelling}`: {' '.join(explanation.split())}"


def usage(command) -> str:
    """Return a command's name with its arguments."""
    words = ["fewtag", command.name]
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            word = parameter.name.upper() + ("..." if parameter.nargs < 0 else "")
            words.append(word if parameter.required else f"[{word}]")
    return " ".join(words)


def page(introduction: str, commands: list) -> str:
    """Return a page. An option that several commands explain alike stands once, at its end."""
    uses = Counter()
    for command in commands:
        uses.update(list_item(parameter, command) for parameter in command.params)

    paragraphs = [introduction]
    shared_items = set()
    for command in commands:
        items = []
        shared_options = []
        for parameter in command.params:
            item = list_item(parameter, command)
            if parameter.param_type_name == "option" and uses[item] > 1:
                shared_items.add(item)
                shared_options.append(f"`{parameter.opts[0]}`")
            else:
                items.append(item)
        if shared_options:
            items.append(f"- [Shared](#shared-options): {', '.join(shared_options)}")
        paragraphs += [f"## {command.name}", f"`{usage(command)}`", command.help, "\n".join(items)]
    paragraphs += ["## Shared options", "\n".join(sorted(shared_items))]
    paragraphs.append("<!-- Written by `make commands`. -->")
    return "\n\n".join(paragraphs) + "\n"


def pages() -> dict[Path, str]:
    """Return the text of each page."""
    commands = typer.main.get_command(app).commands
    for_users = [command for name, command in commands.items() if name not in RESEARCH_COMMANDS]
    for_researchers = [commands[name] for name in RESEARCH_COMMANDS]
    return {
        DOCS / "commands.md": page(FOR_USERS, for_users),
        DOCS / "research/commands.md": page(FOR_RESEARCHERS, for_researchers),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
