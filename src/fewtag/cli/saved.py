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
from fewtag.cli.learning import choices_of

if TYPE_CHECKING:
    from fewtag.tagging.contents import Contents

TaggerFile = Annotated[Path, Argument(help="A tagger from `fewtag fit`.")]


def show(tagger: TaggerFile, method: options.Method = None) -> None:
    """Print what is inside a tagger, and what to expect of each label."""
    from fewtag.tagging.storing import read_tagger

    contents = read_tagger(tagger, method)
    for line in _facts(contents):
        typer.echo(printable(line))
    typer.echo()
    columns = {heading: cells for heading, cells in _label_columns(contents).items() if any(cells)}
    print_table(list(columns), zip(*columns.values(), strict=True))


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
    from fewtag.core.task import FALSE_REJECTS
    from fewtag.tagging.expectations import budget_caution

    design = contents.model.design
    rules = contents.rules
    fitted = "not recorded (fewtag 0.2.0 or earlier)"
    if contents.date:
        fitted = f"{contents.date}, by fewtag {contents.release}"
    encoder = design.encoder.name
    if design.encoder.revision:
        encoder += f", revision {design.encoder.revision}"
    if design.encoder.fast:
        encoder += ", with --fast"
    examples = f"{len(contents.examples.digests):,} pictures"
    if contents.examples.pictures is None:
        examples += ", whose features are not kept: it cannot be updated"

    lines = [
        f"Date and release: {fitted}",
        f"Method: {design.method}",
        f"Encoder: {encoder}",
        f"Examples: {examples}",
    ]
    for name, group in rules.groups.items():
        how_many = "exactly one" if group.required else "at most one"
        lines.append(f"Group {name}: {how_many} of {', '.join(group.labels)}")
    if rules.detail:
        lines.append(f"Detail: {rules.detail}, as asked")
    if rules.unusual:
        lines.append(f"Unusual: {rules.unusual}, for whatever is unlike the sound pictures")
    if rules.unusual or rules.false_rejects:
        share = rules.false_rejects or FALSE_REJECTS
        lines.append(f"False rejects: aims at {100 * share:g}% of the sound pictures")
    caution = budget_caution(contents)
    if caution:
        lines.append(caution)
    return lines + choices_of(contents)


def _label_columns(contents: "Contents") -> dict[str, list[str]]:
    """Return the cells under each heading, one for each label."""
    from fewtag.labels.table import Answer
    from fewtag.tagging.expectations import describe_label

    table = contents.examples.table
    boxes = Counter(mark.label for mark in contents.examples.marks())
    descriptions = table.vocabulary.descriptions
    return {
        "label": table.labels,
        "examples": [str(count) for count in table.present.sum(0)],
        "firm noes": [str(count) for count in (table.answers == Answer.NO).sum(0)],
        "asked": [str(count or "") for count in table.asked.sum(0)],
        "boxes": [str(boxes[column] or "") for column in range(len(table.labels))],
        "cut": [_cut(contents, column) for column in range(len(table.labels))],
        "expected": [describe_label(contents, label) for label in contents.scorers.labels],
        "description": [descriptions.get(label, "") for label in table.labels],
    }


def _cut(contents: "Contents", column: int) -> str:
    cut = contents.cuts[column]
    if contents.scorers.labels[column] in contents.rules.cuts:
        return f"{cut:.6g} (set)"
    return f"{cut:.2f}" if cut else "-"
