"""`fewtag tag` and `fewtag fit`."""

import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from fewtag._common.errors import FewtagError, listing
from fewtag.cli import options
from fewtag.cli.console import cautions, printable, say, show_progress
from fewtag.cli.force import Force
from fewtag.labels.results import Result

if TYPE_CHECKING:
    from fewtag.tagging.tagger import Tagger

log = logging.getLogger(__name__)
Labels = Annotated[
    list[str] | None,
    Option(help="Names, as cat,dog. A name may carry a description: 'K17 = scratched lid'."),
]
Only = Annotated[
    list[str] | None, Option(metavar="A,B", help="Learn just these labels from the examples.")
]
Drop = Annotated[list[str] | None, Option(metavar="A,B", help="Leave these labels out.")]
Cuts = Annotated[
    list[str] | None,
    Option("--cut", metavar="LABEL=SCORE", help="Give LABEL from this score up."),
]
Count = Annotated[bool, Option(help="Let the label count of --model decide, if it has one.")]
_ERRORS_SAID = 3


def tag(
    images: options.Images,
    out: Annotated[
        Path | None,
        Option(help=f"{options.OUT} With -, JSON Lines are printed. [default: print the tags]"),
    ] = None,
    examples: Annotated[
        list[Path] | None, Option(help=f"{options.LABEL_FILE} May be repeated.")
    ] = None,
    labels: Labels = None,
    tagger: Annotated[Path | None, Option(help="A tagger from `fewtag fit`.")] = None,
    only: Only = None,
    drop: Drop = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    cuts: Cuts = None,
    detail: options.Detail = None,
    read: options.Read = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    count: Count = True,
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
    from fewtag.formats.destination import Destination
    from fewtag.tagging.tagger import Tagger

    asked = _asked(labels, only, drop, groups, at_most_one, cuts, detail, read)
    if tagger and (
        examples or model or not count or any(asked[one] for one in {*asked} - {"cuts"})
    ):
        raise FewtagError(
            "A tagger is already fitted, and takes no option of fitting but --cut. "
            "To change it, use: fewtag fit MORE --tagger OLD --out NEW"
        )
    if not (tagger or examples or labels):
        raise FewtagError("Say what to look for: give --examples, --labels or --tagger.")
    inputs = [*images, *_label_files(examples, read), tagger, model]
    streaming, destination = str(out) == "-", None
    if streaming and (dry_run or (to or "jsonl").lower() != "jsonl"):
        raise FewtagError("--out - prints JSON Lines. For another format, give a file's name.")
    if not streaming and (out or to or dry_run):
        destination = Destination.choose(out, to, dry_run, inputs, force)
    page, pictures = report and ReportPage(report, inputs, force), options.existing(images)
    if ray is not None:
        from fewtag import cluster

        cluster.connect(ray)

    engine: dict[str, Any] = {"encoder": encoder, "device": device, "method": method}
    if tagger:
        fitted = Tagger.load(tagger, **engine)
        fitted.set_cuts(asked["cuts"])
        cautions.extend(_cautions(fitted))
    else:
        fitted = Tagger.fit(
            examples, pictures, **asked, **engine, model=model, count=count, progress=show_progress
        )
        _say_how_it_went(fitted)
    if ray is None:
        results = fitted.tag(pictures, show_progress)
    else:
        results = cluster.tag_on_ray(
            fitted, pictures, ray, encoder=encoder, device=device, progress=show_progress
        )

    tally: Counter[str] = Counter()
    results = _counted(page.watch(results) if page else results, tally, bool(destination))
    if destination is None:
        _print(results, streaming)
    elif changes := destination.write(fitted.labels, results):
        say(str(changes))
    say(
        (f"Wrote {out}: " if out and destination else "Tagged: ")
        + f"{tally['tagged']:,} images with tags, {tally['bare']:,} with none, "
        f"{tally['error']:,} unreadable. {tally['doubted']:,} have a label in doubt."
    )
    if page:
        page.write(cautions)
        say(f"Wrote {report}.")
    if strict and tally["error"]:
        raise FewtagError("--strict allows no unreadable image. A CSV result gives every reason.")


def fit(
    out: Annotated[Path, Option(help="The tagger to write, such as shop.fewtag.")],
    examples: Annotated[list[Path] | None, Argument(help=options.LABEL_FILE)] = None,
    images: Annotated[
        list[Path] | None, Option(help="Unlabelled images like those to be tagged. They help.")
    ] = None,
    labels: Labels = None,
    tagger: Annotated[
        Path | None, Option(help="An earlier tagger to add to. Its examples are not needed.")
    ] = None,
    only: Only = None,
    drop: Drop = None,
    groups: options.Groups = None,
    at_most_one: options.AtMostOne = None,
    cuts: Cuts = None,
    detail: options.Detail = None,
    read: options.Read = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    count: Count = True,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Learn labels, or add to an earlier tagger, and keep what was learned as one file."""
    from fewtag.images.collection import collect
    from fewtag.tagging.storing import TAGGER
    from fewtag.tagging.tagger import Tagger

    asked = _asked(labels, only, drop, groups, at_most_one, cuts, detail, read)
    if tagger and (model or not count):
        raise FewtagError("A tagger keeps its model. Leave out --model and --no-count.")
    output = TAGGER.output(out, force, [*(images or []), *_label_files(examples, read), model])
    examples, pictures = examples or None, collect(options.existing(images)) if images else None
    if pictures:
        pictures.note_skipped()
    engine: dict[str, Any] = {"encoder": encoder, "device": device, "method": method}
    if tagger:
        old = Tagger.load(tagger, **engine)
        fitted = old.update(examples, pictures, **asked, progress=show_progress)
        _say_changes(old, fitted)
    else:
        fitted = Tagger.fit(
            examples, pictures, **asked, **engine, model=model, count=count, progress=show_progress
        )
    _say_how_it_went(fitted)
    TAGGER.save(output, *fitted.contents.pack())
    say(f"Wrote {out}: a tagger for {listing(fitted.labels)}.")


def _asked(
    labels: list[str] | None,
    only: list[str] | None,
    drop: list[str] | None,
    groups: list[str] | None,
    at_most_one: list[str] | None,
    cuts: list[str] | None,
    detail: int | None,
    read: list[str] | None,
) -> dict[str, Any]:
    """The arguments that `Tagger.fit` and `Tagger.update` share."""
    return {
        "labels": options.names(labels),
        "only": options.names(only),
        "drop": options.names(drop),
        "groups": options.groups(groups, "--group"),
        "at_most_one": options.groups(at_most_one, "--at-most-one"),
        "cuts": options.cuts(cuts),
        "detail": detail,
        "read": options.pairs(read, "--read"),
    }


def _label_files(examples: list[Path] | None, read: list[str] | None) -> list[Path]:
    if not examples:
        return []
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading

    reading = Reading.of(options.pairs(read, "--read"))
    return [file for given in examples for file in label_files(given, reading)]


def _cautions(tagger: "Tagger") -> Iterator[str]:
    from fewtag.core.checks import FEWEST_TO_JUDGE

    checks = tagger.checks
    if weak := [label for label in checks if checks[label].unreliable]:
        yield f"Unreliable by leave-one-out, and in need of more examples: {listing(weak, 50)}."
    if few := [label for label in checks if checks[label].separation is None]:
        yield f"Not checked, with fewer than {FEWEST_TO_JUDGE} examples each: {listing(few, 12)}."


def _say_how_it_went(tagger: "Tagger") -> None:
    for choice in tagger.choices:
        say(choice)
    for caution in _cautions(tagger):
        log.warning("%s", caution)


def _say_changes(old: "Tagger", new: "Tagger") -> None:
    earlier = [part.model for part in old.contents.scorers.parts]
    parts = (
        part for part in new.contents.scorers.parts if all(part.model is not one for one in earlier)
    )
    fresh = [label for part in parts for label in part.columns]
    for verb, labels in (
        ("Added", [label for label in fresh if label not in old.labels]),
        ("Learned again", [label for label in fresh if label in old.labels]),
        ("Dropped", [label for label in old.labels if label not in new.labels]),
        ("Unchanged", [label for label in new.labels if label not in fresh]),
    ):
        if labels:
            say(f"{verb}: {listing(labels, 12)}.")
    if moved := [label for label in fresh if label in old.contents.rules.cuts]:
        log.warning(
            "Kept the cuts that were set for %s, whose scores have changed. Check them again.",
            listing(moved),
        )


def _counted(results: Iterable[Result], tally: Counter[str], tell: bool) -> Iterator[Result]:
    for result in results:
        tally["error" if result.error else "tagged" if result.labels else "bare"] += 1
        tally["doubted"] += bool(result.doubts)
        if tell and result.error and tally["error"] <= _ERRORS_SAID:
            say(printable(f"Cannot read {result.image}: {result.error}."))
        yield result


def _print(results: Iterable[Result], as_json: bool) -> None:
    from fewtag.formats.jsonl import result_line
    from fewtag.formats.text import references_in

    references = references_in(Path.cwd())
    for result in results:
        if as_json:
            line = result_line(result, references)
        else:
            ranked = sorted(result.labels, key=result.scores.__getitem__, reverse=True)
            tags = ", ".join(f"{label} {result.scores[label]:.0%}" for label in ranked)
            said = f"cannot be read: {result.error}" if result.error else tags or "no tags"
            doubts = f" (in doubt: {', '.join(result.doubts)})" if result.doubts else ""
            line = printable(f"{result.image}: {said}{doubts}")
        sys.stdout.write(f"{line}\n")
        sys.stdout.flush()
