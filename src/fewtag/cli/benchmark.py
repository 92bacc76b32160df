"""`fewtag benchmark`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import say, show_progress
from fewtag.cli.force import Force
from fewtag.cli.train import BatchSize, CountForm

if TYPE_CHECKING:
    from fewtag.encoders.cached import CachedEncoder
    from fewtag.formats.reading import Reading
    from fewtag.papers.benchmark import BenchmarkProtocol
    from fewtag.papers.table_runner import TableRunner
    from fewtag.tagging.model import Model
    from fewtag.training.datasets import Dataset
    from fewtag.training.record import TrainingRecord

_QUICK_TRAINING = 300
_QUICK_TESTS = 100


def benchmark(
    data: options.Data,
    split: Annotated[
        str | None, Option(help=f"{options.SPLITS} [default: that of --model, or seeded]")
    ] = None,
    model: options.Model = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    classes: Annotated[Literal["novel", "base"], Option(help="The classes to test.")] = "novel",
    ways: options.Ways = 10,
    shots: options.Shots = 1,
    queries: options.Queries = None,
    sampler: options.Sampler = "queries-first",
    supports: options.Supports = "any",
    episodes: Annotated[int | None, Option(help="Test episodes. [default: 1000]")] = None,
    names: Annotated[bool, Option("--names", help="Let the method read label names.")] = False,
    table: Annotated[
        str | None,
        Option(
            help="Run a table of Simon et al., 1 to 7, or 'shots' for the curves. With --method "
            "regions, its rows are the default method with names and with codes."
        ),
    ] = None,
    laso_test: Annotated[
        Literal["all", "classification", "retrieval", "few-shot", "none"] | None,
        Option(
            "--laso",
            help="LaSO's tests to run in place of episodes. few-shot takes any method. "
            "[default: all, for a LaSO --model]",
        ),
    ] = None,
    pairs: Annotated[int, Option(min=2, help="With --laso: pairs to operate on.")] = 4_000,
    sets: Annotated[int, Option(min=1, help="With --laso: support sets.")] = 10,
    views: Annotated[int, Option(min=0, help="With --laso: flipped or cropped views of each.")] = 2,
    quick: Annotated[
        bool,
        Option(
            "--quick",
            help=f"With --table: try it with {_QUICK_TRAINING} training and {_QUICK_TESTS} test "
            "episodes.",
        ),
    ] = False,
    train_episodes: Annotated[
        int | None, Option(help="With --table: training episodes. [default: 100000]")
    ] = None,
    count_form: CountForm = "told",
    batch: BatchSize = None,
    fine_tune: options.FineTune = False,
    runs: Annotated[Path, Option(help="With --table: the folder of checkpoints.")] = Path("runs"),
    out: Annotated[Path | None, Option(help="A .json file for the figures.")] = None,
    read: options.Read = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Measure a method on test episodes, or run one of the paper's tables."""
    require("torch", "fewtag benchmark")
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading
    from fewtag.papers.benchmark import BenchmarkProtocol
    from fewtag.papers.table_runner import TableRunner
    from fewtag.tagging.registry import DEFAULT_METHOD, METHODS
    from fewtag.training.datasets import open_dataset
    from fewtag.training.recipe import Recipe
    from fewtag.training.record import TrainingRecord
    from fewtag.training.shape import Shape

    reading = Reading.of(options.pairs(read, "--read"))
    inputs = [model, Path(split) if split else None]
    for source in data:
        inputs += label_files(source, reading)
    output = _json_output(out, force, inputs)

    has_training_options = fine_tune or train_episodes or batch or count_form != "told"
    if quick:
        train_episodes = train_episodes or _QUICK_TRAINING
    if episodes is None:
        episodes = _QUICK_TESTS if quick else BenchmarkProtocol.episodes
    shape = Shape(ways, shots, queries, sampler, supports)
    protocol = BenchmarkProtocol(shape, classes, episodes, seed, names)

    if table:
        is_papers_method = method in METHODS and method != DEFAULT_METHOD
        if model or is_papers_method or names or laso_test or ways != 10 or classes != "novel":
            raise FewtagError(
                "A table sets its own methods and episodes. Leave out --model, --names, --laso, "
                f"--ways, --classes, and any --method but {DEFAULT_METHOD} or your own."
            )
        if method == DEFAULT_METHOD and has_training_options:
            raise FewtagError(
                f"The rows of {DEFAULT_METHOD} are not trained. "
                "Leave out --train-episodes, --fine-tune, --batch and --count-form."
            )
        recipe = Recipe(
            encoder=encoder or DEFAULT_ENCODER,
            fine_tune=fine_tune,
            count=True,
            count_form=count_form,
            shape=shape,
            episodes=train_episodes,
            batch=batch,
            seed=seed,
        )
        runner = TableRunner(recipe, protocol, runs, device, show_progress, force)
        _run_table(runner, table, split, method, data, reading, output)
        return

    if quick or has_training_options:
        raise FewtagError(
            "--quick, --train-episodes, --fine-tune, --batch and --count-form go with --table. "
            "For one model, use `fewtag train`."
        )
    record = TrainingRecord.read(model) if model else None
    default_split = record.split if record else "seeded"
    dataset = open_dataset(data, split or default_split, reading)
    choice = _ModelChoice(model, method, encoder, device, record)
    if laso_test is None:
        has_episode_options = protocol != BenchmarkProtocol(seed=seed)
        laso_test = "all" if choice.is_trained_laso and not has_episode_options else "none"
    if laso_test == "none":
        figures = _run_episodes(dataset, choice, protocol)
    else:
        figures = _run_laso_tests(dataset, choice, laso_test, pairs, sets, views, seed)
    _write_json(output, figures)


