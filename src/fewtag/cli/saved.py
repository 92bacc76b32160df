"""`fewtag show` and `fewtag export`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fewtag._common.errors import FewtagError
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import print_table, printable, say
from fewtag.cli.force import Force

if TYPE_CHECKING:
    from fewtag.core.checks import Check
    from fewtag.tagging.storing import Contents

TaggerFile = Annotated[Path, Argument(help="A tagger from `fewtag fit`.")]


def show(tagger: TaggerFile, method: options.Method = None) -> None:
    """Print what is inside a tagger."""
    from fewtag.labels.table import Answer
    from fewtag.tagging.storing import Contents

    contents = Contents.read(tagger, method)
    for line in _facts(contents):
        typer.echo(printable(line))
    typer.echo()
    table, rules, checks = contents.support.table, contents.rules, contents.scorers.checks
    boxes = Counter(label for row in table.rows for label, _ in row.boxes)
    columns = {
        "label": table.labels,
        "examples": list(map(str, table.present.sum(0))),
        "firm noes": list(map(str, (table.answers == Answer.NO).sum(0))),
        "boxes": [str(boxes[label] or "") for label in table.labels],
        "cut": [
            f"{cut:.6g} (set)" if label in rules.cuts else f"{cut:.2f}" if cut else "-"
            for label, cut in zip(table.labels, contents.cuts, strict=True)
        ],
        "check": [_verdict(checks[label]) for label in table.labels],
        "description": [rules.vocabulary.descriptions.get(label, "") for label in table.labels],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    print_table(list(filled), zip(*filled.values(), strict=True))


def export(
    tagger: TaggerFile,
    out: Annotated[Path, Option(help="The .onnx file to write.")],
    encoder: options.Encoder = None,
    force: Force = False,
) -> None:
    """Write a tagger, with its encoder, as one file that ONNX Runtime runs."""
    from fewtag.tagging.tagger import Tagger

    if out.suffix.lower() != ".onnx":
        raise FewtagError(f"Cannot export to {out}. End its name in .onnx.")
    Output(out, force, [tagger])
    Tagger.load(tagger, encoder=encoder, device="cpu").export(out, force)
    say(f"Wrote {out}, {out.stat().st_size / 1e6:,.0f} MB.")


def _facts(contents: "Contents") -> list[str]:
    design, support = contents.model.design, contents.support
    revision = f", revision {design.encoder.revision}" if design.encoder.revision else ""
    fitted = f"{contents.date}, by fewtag {contents.release}"
    unknown = "not recorded (fewtag 0.2.0 or earlier)"
    return [
        f"Date and release: {fitted if contents.date else unknown}",
        f"Method: {design.method}",
        f"Encoder: {design.encoder.name}{revision}",
        f"Examples: {len(support.digests):,} pictures"
        + (", whose features are not kept: it cannot be updated" * (support.examples is None)),
        *(
            f"Group {name}: {'exactly' if required else 'at most'} one of {', '.join(labels)}"
            for name, (labels, required) in contents.rules.groups.items()
        ),
        *([f"Detail: {contents.detail}, as asked"] if contents.detail else []),
        *contents.scorers.choices,
    ]


def _verdict(check: "Check") -> str:
    if check.separation is None:
        return "too few examples"
    return f"{'unreliable' if check.unreliable else 'good'}, held-out AUC {check.separation:.2f}"
