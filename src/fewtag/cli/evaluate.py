"""`fewtag evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from fewtag._common.errors import FewtagError
from fewtag.cli import options
from fewtag.cli.console import cautions, print_table, say
from fewtag.cli.force import Force


def evaluate(
    results: Annotated[Path, Argument(help="A .csv or .jsonl file from `fewtag tag`.")],
    truth: Annotated[Path, Option(help=options.LABEL_FILE)],
    precision: Annotated[
        float | None, Option(help="Find the cuts at which this share of tags is right, as 0.95.")
    ] = None,
    confidence: Annotated[float, Option(help="How sure that must be.")] = 0.9,
    tagger: Annotated[Path | None, Option(help="The tagger that made the results.")] = None,
    out: Annotated[Path | None, Option(help="Write --tagger with the cuts found here.")] = None,
    groups: options.Groups = None,
    read: options.Read = None,
    report: options.Report = None,
    method: options.Method = None,
    force: Force = False,
) -> None:
    """Compare tags with the truth, in percent, and find cuts that reach a precision."""
    from fewtag.evaluation import metrics, tables
    from fewtag.evaluation.precision import certify, check_targets
    from fewtag.evaluation.report import ReportPage
    from fewtag.formats.reading import Reading
    from fewtag.tagging.storing import TAGGER, Contents

    if out and (precision is None or tagger is None):
        raise FewtagError("--out writes a tagger with new cuts. Give --precision and --tagger too.")
    if precision is not None:
        check_targets(precision, confidence)
    reading = Reading.of(options.pairs(read, "--read"))
    page = report and ReportPage(report, [results, truth, tagger], force)
    output = out and TAGGER.output(out, force, [results, truth])
    contents = tagger and Contents.read(tagger, method)
    members = {name: one.labels for name, one in contents.rules.groups.items()} if contents else {}
    for name, labels in options.groups(groups, "--group").items():
        members[name] = options.names([labels or ""])

    found = metrics.evaluate(results, truth, reading, members)
    if contents and {one.label for one in found.labels} != set(contents.scorers.labels):
        raise FewtagError(f"{results} has other labels than {tagger}. Tag again with that tagger.")
    shown, cuts = tables.figure_tables(found), {}
    if precision is not None:
        certified = certify(found, precision, confidence)
        shown.append(tables.cut_table(certified, precision, confidence))
        cuts = {label: one.cut for one in certified if one.cut is not None for label in one.labels}
    for number, table in enumerate(shown):
        typer.echo("\n" * bool(number), nl=False)
        print_table(table.headings, table.rows)
        typer.echo("".join(f"\n{note}" for note in table.notes), nl=bool(table.notes))
    if page:
        page.write_evaluation(found, shown, cautions)
        say(f"Wrote {report}.")
    if contents and output:
        if not cuts:
            raise FewtagError(f"No cut is shown to reach that precision, so {out} is not written.")
        TAGGER.save(output, *replace(contents, rules=contents.rules.with_cuts(cuts)).pack())
        rest = len(found.labels) - len(cuts)
        others = f" The other {rest:,} keep their cuts, with no such promise." if rest else ""
        say(f"Wrote {out}, with new cuts for {len(cuts):,} labels.{others}")
    elif cuts:
        say("To keep these cuts, add --tagger with the tagger that made the results, and --out.")
