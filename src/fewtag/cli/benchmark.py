"""`fewtag benchmark`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from fewtag._common.errors import FewtagError
from fewtag._common.files import check_output, replacing
from fewtag.cli import options
from fewtag.cli.console import say, show_progress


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
    episodes: Annotated[int, Option(help="Test episodes.")] = 1_000,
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
    train_episodes: Annotated[int, Option(help="With --table: training episodes.")] = 100_000,
    fine_tune: options.FineTune = False,
    runs: Annotated[Path, Option(help="With --table: the folder of checkpoints.")] = Path("runs"),
    out: Annotated[Path | None, Option(help="A .json file for the figures.")] = None,
    read: options.Read = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Measure a method on test episodes, or run one of the paper's tables."""
    from fewtag.cli.reports import print_grids, print_report, print_table_result
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.encoders.devices import choose_device
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading
    from fewtag.papers import benchmark as measuring
    from fewtag.papers import tables
    from fewtag.papers.episodes import Shape
    from fewtag.papers.laso.data import load_subject
    from fewtag.papers.laso.protocol import run_tests
    from fewtag.papers.methods.laso import Laso
    from fewtag.tagging.model import open_model
    from fewtag.training.datasets import open_dataset
    from fewtag.training.recipe import Recipe
    from fewtag.training.record import Record

    reading = Reading.of(options.pairs(read, "--read"))
    if out:
        if out.suffix.lower() != ".json":
            raise FewtagError(f"Cannot write figures to {out}. End its name in .json.")
        inputs = [file for source in data for file in label_files(source, reading)]
        check_output(out, [*inputs, model, Path(split) if split else None])
    shape = Shape(ways, shots, queries, sampler, supports)
    protocol = measuring.Protocol(shape, classes, episodes, seed, names)
    if table:
        if model or method or names or laso_test or (ways, classes) != (10, "novel"):
            raise FewtagError(
                "A table sets its own methods and episodes. "
                "Leave out --model, --method, --names, --laso, --ways and --classes."
            )
        recipe = Recipe(
            encoder=encoder or DEFAULT_ENCODER,
            fine_tune=fine_tune,
            shape=shape,
            episodes=train_episodes,
            seed=seed,
        )
        chosen = tables.choose_table(table, split)
        result = tables.run_table(
            chosen, data, recipe, protocol, runs, device, show_progress, reading
        )
        print_table_result(result, recipe, protocol)
        if table == "shots":
            tables.plot_shots(runs / "shots.png", result)
            say(f"Wrote {runs / 'shots.png'}.")
        _write(out, result.to_json())
        return
    if fine_tune:
        raise FewtagError("--fine-tune goes with --table. For one model, use `fewtag train`.")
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
    network, features = open_model(model, method, encoder, choose_device(device))
    if record and isinstance(network.method, Laso) and laso_test != "none":
        subject = load_subject(dataset, network.method, features, record, seed, show_progress)
        grids = run_tests(subject, laso_test, pairs, sets, views, show_progress)
        print_grids(grids)
        _write(out, grids)
        return
    report = measuring.benchmark(dataset, network, features, protocol, record, show_progress)
    print_report(report, network.design.method, protocol)
    setting = {"method": network.design.method, "encoder": network.design.encoder.name}
    _write(out, report.to_json() | setting | {"split": dataset.split.name} | asdict(protocol))


def _write(out: Path | None, figures: dict[str, Any]) -> None:
    if out:
        with replacing(out) as scratch:
            scratch.write_text(json.dumps(figures, indent=2, default=asdict) + "\n")
