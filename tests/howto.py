"""Doing what a page of the docs says, from its own text."""

import re
import shlex
import subprocess
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

DOCS = Path(__file__).parent.parent / "docs"
_BLOCK = re.compile(r'(<!-- not run -->\s*)?^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.M | re.S)
_TAKE_AN_ENCODER = ("tag", "fit", "ask", "search", "embed", "export", "demo")


def follow(page, folder, run, section=None, encoder=None):
    """Go through the fenced blocks of `page`, or of one section of it, in `folder`.

    A block with a title is written to that file. `sh` blocks are run line by line, and `python`
    blocks share one namespace. A block after `<!-- not run -->` is skipped.
    Returns `said`, each command with its two outputs, and the Python `names`.
    """
    text = (DOCS / page).read_text(encoding="utf-8")
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    done = SimpleNamespace(said=[], names={})
    with chdir(folder):
        for skipped, language, title, body in _BLOCK.findall(text):
            if skipped:
                continue
            if title:
                Path(title).write_text(body, encoding="utf-8")
            elif language == "python":
                exec(body, done.names)
            elif language == "sh":
                lines = filter(None, body.replace("\\\n", " ").splitlines())
                done.said += [(line, *_command(line, run, encoder)) for line in lines]
    return done


def _command(line, run, encoder):
    words = shlex.split(line, comments=True)
    if words[:1] != ["fewtag"]:
        done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr
    chosen = ["--encoder", encoder] if encoder and words[1] in _TAKE_AN_ENCODER else []
    said = run(*words[1:], *chosen)
    return said.out, said.err
