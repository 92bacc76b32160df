"""Each feature through the command, Python, the page and an export, on cached pictures."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

import fewtag
from fewtag.cli.console import print_table
from timed.bench import Bench, Examples, in_child, measure_fewtag
from timed.export import run_export

_SIZES = (30, 2_000)
_EXPORTED_PICTURES = 5
_RANKED_AGAIN = "page: answered and ranked again"
_AIMS = {"fewtag ask --examples": "3 s", _RANKED_AGAIN: "0.2 s"}
Seconds = dict[str, float]


def every_feature(bench: Bench) -> None:
    """Print the seconds of each, for a small and a large folder and 16 labels."""
    examples = bench.examples("coco")
    truth = bench.data / "coco/labels.csv"
    columns = []
    for size in _SIZES:
        folder = bench.folder("coco", size)
        bench.tag(folder, "--examples", bench.table(examples))  # This fills the cache.
        seconds = _through_the_command(bench, folder, truth)
        seconds |= in_child(_through_python, bench.table(examples), folder, truth, bench.new_path())
        seconds |= in_child(_through_the_page, folder, bench.table(examples))
        with_codes = in_child(_through_the_page, folder, bench.table(_as_codes(examples)))
        seconds[f"{_RANKED_AGAIN}, with codes"] = with_codes[_RANKED_AGAIN]
        columns.append(seconds)
    # These take the same time for any folder.
    columns[0] |= _whatever_the_folder(bench)

    rows = []
    for feature in columns[0]:
        cells = [f"{column[feature]:.2f} s" if feature in column else "" for column in columns]
        rows.append([feature, *cells, _AIMS.get(feature, "")])
    print_table(["Feature", *(f"{bench.count(size):,} pictures" for size in _SIZES), "aim"], rows)
    print("\nThe export's own times are those of one core.")


def _as_codes(examples: Examples) -> Examples:
    """An answer about a code changes its probe, which makes more work than a name does."""
    labels = sorted(set().union(*examples.values()))
    return {
        path: [f"K{labels.index(label)}" for label in shown] for path, shown in examples.items()
    }


def _through_the_command(bench: Bench, folder: Path, truth: Path) -> Seconds:
    examples = bench.examples("coco")
    names = ",".join(sorted(set().union(*examples.values())))
    more = bench.table(bench.examples("coco", shots=1, draw=1))
    tagger = bench.new_path(".fewtag")
    results = bench.new_path(".jsonl")
    copies = shutil.copytree(folder, bench.new_path())
    # These fill the cache with whatever else the commands ask for.
    bench.tag(folder, "--labels", names.upper())
    measure_fewtag("fit", more, "--images", folder, "--out", bench.new_path(".fewtag"))

    def out(suffix: str) -> list[object]:
        return ["--out", bench.new_path(suffix)]

    commands = {
        "tag --examples": ["tag", folder, "--examples", bench.table(examples), *out(".csv")],
        "tag --labels": ["tag", folder, "--labels", names, *out(".csv")],
        "fit": ["fit", bench.table(examples), "--images", folder, "--out", tagger],
        "tag --tagger": ["tag", folder, "--tagger", tagger, "--out", results],
        "tag --tagger, again": ["tag", folder, "--tagger", tagger, *out(".csv")],
        "tag --tagger --to xmp": ["tag", copies, "--tagger", tagger, "--to", "xmp"],
        "undo": ["undo", copies],
        "fit --tagger": ["fit", more, "--tagger", tagger, *out(".fewtag")],
        "ask --examples": ["ask", folder, "--examples", bench.table(examples), *out(".csv")],
        "evaluate": ["evaluate", results, "--truth", truth],
        "convert": ["convert", results, *out(".csv")],
        "search --text": ["search", folder, "--text", names.partition(",")[0]],
        "embed": ["embed", folder, *out(".npz")],
    }
    seconds = {}
    for title, arguments in commands.items():
        seconds[f"fewtag {title}"] = measure_fewtag(*arguments).seconds
    return seconds


def _through_python(examples: Path, folder: Path, truth: Path, saved: Path) -> Seconds:
    seconds = {}

    @contextmanager
    def timed(title: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[f"Python: {title}"] = time.perf_counter() - start

    with timed("fit"):
        tagger = fewtag.Tagger.fit(examples, folder)
    with timed("tag"):
        results = list(tagger.tag(folder))
    with timed("ask"):
        questions = tagger.ask(folder, count=4)
    with timed("update"):
        tagger.update(dict.fromkeys(questions, False))
    with timed("save"):
        tagger.save(saved)
    with timed("load"):
        fewtag.Tagger.load(saved)
    with timed("evaluate"):
        fewtag.evaluate(results, truth)
    return seconds


def _through_the_page(folder: Path, examples: Path) -> Seconds:
    import review_speed

    steps = review_speed.measure(folder, examples)
    return {f"page: {step}": seconds for step, seconds in steps.items()}


def _whatever_the_folder(bench: Bench) -> Seconds:
    folder = bench.folder("coco", _SIZES[0])
    paths = sorted(folder.iterdir())[:_EXPORTED_PICTURES]
    tagger = bench.fit(bench.table(bench.examples("coco")), folder)
    new_picture = bench.new_path(".jpg")
    Image.open(paths[0]).resize((640, 480)).save(new_picture, comment=new_picture.name)
    export = bench.new_path(".onnx")
    seconds = {
        "fewtag --help": measure_fewtag("--help").seconds,
        "fewtag show": measure_fewtag("show", tagger).seconds,
        "fewtag tag --tagger, one new picture": bench.tag(new_picture, "--tagger", tagger).seconds,
        "fewtag export": measure_fewtag("export", tagger, "--out", export).seconds,
    }
    run = in_child(run_export, export, tagger, paths)
    seconds["export: start-up"] = run.start_seconds
    seconds["export: a picture"] = run.picture_seconds
    return seconds
