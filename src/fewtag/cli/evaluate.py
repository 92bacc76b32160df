"""`fewtag evaluate`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fewtag._common.errors import FewtagError
from fewtag.cli import options
from fewtag.cli.console import cautions, print_table, say
from fewtag.cli.force import Force

if TYPE_CHECKING:
    from fewtag._common.outputs import Output
    from fewtag.evaluation.evaluate import Evaluation
    from fewtag.tagging.contents import Contents


def evaluate(
    results: Annotated[Path, Argument(help="A .csv or .jsonl file from `fewtag tag`.")],
    truth: Annotated[Path, Option(help=options.LABEL_FILE)],
    precision: Annotated[
        float | None, Option(help="Find the cuts at which this share of tags is right, as 0.95.")
    ] = None,
    recall: Annotated[
        float | None,
        Option(help="Find the cuts at which this share of the true labels is found, as 0.9."),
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
    """Compare tags with the truth, in percent, and find cuts for a precision or a recall."""
    from fewtag.evaluation.evaluate import evaluate as evaluate_results
    from fewtag.evaluation.evaluation_report import write_evaluation
    from fewtag.evaluation.report import ReportPage
    from fewtag.tagging.storing import read_tagger, tagger_output

    has_target = precision is not None or recall is not None
    if out and not (has_target and tagger):
        raise FewtagError(
            "--out writes a tagger with new cuts. Give --tagger too, and --precision or --recall."
        )
    page = ReportPage(report, [results, truth, tagger], force) if report else None

    with ExitStack() as stack:
        output = None
        if out:
            output = stack.enter_context(tagger_output(out, force, [results, truth], tagger))
        contents = read_tagger(tagger, method) if tagger else None
        evaluation = evaluate_results(
            results,
            truth,
            precision=precision,
            recall=recall,
            confidence=confidence,
            groups=_groups(contents, groups),
            read=options.pairs(read, "--read"),
        )
        if contents and set(evaluation.labels) != set(contents.scorers.labels):
            raise FewtagError(
                f"{results} has other labels than {tagger}. Tag again with that tagger."
            )

        _print(evaluation)
        if page:
            write_evaluation(page, evaluation, cautions, _about(results, truth, tagger))
            say(f"Wrote {report}.")
        if contents and output and out:
            _write_with_cuts(contents, evaluation, output, out)
        elif evaluation.cuts:
            say(
                "To keep these cuts, add --tagger with the tagger that made the results, and --out."
            )


def _groups(contents: "Contents | None", typed: list[str] | None) -> dict[str, list[str]]:
    """Return the labels of the tagger's groups, and of those that the user typed."""
    groups = {}
    if contents:
        groups = {name: group.labels for name, group in contents.rules.groups.items()}
    for name, labels in options.groups(typed, "--group").items():
        groups[name] = options.names([labels or ""])
    return groups


def _about(results: Path, truth: Path, tagger: Path | None) -> dict[str, str]:
    return {
        "Tags": str(results.absolute()),
        "Truth": str(truth.absolute()),
        "Tagger": str(tagger.absolute()) if tagger else "not given (add --tagger to name it here)",
    }


def _print(evaluation: "Evaluation") -> None:
    from fewtag.evaluation.wording import text_tables

    for number, table in enumerate(text_tables(evaluation)):
        if number > 0:
            typer.echo()
        print_table(table.headings, table.rows)
        if table.notes:
            typer.echo("\n" + "\n".join(table.notes))


def _write_with_cuts(
    contents: "Contents", evaluation: "Evaluation", output: "Output", out: Path
) -> None:
    from fewtag.tagging.storing import write_tagger

    cuts = evaluation.cuts
    if not cuts:
        raise FewtagError(f"No cut is shown to reach that, so {out} is not written.")
    write_tagger(replace(contents, rules=contents.rules.with_cuts(cuts)), output)
    message = f"Wrote {out}, with new cuts for {len(cuts):,} labels."
    others = len(evaluation.labels) - len(cuts)
    if others:
        message += f" The other {others:,} keep their cuts, with no such promise."
    say(message)
