"""Doing what a page of the docs says, from its own text."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from types import SimpleNamespace

DOCS = Path(__file__).parent.parent / "docs"
NOT_RUN = "<!-- not run -->"
_BLOCK = re.compile(rf'({NOT_RUN}\s*)?^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)
_TAKE_AN_ENCODER = ("tag", "fit", "ask", "review", "search", "embed", "export", "demo")


def follow(page, folder, run, section=None, encoder=None, reader=None, port=8000):
    """Go through the fenced blocks of `page`, or of one section of it, in `folder`.

    A block with a title is written to that file. `sh` blocks are run line by line, and `python`
    blocks share one namespace. A block after `<!-- not run -->` is skipped. A line that ends in `&`
    runs until the end of the page, and `port` takes the place of 8000.

    `reader` is called with each command once it has run, to do what the page leaves to a person.
    Returns `said`, each command with its two outputs, and the Python `names`.
    """
    text = (DOCS / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    done = SimpleNamespace(said=[], names={})
    with chdir(folder), ExitStack() as background:
        for skipped, language, title, body in _BLOCK.findall(text):
            if skipped:
                continue
            if title:
                Path(title).write_text(body, encoding="utf-8")
            elif language == "python":
                exec(body, done.names)
            elif language == "sh":
                for line in _lines(body, port):
                    done.said.append((line, *_command(line, run, encoder, background)))
                    if reader:
                        reader(line)
    return done


def _lines(block, port):
    joined = re.sub(r"\b8000\b", str(port), block).replace("\\\n", " ")
    return [line for line in joined.splitlines() if line]


def _command(line, run, encoder, background):
    """Run one line, and return its two outputs."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["fewtag"]:
        chosen = ["--encoder", encoder] if encoder and words[1] in _TAKE_AN_ENCODER else []
        said = run(*words[1:], *chosen)
        return said.out, said.err

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    if words[-1:] == ["&"]:
        process = background.enter_context(subprocess.Popen(words[:-1], env=environment))
        background.callback(process.terminate)
        return "", ""
    shell = subprocess.run(["bash", "-c", line], capture_output=True, text=True, env=environment)
    assert shell.returncode == 0, shell.stderr
    return shell.stdout, shell.stderr
