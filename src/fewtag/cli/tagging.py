"""`fewtag tag`, `fewtag fit` and `fewtag demo`."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from fewtag._common.errors import FewtagError, listing
from fewtag._common.files import check_output
from fewtag.cli import options
from fewtag.cli.console import print_table, say, show_progress
from fewtag.cli.convert import describe
from fewtag.labels.results import Result

if TYPE_CHECKING:
    from fewtag.tagging.tagger import Tagger

Labels = Annotated[
    list[str] | None,
    Option(help="Names, as cat,dog. A name may carry a description: 'K17 = scratched lid'."),
]
Cuts = Annotated[
    list[str] | None,
    Option("--cut", metavar="LABEL=SCORE", help="Give LABEL from this score up."),
]
Count = Annotated[bool, Option(help="Let the label count of --model decide, if it has one.")]


def tag(
    images: Annotated[Path, Argument(help="A folder of images, or one image.")],
    out: Annotated[Path | None, Option(help=options.OUT)] = None,
    examples: Annotated[Path | None, Option(help=options.LABEL_FILE)] = None,
    labels: Labels = None,
    tagger: Annotated[Path | None, Option(help="A tagger from `fewtag fit`.")] = None,
    groups: options.Groups = None,
    read: options.Read = None,
    cuts: Cuts = None,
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
) -> None:
    """Tag a folder, from examples, from label names, or with a saved tagger."""
    from fewtag.evaluation.report import Report
    from fewtag.formats.destination import Destination
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading

    inputs = label_files(examples, Reading.of(options.pairs(read, "--read")))
    destination = Destination.choose(out, to, dry_run, [images, *inputs, tagger, model])
    page = report and Report(report, [images, *inputs, tagger, model])
    if tagger and (examples or labels or groups or method or model or not count):
        raise FewtagError(
            "A tagger is already fitted. Leave out --tagger, or else --examples, --labels, "
            "--group, --method, --model and --no-count."
        )
    if not (tagger or examples or labels):
        raise FewtagError("Say what to look for: give --examples, --labels or --tagger.")
    if ray is not None:
        from fewtag import cluster

        cluster.connect(ray)
    if tagger:
        from fewtag.tagging.tagger import Tagger

        fitted = Tagger.load(tagger, encoder=encoder, device=device)
        fitted.set_cuts(_parse_cuts(cuts))
    else:
        fitted = _fit(
            examples, images, labels, groups, read, cuts, method, encoder, model, count, device
        )

    tally: Counter[str] = Counter()

    if ray is None:
        results = fitted.tag(images, show_progress)
    else:
        results = cluster.tag_on_ray(
            fitted, images, ray, encoder=encoder, device=device, progress=show_progress
        )

    def counted() -> Iterator[Result]:
        for result in page.watch(results) if page else results:
            tally["error" if result.error else "tagged" if result.labels else "bare"] += 1
            if result.error and tally["error"] <= 3:
                say(f"Cannot read {result.image}: {result.error}.")
            yield result

    if changes := destination.write(fitted.labels, counted()):
        say(describe(changes, "Added", "to"))
    say(
        (f"Wrote {out}: " if out else "Tagged: ") + f"{tally['tagged']:,} images with tags, "
        f"{tally['bare']:,} with none, "
        f"{tally['error']:,} unreadable."
    )
    if page:
        page.write()
        say(f"Wrote {report}.")
    if strict and tally["error"]:
        raise FewtagError("--strict allows no unreadable image. A CSV result gives every reason.")


def fit(
    out: Annotated[Path, Option(help="The tagger to write, such as shop.fewtag.")],
    examples: Annotated[Path | None, Argument(help=options.LABEL_FILE)] = None,
    images: Annotated[
        Path | None, Option(help="Unlabelled images like those to be tagged. They help.")
    ] = None,
    labels: Labels = None,
    groups: options.Groups = None,
    read: options.Read = None,
    cuts: Cuts = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    model: options.Model = None,
    count: Count = True,
    device: options.Device = "auto",
) -> None:
    """Learn labels, and keep what was learned as one file."""
    from fewtag.tagging.tagger import TAGGER

    check_output(out, [images, examples, model])
    TAGGER.check_replaceable(out)
    fitted = _fit(
        examples, images, labels, groups, read, cuts, method, encoder, model, count, device
    )
    fitted.save(out)
    say(f"Wrote {out}: a tagger for {listing(fitted.labels)}.")


def demo(
    keep: Annotated[
        Path | None, Option(help="A new folder in which to keep the pictures and the tags.")
    ] = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
) -> None:
    """Draw a small set of pictures, and tag it from a few examples."""
    from fewtag.cli.drawings import draw_set
    from fewtag.formats.registry import read_results

    if keep and keep.exists() and any(keep.iterdir()):
        raise FewtagError(f"{keep} is not empty. Give --keep a new folder.")
    with tempfile.TemporaryDirectory() as scratch:
        root = keep or Path(scratch)
        truth = draw_set(root)
        out = root / "tags.csv"
        tag(root / "pictures", out, root / "examples.csv", encoder=encoder, device=device)
        results = [result for _, result in read_results(out)]
    rows, right = [], 0
    for result in results:
        shown = truth[result.image.name]
        correct = set(result.labels) == set(shown)
        right += correct
        verdict = "right" if correct else f"shows {', '.join(shown) or 'none'}"
        rows.append([result.image.name, ", ".join(sorted(result.labels)) or "-", verdict])
    print_table(["picture", "tags", "verdict"], rows)
    typer.echo(f"\n{right} of {len(rows)} pictures have exactly the right tags.")
    typer.echo("These are simple drawings: this shows that fewtag works, and is no benchmark.")


def _fit(
    examples: Path | None,
    images: Path | None,
    labels: list[str] | None,
    groups: list[str] | None,
    read: list[str] | None,
    cuts: list[str] | None,
    method: str | None,
    encoder: str | None,
    model: Path | None,
    count: bool,
    device: str,
) -> "Tagger":
    from fewtag.core.checks import FEWEST_TO_JUDGE
    from fewtag.labels.names import split_label_list
    from fewtag.tagging.tagger import Tagger

    fitted = Tagger.fit(
        examples,
        images,
        labels=[label for text in labels or [] for label in split_label_list(text)],
        groups=options.pairs(groups, "--group"),
        read=options.pairs(read, "--read"),
        method=method,
        encoder=encoder,
        model=model,
        count=count,
        cuts=_parse_cuts(cuts),
        device=device,
        progress=show_progress,
    )
    checks = fitted.checks
    if weak := [label for label in checks if checks[label].unreliable]:
        say(f"Unreliable by leave-one-out, and in need of more examples: {listing(weak, 50)}.")
    if few := [label for label in checks if checks[label].separation is None]:
        say(f"Not checked, with fewer than {FEWEST_TO_JUDGE} examples each: {listing(few, 12)}.")
    return fitted


def _parse_cuts(cuts: list[str] | None) -> dict[str, float]:
    parsed = {}
    for text in cuts or []:
        label, _, score = text.rpartition("=")
        try:
            parsed[label] = float(score)
        except ValueError as error:
            raise FewtagError(f"--cut {text} is not LABEL=SCORE. Write it as cat=0.7.") from error
    return parsed
