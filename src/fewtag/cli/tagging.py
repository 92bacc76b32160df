"""`fewtag tag` and `fewtag fit`."""

import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fewtag._common.errors import FewtagError, listing
from fewtag.cli import options
from fewtag.cli.console import cautions, printable, say
from fewtag.cli.force import Force
from fewtag.cli.learning import Learning, cautions_about, say_expectations, say_how_it_went
from fewtag.labels.results import Result

if TYPE_CHECKING:
    from fewtag.tagging.contents import Contents

log = logging.getLogger(__name__)
_MOST_ERRORS_NAMED = 3
_MOST_LABELS_NAMED = 12


def tag(
    images: options.Images,
    out: Annotated[
        Path | None,
        Option(help=f"{options.OUT} With -, JSON Lines are printed. [default: print the tags]"),
    ] = None,
    examples: options.Examples = None,
    labels: options.Labels = None,
    tagger: Annotated[Path | None, Option(help="A tagger from `fewtag fit`.")] = None,
    only: options.Only = None,
    drop: options.Drop = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    cuts: options.Cuts = None,
    detail: options.Detail = None,
    unusual: options.Unusual = None,
    false_rejects: options.FalseRejects = None,
    read: options.Read = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    label_count: options.LabelCount = True,
    fast: options.Fast = False,
    device: options.Device = "auto",
    report: options.Report = None,
    to: options.To = None,
    dry_run: options.DryRun = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Tag on this Ray cluster: HOST:PORT or auto.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail if an image is unreadable.")] = False,
    force: Force = False,
) -> None:
    """Tag pictures, from examples, from label names, or with a saved tagger."""
    from fewtag.evaluation.report import ReportPage
    from fewtag.formats.destination import Destination, failing_if_none_read

    learning = Learning.among(locals())
    learning.check_has_labels()
    if tagger and learning.teaches():
        raise FewtagError(
            "A tagger is already fitted, and takes no option of fitting but --cut. "
            "To change it, use: fewtag fit MORE --tagger OLD --out NEW"
        )

    inputs = [*images, *learning.input_files(), tagger]
    prints_json = str(out) == "-"
    if prints_json and (dry_run or (to or "jsonl").lower() != "jsonl"):
        raise FewtagError("--out - prints JSON Lines. For another format, give a file's name.")
    destination = None
    if not prints_json and (out or to or dry_run):
        destination = Destination.choose(out, to, dry_run, inputs, force)
    page = ReportPage(report, inputs, force) if report else None
    pictures = options.existing(images)
    if ray is not None:
        from fewtag import cluster

        cluster.connect(ray)

    fitted = learning.load_tagger()
    if fitted:
        fitted.set_cuts(options.cuts(cuts))
        cautions.extend(cautions_about(fitted.contents))
    else:
        fitted = learning.fit(pictures)
        say_how_it_went(fitted.contents)
        for caution in cautions_about(fitted.contents):
            log.warning("%s", caution)

    if ray is None:
        results = fitted.tag(pictures, learning.progress)
    else:
        results = cluster.tag_on_ray(
            fitted, pictures, ray, encoder=encoder, device=device, progress=learning.progress
        )
    if page:
        results = page.watch(results)
    tally = _Tally(names_errors=destination is not None)
    if destination is None:
        _print(failing_if_none_read(tally.count(results)), prints_json)
    else:
        changes = destination.write(fitted.labels, tally.count(results))
        if changes:
            say(str(changes))
    say(f"Wrote {out}: {tally}" if out and destination else f"Tagged: {tally}")
    if page:
        page.write(cautions, learning.about(images))
        say(f"Wrote {report}.")
    if strict and tally.unreadable:
        raise FewtagError("--strict allows no unreadable image. A CSV result gives every reason.")


def fit(
    out: Annotated[Path, Option(help="The tagger to write, such as shop.fewtag.")],
    examples: Annotated[list[Path] | None, Argument(help=options.LABEL_FILE)] = None,
    images: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Unlabelled images like those to be tagged. They help."),
    ] = None,
    labels: options.Labels = None,
    tagger: Annotated[
        Path | None, Option(help="An earlier tagger to add to. Its examples are not needed.")
    ] = None,
    only: options.Only = None,
    drop: options.Drop = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    cuts: options.Cuts = None,
    detail: options.Detail = None,
    unusual: options.Unusual = None,
    false_rejects: options.FalseRejects = None,
    read: options.Read = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    label_count: options.LabelCount = True,
    fast: options.Fast = False,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Learn labels, or add to an earlier tagger, and keep what was learned as one file."""
    from fewtag.images.collection import collect
    from fewtag.tagging.storing import tagger_output, write_tagger

    learning = Learning.among(locals())
    inputs = [*(images or []), *learning.input_files()]
    with tagger_output(out, force, inputs, source=tagger) as output:
        pictures = None
        if images:
            pictures = collect(options.existing(images))
            pictures.note_skipped()
        earlier = learning.load_tagger()
        contents = learning.fit(pictures, earlier).contents
        if earlier:
            _say_changes(earlier.contents, contents)
        say_how_it_went(contents)
        say_expectations(contents)
        write_tagger(contents, output)
    say(f"Wrote {out}: a tagger for {listing(contents.scorers.labels)}.")


@dataclass
class _Tally:
    """Counts results as they go by. With `names_errors`, it prints the first unreadable ones."""

    names_errors: bool
    tagged: int = 0
    untagged: int = 0
    unreadable: int = 0
    doubted: int = 0

    def count(self, results: Iterable[Result]) -> Iterator[Result]:
        for result in results:
            if result.error:
                self.unreadable += 1
                if self.names_errors and self.unreadable <= _MOST_ERRORS_NAMED:
                    say(printable(f"Cannot read {result.image}: {result.error}."))
            elif result.labels:
                self.tagged += 1
            else:
                self.untagged += 1
            if result.doubts:
                self.doubted += 1
            yield result

    def __str__(self) -> str:
        return (
            f"{self.tagged:,} images with tags, {self.untagged:,} with none, "
            f"{self.unreadable:,} unreadable. {self.doubted:,} have a label in doubt."
        )


def _say_changes(old: "Contents", new: "Contents") -> None:
    from fewtag.tagging.updating import unchanged_labels

    unchanged = unchanged_labels(old, new.examples, new.rules)
    old_labels = old.scorers.labels
    new_labels = new.scorers.labels
    learned = [label for label in new_labels if label not in unchanged]
    changes = {
        "Added": [label for label in learned if label not in old_labels],
        "Learned again": [label for label in learned if label in old_labels],
        "Dropped": [label for label in old_labels if label not in new_labels],
        "Unchanged": [label for label in new_labels if label in unchanged],
    }
    for verb, labels in changes.items():
        if labels:
            say(f"{verb}: {listing(labels, _MOST_LABELS_NAMED)}.")


def _print(results: Iterable[Result], as_json: bool) -> None:
    from fewtag.formats.jsonl import result_line
    from fewtag.formats.references import references_in

    references = references_in(Path.cwd())
    for result in results:
        line = result_line(result, references) if as_json else printable(_in_words(result))
        sys.stdout.write(f"{line}\n")
        sys.stdout.flush()


def _in_words(result: Result) -> str:
    if result.error:
        return f"{result.image}: cannot be read: {result.error}"
    ranked = sorted(result.labels, key=lambda label: -result.scores[label])
    tags = ", ".join(f"{label} {result.scores[label]:.0%}" for label in ranked)
    line = f"{result.image}: {tags or 'no tags'}"
    if result.doubts:
        line += f" (in doubt: {', '.join(result.doubts)})"
    return line
