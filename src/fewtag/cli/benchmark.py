"""`fewtag benchmark`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from fewtag._common.errors import FewtagError
from fewtag._common.extras import require
from fewtag._common.outputs import Output
from fewtag.cli import options
from fewtag.cli.console import say, show_progress
from fewtag.cli.force import Force
from fewtag.cli.train import Batch, CountForm

_QUICK_TRAINING, _QUICK_TESTS = 300, 100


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
        str | None, Option(help="Run a table of Simon et al., 1 to 7, or 'shots' for the curves.")
    ] = None,
    laso_test: Annotated[
        Literal["all", "classification", "retrieval", "few-shot", "none"] | None,
        Option(
            "--laso",
            help="LaSO's tests to run in place of episodes. [default: all, for a LaSO --model]",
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
    batch: Batch = None,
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
    from fewtag.cli.reports import print_grids, print_report, print_table_result
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading
    from fewtag.papers import benchmark as measuring
    from fewtag.papers import tables
    from fewtag.papers.episodes import Shape
    from fewtag.papers.laso.data import load_subject
    from fewtag.papers.laso.protocol import run_tests
    from fewtag.papers.methods.laso import Laso
    from fewtag.tagging.model import open_model
    from fewtag.tagging.registry import METHODS
    from fewtag.training.datasets import open_dataset
    from fewtag.training.recipe import Recipe
    from fewtag.training.record import Record

    reading = Reading.of(options.pairs(read, "--read"))
    if out and out.suffix.lower() != ".json":
        raise FewtagError(f"Cannot write figures to {out}. End its name in .json.")
    inputs = [file for source in data for file in label_files(source, reading)]
    output = Output(out, force, [*inputs, model, Path(split) if split else None]) if out else None
    if quick:
        train_episodes, episodes = train_episodes or _QUICK_TRAINING, episodes or _QUICK_TESTS
    shape = Shape(ways, shots, queries, sampler, supports)
    episodes = measuring.Protocol.episodes if episodes is None else episodes
    protocol = measuring.Protocol(shape, classes, episodes, seed, names)
    if table:
        if model or method in METHODS or names or laso_test or (ways, classes) != (10, "novel"):
            raise FewtagError(
                "A table sets its own methods and episodes. Leave out --model, --names, --laso, "
                "--ways, --classes, and any --method but your own."
            )
        chosen = tables.choose_table(table, split, method)
        curves = Output(runs / "shots.png", force, flag="--runs") if table == "shots" else None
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
        result = tables.run_table(
            chosen, data, recipe, protocol, runs, device, show_progress, reading, force
        )
        print_table_result(result, recipe, protocol)
        _write(output, result.to_json())
        if curves:
            curves.write_bytes(tables.plot_shots(result))
            say(f"Wrote {curves.path}.")
        return
    if fine_tune or train_episodes or batch or count_form != "told":
        raise FewtagError(
            "--quick, --train-episodes, --fine-tune, --batch and --count-form go with --table. "
            "For one model, use `fewtag train`."
        )
    record = Record.read(model) if model else None
    dataset = open_dataset(data, split or (record.split if record else "seeded"), reading)
    is_laso = record is not None and record.run["method"] == "laso"
    laso_test = laso_test or (
        "all" if is_laso and protocol == measuring.Protocol(seed=seed) else "none"
    )
    if laso_test == "none":
        measuring.pool_to_test(dataset, protocol)
    elif not is_laso:
        raise FewtagError("--laso needs a --model from `fewtag train --method laso`.")
    network, features = open_model(model, method, encoder, device)
    if record and isinstance(network.method, Laso) and laso_test != "none":
        subject = load_subject(dataset, network.method, features, record, seed, show_progress)
        grids = run_tests(subject, laso_test, pairs, sets, views, show_progress)
        print_grids(grids)
        _write(output, grids)
        return
    report = measuring.benchmark(dataset, network, features, protocol, record, show_progress)
    print_report(report, network.design.method, protocol)
    setting = {"method": network.design.method, "encoder": network.design.encoder.name}
    _write(output, report.to_json() | setting | {"split": dataset.split.name} | asdict(protocol))


def _write(output: Output | None, figures: dict[str, Any]) -> None:
    if output:
        output.write_bytes(f"{json.dumps(figures, indent=2, default=asdict)}\n".encode())