@dataclass(frozen=True)
class _ModelChoice:
    """What `--model`, `--method`, `--encoder` and `--device` name. Opening it takes time."""

    checkpoint: Path | None
    method: str | None
    encoder: str | None
    device: str
    record: "TrainingRecord | None"

    @property
    def is_trained_laso(self) -> bool:
        """Return whether the checkpoint comes from `fewtag train --method laso`."""
        return self.record is not None and self.record.run["method"] == "laso"

    def open(self) -> tuple["Model", "CachedEncoder"]:
        """Return the model and its encoder."""
        from fewtag.tagging.model import open_model

        return open_model(self.checkpoint, self.method, self.encoder, self.device)


def _run_table(
    runner: "TableRunner",
    name: str,
    split: str | None,
    method: str | None,
    data: list[Path],
    reading: "Reading",
    output: Output | None,
) -> None:
    """Run and print one of the paper's tables. The table "shots" is also plotted."""
    from fewtag.cli.reports import print_table_result
    from fewtag.papers.tables import choose_table, plot_shots

    table = choose_table(name, split, method)
    plot_output = None
    if name == "shots":
        plot_output = Output(runner.folder / "shots.png", runner.force, flag="--runs")

    result = runner.run(table, data, reading)
    print_table_result(result)
    _write_json(output, result.to_json())
    if plot_output is not None:
        plot_output.write_bytes(plot_shots(result))
        say(f"Wrote {plot_output.path}.")


def _run_episodes(
    dataset: "Dataset", choice: _ModelChoice, protocol: "BenchmarkProtocol"
) -> dict[str, Any]:
    """Measure one model on test episodes, print its report, and return that with its settings."""
    from fewtag.cli.reports import print_report
    from fewtag.papers.benchmark import pool_to_test, run_benchmark

    pool_to_test(dataset, protocol)  # This refuses too little data before an encoder is opened.
    model, encoder = choice.open()
    report = run_benchmark(dataset, model, encoder, protocol, choice.record, show_progress)
    print_report(report, model.design.method, protocol)
    settings = {
        "method": model.design.method,
        "encoder": model.design.encoder.name,
        "split": dataset.split.name,
    }
    return report.to_json() | settings | asdict(protocol)


def _run_laso_tests(
    dataset: "Dataset",
    choice: _ModelChoice,
    test: str,
    n_pairs: int,
    n_sets: int,
    n_crops: int,
    seed: int,
) -> dict[str, Any]:
    """Run one or all of LaSO's tests, and print and return their tables."""
    from fewtag.cli.reports import print_laso_tables
    from fewtag.papers.laso.data import load_experiment
    from fewtag.papers.laso.other_methods import few_shot_of_method
    from fewtag.papers.laso.protocol import run_tests
    from fewtag.papers.methods.laso import Laso

    if test != "few-shot" and not choice.is_trained_laso:
        raise FewtagError(
            f"--laso {test} needs a --model from `fewtag train --method laso`. "
            "Only --laso few-shot takes other methods."
        )
    model, encoder = choice.open()
    record = choice.record
    if record is not None and isinstance(model.method, Laso):
        experiment = load_experiment(dataset, model.method, encoder, record, seed, show_progress)
        tables = run_tests(experiment, test, n_pairs, n_sets, n_crops, show_progress)
    else:
        maps = few_shot_of_method(dataset, model, encoder, record, n_sets, seed, show_progress)
        tables = {"few_shot": maps}
    print_laso_tables(tables)
    return tables


def _json_output(out: Path | None, force: bool, inputs: list[Path | None]) -> Output | None:
    """Return the place for the figures. A file that may not be replaced is refused now."""
    if out is None:
        return None
    if out.suffix.lower() != ".json":
        raise FewtagError(f"Cannot write figures to {out}. End its name in .json.")
    return Output(out, force, inputs)


def _write_json(output: Output | None, figures: dict[str, Any]) -> None:
    if output is not None:
        text = json.dumps(figures, indent=2, default=asdict)
        output.write_bytes(f"{text}\n".encode())
