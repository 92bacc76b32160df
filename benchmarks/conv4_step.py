"""Time a Conv-4 training step against a plain PyTorch loop over images already in memory.

python benchmarks/conv4_step.py DATA/coco/labels.csv
"""

import argparse
import statistics
import time
from pathlib import Path

import torch
from torch import nn

from fewtag._common.progress import silent
from fewtag.encoders.conv4 import Conv4Encoder
from fewtag.encoders.forward import normalise
from fewtag.papers.batches import stacks
from fewtag.papers.episodes import Sampler
from fewtag.papers.learner import Learner
from fewtag.training.datasets import open_dataset
from fewtag.training.pools import load_pixels
from fewtag.training.recipe import Recipe
from fewtag.training.team import Team
from fewtag.training.trainable import Step

CPU = torch.device("cpu")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="coco-simon")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()
    recipe, encoder = Recipe(), Conv4Encoder("cpu")
    pool = open_dataset([arguments.data], arguments.split).training_pool()
    loaded = load_pixels(pool, encoder.preprocessing, silent)
    pixels = torch.from_numpy(loaded.inputs)
    sampler = Sampler(loaded.table, recipe.shape, 0)
    classes = torch.from_numpy(loaded.table.present).float()
    learner = Learner(recipe, encoder, classes.shape[1], Team(CPU))

    def ours(index: int) -> None:
        step = Step(range(index, index + 1), recipe.rate)
        learner.step(stacks(sampler, step.episodes, CPU), pixels, classes, step)

    blocks = [
        (nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2))
        for inputs in (3, 64, 64, 64)
    ]
    network = nn.Sequential(*(layer for block in blocks for layer in block), nn.Flatten())
    optimiser = torch.optim.Adam(network.parameters())
    images = normalise(pixels, encoder.preprocessing).contiguous()
    drawn = [next(stacks(sampler, [index], CPU)) for index in range(arguments.steps)]

    def plain(index: int) -> None:
        episode = drawn[index]
        targets, truth = episode.targets[0], episode.truth[0]
        vectors = network(images[torch.cat([episode.support[0], episode.query[0]])])
        prototypes = (targets / targets.sum(0)).T @ vectors[: len(targets)]
        chances = (-torch.cdist(vectors[len(targets) :], prototypes)).softmax(1)
        optimiser.zero_grad()
        (truth / truth.sum(1, keepdim=True) - chances).square().sum(1).mean().backward()
        optimiser.step()

    seconds: dict[object, list[float]] = {ours: [], plain: []}
    for index in range(arguments.steps):
        for step in (ours, plain):
            start = time.process_time()
            step(index)
            seconds[step].append(time.process_time() - start)
    own, peer = map(statistics.median, seconds.values())
    print(
        f"fewtag {1000 * own:.0f} ms, plain loop {1000 * peer:.0f} ms: {own / peer:.2f} of its time"
    )


if __name__ == "__main__":
    main()
