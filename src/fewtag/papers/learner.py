"""A model in training: its encoder, its losses and its optimiser."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from fewtag.core.method import Space
from fewtag.encoders.base import Encoder
from fewtag.encoders.conv4 import Conv4Encoder
from fewtag.papers.batches import Stack
from fewtag.papers.methods.episodic import Batch, EpisodicMethod
from fewtag.papers.metrics import ranking_precision
from fewtag.tagging.model import Design, Model, seeded
from fewtag.training.recipe import Recipe
from fewtag.training.team import Team
from fewtag.training.trainable import Step, Trainable

# Multiples of the learning rate. At the full rate a pretrained encoder forgets what it knew.
_FINE_TUNING_PACE = 0.01
_OPEN_COUNT_PACE = 5.0
_IMAGES_PER_PASS = 64


def trains_encoder(recipe: Recipe, encoder: Encoder) -> bool:
    return recipe.fine_tune or isinstance(encoder, Conv4Encoder)


class Learner(Trainable):
    """Its inputs are uint8 pixels if the encoder trains, and cached vectors if it is frozen."""

    def __init__(self, recipe: Recipe, encoder: Encoder, classes: int, team: Team) -> None:
        super().__init__()
        self.recipe, self.team, self.preprocessing = recipe, team, encoder.preprocessing
        space = Space(encoder.dim, encoder.grid, classes)
        count_ways = recipe.shape.ways if recipe.count else 0
        self.model = Model(Design(recipe.method, encoder.identity, space, count_ways), recipe.seed)
        self.from_scratch = isinstance(encoder, Conv4Encoder)
        with seeded(recipe.seed):
            self.network = encoder.build_network() if trains_encoder(recipe, encoder) else None
        self.to(team.device)
        paces = (
            (self.model.method, 1.0),
            (self.model.count, 1.0),
            (self.model.open_count, _OPEN_COUNT_PACE),
            (self.network, 1.0 if self.from_scratch else _FINE_TUNING_PACE),
        )
        self.optimiser = torch.optim.Adam(
            [
                {"params": part.parameters(), "pace": pace}
                for part, pace in paces
                if part is not None
            ],
            fused=team.device.type != "mps",
        )

    @property
    def method(self) -> EpisodicMethod:
        return cast(EpisodicMethod, self.model.method)

    @torch.no_grad()
    def start_from(self, inputs: Tensor) -> None:
        # Encoding every image would cost an epoch, and a sample shows the same.
        sample = inputs if self.network is None else inputs[:: len(inputs) // 256 + 1]
        self.method.start_from(self._all_vectors(sample))

    def step(self, stacks: Iterable[Stack], inputs: Tensor, classes: Tensor, step: Step) -> Tensor:
        """Learn from this process's share of a step, and return the whole step's mean loss.

        inputs: one row per image of the pool. classes: (images, training classes), 0 or 1.
        """
        episodes = step.episodes
        seed = np.random.SeedSequence([self.recipe.seed, episodes.start, self.team.rank])
        generator = torch.Generator().manual_seed(int(seed.generate_state(1)[0]))
        self.train()
        if self.network is not None and not self.from_scratch:
            self.network.eval()  # An episode is too small to renew its batch statistics.
        self.optimiser.zero_grad(set_to_none=False)
        total = torch.zeros((), device=self.team.device)
        for stack in stacks:
            batch = self._batch(stack, inputs, classes)
            batch = replace(batch, generator=generator, warming_up=step.warming_up)
            loss, side_loss = self._losses(batch, stack)
            ((loss + side_loss) * len(stack) / len(episodes)).backward()
            total += loss.detach() * len(stack) / len(episodes)
        if self.team.size > 1:
            for parameter in self.parameters():
                if parameter.grad is None:
                    parameter.grad = torch.zeros_like(parameter)
            self.team.add_up([total, *(cast(Tensor, one.grad) for one in self.parameters())])
        for group in self.optimiser.param_groups:
            group["lr"] = step.rate * group["pace"]
        self.optimiser.step()
        return total

    @torch.no_grad()
    def validate(self, stacks: Iterable[Stack], inputs: Tensor) -> float:
        """Per-image mAP in percent."""
        vectors = self.method.embed(self._all_vectors(inputs))
        precisions = [
            ranking_precision(
                self.method.episode_scores(
                    vectors[stack.support], stack.targets, vectors[stack.query]
                ),
                stack.truth,
            )
            for stack in stacks
        ]
        return 100 * float(torch.cat(precisions).mean())

    def _batch(self, stack: Stack, inputs: Tensor, classes: Tensor) -> Batch:
        images = torch.cat([stack.support, stack.query], 1)
        vectors = self.method.embed(self._vectors(inputs[images.flatten().to(inputs.device)]))
        sizes = [stack.support.shape[1], stack.query.shape[1]]
        support, query = vectors.unflatten(0, images.shape).split(sizes, 1)
        return Batch(support, stack.targets, query, stack.truth, classes[images])

    def _losses(self, batch: Batch, stack: Stack) -> tuple[Tensor, Tensor]:
        """Eq. 11, and the loss of the open count, which changes no other weight."""
        loss, support, query = self.method.loss(batch), batch.support, batch.query
        if self.model.count is None or self.model.open_count is None:
            return loss, torch.zeros_like(loss)
        count_loss = self.model.count.loss(support, stack.targets, query, stack.truth)
        targets, truth = stack.varied()
        side_loss = self.model.open_count.loss(support.detach(), targets, query.detach(), truth)
        return loss + self.recipe.count_weight * count_loss, side_loss

    def _vectors(self, inputs: Tensor) -> Tensor:
        """(images, dim)."""
        device = self.team.device
        inputs = inputs.to(device)
        if self.network is None:
            return inputs
        # The heads stay in float32: distances and the graph's solve need the precision.
        mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            return self.network(self.preprocessing.normalise(inputs))[:, 0].float()

    def _all_vectors(self, inputs: Tensor) -> Tensor:
        self.eval()
        return torch.cat([self._vectors(part) for part in inputs.split(_IMAGES_PER_PASS)])
