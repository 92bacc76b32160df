"""`fewtag train` and `fewtag benchmark`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from fewtag.cli import options
from fewtag.cli.console import say, show_progress
from fewtag.errors import FewtagError
from fewtag.files import check_output, replacing

_SPLITS = (
    "coco-simon, coco-laso, imaterialist, openmic-p1-p2 and so on, seeded-N, all, or a JSON file."
)
Data = Annotated[
    list[Path], Argument(help="Label tables, COCO or iMaterialist files, or a folder of those.")
]
Ways = Annotated[int, Option(help="Labels per episode.")]
Shots = Annotated[int, Option(help="Support images per label.")]
Queries = Annotated[int | None, Option(help="Query images per episode. [default: half the ways]")]
Sampler = Annotated[Literal["queries-first", "labels-first"], Option(help="How to draw episodes.")]
Supports = Annotated[
    Literal["any", "multi"], Option(help="Any image may support, or only those with two labels.")
]
FineTune = Annotated[bool, Option("--fine-tune", help="Train a pretrained encoder too.")]
Seed = Annotated[int, Option(help="Decides the episodes and the first weights.")]


def train(
    data: Data,
    out: Annotated[Path, Option(help="The checkpoint to write, such as m.safetensors.")],
    split: Annotated[str, Option(help=_SPLITS)] = "seeded",
    method: Annotated[str, Option(help="protonet, relation, propagation or mlp.")] = "protonet",
    encoder: options.Encoder = None,
    fine_tune: FineTune = False,
    count: Annotated[bool, Option("--count", help="Add the neural label count.")] = False,
    ways: Ways = 10,
    shots: Shots = 1,
    queries: Queries = None,
    sampler: Sampler = "queries-first",
    supports: Supports = "any",
    episodes: Annotated[int, Option(help="Training episodes.")] = 100_000,
    rate: Annotated[float, Option(help="Adam's learning rate.")] = 0.001,
    halve_every: Annotated[int, Option(help="Episodes after which the rate halves.")] = 10_000,
    count_weight: Annotated[float, Option(help="The weight of the count's loss.")] = 0.01,
    batch: Annotated[
        int | None, Option(help="Episodes per step and process. [default: 1, on a GPU 16]")
    ] = None,
    validate_every: Annotated[
        int | None, Option(help="Episodes between validations. [default: at most 1000]")
    ] = None,
    seed: Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Train a method on episodes; --encoder conv4 trains from scratch. Run it again to resume."""
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.model import CHECKPOINT
    from fewtag.research import training
    from fewtag.research.datasets import open_dataset
    from fewtag.research.episodes import Shape
    from fewtag.research.history import log_paths
    from fewtag.research.recipe import Recipe

    for path in (out, *log_paths(out)):
        check_output(path, [*data, Path(split)])
    CHECKPOINT.check_replaceable(out)
    recipe = Recipe(
        method=method,
        encoder=encoder or DEFAULT_ENCODER,
        fine_tune=fine_tune,
        count=count,
        shape=Shape(ways, shots, queries, sampler, supports),
        episodes=episodes,
        rate=rate,
        halve_every=halve_every,
        count_weight=count_weight,
        batch=batch,
        validate_every=validate_every,
        seed=seed,
    )
    training.train(open_dataset(data, split), recipe, out, device, show_progress)


def benchmark(
    data: Data,
    split: Annotated[
        str | None, Option(help=f"{_SPLITS} [default: that of --model, or seeded]")
    ] = None,
    model: options.Model = None,
    method: options.Method = None,
    encoder: options.Encoder = None,
    classes: Annotated[Literal["novel", "base"], Option(help="The classes to test.")] = "novel",
    ways: Ways = 10,
    shots: Shots = 1,
    queries: Queries = None,
    sampler: Sampler = "queries-first",
    supports: Supports = "any",
    episodes: Annotated[int, Option(help="Test episodes.")] = 1_000,
    names: Annotated[bool, Option("--names", help="Let the method read label names.")] = False,
    table: Annotated[
        str | None, Option(help="Run a table of Simon et al., 1 to 7, or 'shots' for the curves.")
    ] = None,
    train_episodes: Annotated[int, Option(help="With --table: training episodes.")] = 100_000,
    fine_tune: FineTune = False,
    runs: Annotated[Path, Option(help="With --table: the folder of checkpoints.")] = Path("runs"),
    out: Annotated[Path | None, Option(help="A .json file for the figures.")] = None,
    seed: Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Measure a method on test episodes, or run one of the paper's tables."""
    from fewtag.cli.reports import print_report, print_table_result
    from fewtag.devices import choose_device
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.model import open_model
    from fewtag.research import benchmark as measuring
    from fewtag.research import tables
    from fewtag.research.datasets import open_dataset
    from fewtag.research.episodes import Shape
    from fewtag.research.recipe import Recipe
    from fewtag.research.record import Record

    if out:
        if out.suffix.lower() != ".json":
            raise FewtagError(f"Cannot write figures to {out}. End its name in .json.")
        check_output(out, [*data, model, Path(split) if split else None])
    shape = Shape(ways, shots, queries, sampler, supports)
    protocol = measuring.Protocol(shape, classes, episodes, seed, names)
    if table:
        if model or method or names or (ways, classes) != (10, "novel"):
            raise FewtagError(
                "A table sets its own methods and episodes. "
                "Leave out --model, --method, --names, --ways and --classes."
            )
        recipe = Recipe(
            encoder=encoder or DEFAULT_ENCODER,
            fine_tune=fine_tune,
            shape=shape,
            episodes=train_episodes,
            seed=seed,
        )
        chosen = tables.choose_table(table, split)
        result = tables.run_table(chosen, data, recipe, protocol, runs, device, show_progress)
        print_table_result(result, recipe, protocol)
        if table == "shots":
            tables.plot_shots(runs / "shots.png", result)
            say(f"Wrote {runs / 'shots.png'}.")
        _write(out, result.to_json())
        return
    if fine_tune:
        raise FewtagError("--fine-tune goes with --table. For one model, use `fewtag train`.")
    record = Record.read(model) if model else None
    dataset = open_dataset(data, split or (record.split if record else "seeded"))
    measuring.pool_to_test(dataset, protocol)
    network, features = open_model(model, method, encoder, choose_device(device))
    report = measuring.benchmark(dataset, network, features, protocol, record, show_progress)
    print_report(report, network.design.method, protocol)
    setting = {"method": network.design.method, "encoder": network.design.encoder.name}
    _write(out, report.to_json() | setting | {"split": dataset.split.name} | asdict(protocol))


def _write(out: Path | None, figures: dict[str, Any]) -> None:
    if out:
        with replacing(out) as scratch:
            scratch.write_text(json.dumps(figures, indent=2) + "\n")
