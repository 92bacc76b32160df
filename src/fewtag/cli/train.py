"""`fewtag train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from fewtag._common.extras import require
from fewtag.cli import options
from fewtag.cli.console import show_progress
from fewtag.cli.force import Force

CountForm = Annotated[
    Literal["told", "paper"],
    Option(help="The label count: told the support's own counts, or as in the paper."),
]
BatchSize = Annotated[
    int | None, Option(help="Training episodes per step and process. [default: 1, on a GPU 16]")
]


def train(
    data: options.Data,
    out: Annotated[Path, Option(help="The checkpoint to write, such as m.safetensors.")],
    split: Annotated[str, Option(help=options.SPLITS)] = "seeded",
    method: Annotated[
        str,
        Option(
            help="protonet, relation, propagation, mlp, laso, regions, or your own as FILE:CLASS."
        ),
    ] = "protonet",
    encoder: options.Encoder = None,
    fine_tune: options.FineTune = False,
    count: Annotated[bool, Option("--count", help="Add the neural label count.")] = False,
    count_form: CountForm = "told",
    ways: options.Ways = 10,
    shots: options.Shots = 1,
    queries: options.Queries = None,
    sampler: options.Sampler = "queries-first",
    supports: options.Supports = "any",
    episodes: Annotated[
        int | None,
        Option(help="Training episodes. [default: 100000; laso: 10 epochs; regions: 1500]"),
    ] = None,
    rate: Annotated[float, Option(help="Adam's learning rate.")] = 0.001,
    halve_every: Annotated[int, Option(help="Episodes after which the rate halves.")] = 10_000,
    count_weight: Annotated[float, Option(help="The weight of the count's loss.")] = 0.01,
    batch: BatchSize = None,
    validate_every: Annotated[
        int | None, Option(help="Episodes between validations. [default: at most 1000]")
    ] = None,
    words: Annotated[
        Path | None, Option(help="For regions: common words, one to a line, commonest first.")
    ] = None,
    read: options.Read = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    force: Force = False,
) -> None:
    """Train a method on episodes; --encoder conv4 trains from scratch. Run it again to resume."""
    require("torch", "fewtag train")
    from fewtag.encoders.base import DEFAULT_ENCODER
    from fewtag.formats.detect import label_files
    from fewtag.formats.reading import Reading
    from fewtag.research import trainer_for
    from fewtag.training import loop
    from fewtag.training.datasets import open_dataset
    from fewtag.training.recipe import Recipe
    from fewtag.training.shape import Shape

    recipe = Recipe(
        method=method,
        encoder=encoder or DEFAULT_ENCODER,
        fine_tune=fine_tune,
        count=count,
        count_form=count_form,
        shape=Shape(ways, shots, queries, sampler, supports),
        episodes=episodes,
        rate=rate,
        halve_every=halve_every,
        count_weight=count_weight,
        batch=batch,
        validate_every=validate_every,
        seed=seed,
        words=str(words) if words else None,
    )
    trainer_class = trainer_for(method)
    reading = Reading.of(options.pairs(read, "--read"))
    dataset = open_dataset(data, split, reading)

    inputs = [Path(split), words]
    for source in data:
        inputs += label_files(source, reading)
    loop.train(trainer_class, dataset, recipe, out, device, show_progress, force, inputs)
