"""Time a Conv-4 training step against a plain PyTorch loop over images already in memory.

python benchmarks/conv4_step.py DATA/coco/labels.csv
"""

import argparse
import statistics
import time
from pathlib import Path

import torch
from torch import Tensor, nn

from fewtag._common.progress import silent
from fewtag.encoders.conv4 import Conv4Encoder
from fewtag.encoders.forward import normalise
from fewtag.papers.batches import StackedEpisodes, stack_episodes
from fewtag.papers.episodes import Sampler
from fewtag.papers.learner import EpisodicLearner
from fewtag.training.datasets import open_dataset
from fewtag.training.pools import load_pixels
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe
from fewtag.training.trainer import Step

CPU = torch.device("cpu")


class PlainProtoNet:
    """A prototypical network on Conv-4, as one would write it in a few lines."""

    def __init__(self, images: Tensor) -> None:
        """images: (images, 3, side, side), normalised."""
        self.images = images
        layers: list[nn.Module] = []
        for in_channels in (3, 64, 64, 64):
            convolution = nn.Conv2d(in_channels, 64, 3, padding=1)
            layers += [convolution, nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)]
        self.network = nn.Sequential(*layers, nn.Flatten())
        self.optimiser = torch.optim.Adam(self.network.parameters())

    def step(self, stack: StackedEpisodes) -> None:
        """Learn from a stack of one episode."""
        targets = stack.targets[0]
        truth = stack.truth[0]
        rows = torch.cat([stack.support[0], stack.query[0]])
        support, query = self.network(self.images[rows]).split([len(targets), len(truth)])
        prototypes = (targets / targets.sum(0)).T @ support
        probabilities = (-torch.cdist(query, prototypes)).softmax(1)
        wanted = truth / truth.sum(1, keepdim=True)
        loss = (wanted - probabilities).square().sum(1).mean()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()


def main() -> None:
    """Let the two take steps in turns, and print the median processor time of each."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="coco-simon")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()

    recipe = Recipe()
    encoder = Conv4Encoder("cpu")
    pool = open_dataset([arguments.data], arguments.split).training_pool()
    loaded = load_pixels(pool, encoder.preprocessing, silent)
    pixels = torch.from_numpy(loaded.inputs)
    classes = torch.from_numpy(loaded.table.present).float()
    sampler = Sampler(loaded.table, recipe.shape, seed=0)
    learner = EpisodicLearner(recipe, encoder, classes.shape[1], Processes(CPU))
    plain = PlainProtoNet(normalise(pixels, encoder.preprocessing).contiguous())

    fewtag_seconds = []
    plain_seconds = []
    for index in range(arguments.steps):
        step = Step(range(index, index + 1), recipe.rate)
        # fewtag's time includes drawing the episode. The plain loop is handed it.
        start = time.process_time()
        learner.step(stack_episodes(sampler, step.episodes, CPU), pixels, classes, step)
        fewtag_seconds.append(time.process_time() - start)

        (stack,) = stack_episodes(sampler, step.episodes, CPU)
        start = time.process_time()
        plain.step(stack)
        plain_seconds.append(time.process_time() - start)

    fewtag_ms = 1000 * statistics.median(fewtag_seconds)
    plain_ms = 1000 * statistics.median(plain_seconds)
    ratio = fewtag_ms / plain_ms
    print(f"fewtag {fewtag_ms:.0f} ms, plain loop {plain_ms:.0f} ms: {ratio:.2f} of its time")


if __name__ == "__main__":
    main()
