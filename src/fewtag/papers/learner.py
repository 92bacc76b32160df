"""A model in training: its encoder, its losses and its optimiser."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from fewtag._common.arrays import Arrays, nest, unnest
from fewtag.core.method import Space
from fewtag.encoders.base import Encoder
from fewtag.encoders.conv4 import Conv4Encoder
from fewtag.encoders.forward import normalise
from fewtag.papers.batches import Stack
from fewtag.papers.methods.episodic import Batch, EpisodicMethod
from fewtag.papers.metrics import ranking_precision
from fewtag.tagging.model import Design, Model, method_weights
from fewtag.tagging.registry import method_name
from fewtag.training.recipe import Recipe
from fewtag.training.team import Team
from fewtag.training.tensors import seeded, to_arrays, to_tensors
from fewtag.training.trainable import Step

# Multiples of the learning rate. At the full rate a pretrained encoder forgets what it knew.
_FINE_TUNING_PACE = 0.01
_OPEN_COUNT_PACE = 5.0
_IMAGES_PER_PASS = 64


def trains_encoder(recipe: Recipe, encoder: Encoder) -> bool:
    return recipe.fine_tune or isinstance(encoder, Conv4Encoder)


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware. There it about halves a step's time."""
    if device.type == "cpu":
        # Older releases of PyTorch cannot tell.
        known = hasattr(torch.cpu, "get_capabilities")
        return known and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


class Learner(nn.Module):
    """Its inputs are uint8 pixels if the encoder trains, and cached vectors if it is frozen."""

    def __init__(self, recipe: Recipe, encoder: Encoder, classes: int, team: Team) -> None:
        super().__init__()
        self.recipe, self.team, self.preprocessing = recipe, team, encoder.preprocessing
        space = Space(encoder.dim, encoder.grid, classes)
        count_ways = recipe.shape.ways if recipe.count else 0
        name = method_name(recipe.method)
        design = Design(name, encoder.identity, space, count_ways, recipe.count_form)
        self.model = Model.build(design, recipe.method, recipe.seed)
        self.method = cast(EpisodicMethod, self.model.method)
        self.from_scratch = isinstance(encoder, Conv4Encoder)
        with seeded(recipe.seed):
            self.network = encoder.build_network() if trains_encoder(recipe, encoder) else None
        self.to(team.device)
        paces = {
            "method.open_count.": _OPEN_COUNT_PACE,
            "network.": 1.0 if self.from_scratch else _FINE_TUNING_PACE,
        }
        groups: dict[float, list[tuple[str, nn.Parameter]]] = {}
        for name, parameter in self.named_parameters():
            pace = next((paces[part] for part in paces if name.startswith(part)), 1.0)
            groups.setdefault(pace, []).append((name, parameter))
        self._names = [name for group in groups.values() for name, _ in group]
        self.optimiser = torch.optim.Adam(
            [{"params": [one for _, one in groups[pace]], "pace": pace} for pace in groups],
            fused=team.device.type != "mps",
        )

    def weights(self) -> Arrays:
        backbone = {} if self.network is None else to_arrays(self.network.state_dict())
        return nest("model.method", self.method.weights()) | nest("backbone", backbone)

    def snapshot(self) -> Arrays:
        arrays = self.weights()
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= nest(f"moments.{self._names[index]}", to_arrays(moments))
        return arrays

    def restore(self, arrays: Arrays) -> None:
        self.method.load_weights(method_weights(arrays))
        if self.network is not None:
            self.network.load_state_dict(to_tensors(unnest("backbone", arrays)))
        numbers = self._numbers_of_version_1()
        moments = {
            index: unnest(f"moments.{name}", arrays) or unnest(f"adam.{numbers.get(name)}", arrays)
            for index, name in enumerate(self._names)
        }
        state = {index: to_tensors(found) for index, found in moments.items() if found}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})

    def _numbers_of_version_1(self) -> dict[str, int]:
        """It numbered the parameters: the method's, each count's, and then the encoder's."""
        later = {f"method.{name}" for name in self.method.optional_weights}
        parts = ("method.count.", "method.open_count.", "network.")
        names = [name for name, _ in self.named_parameters() if name not in later]
        names.sort(key=lambda name: [name.startswith(part) for part in reversed(parts)])
        return {name: number for number, name in enumerate(names)}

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
            if (loss + side_loss).requires_grad:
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
        count, open_count = self.method.count, self.method.open_count
        if count is None or open_count is None:
            return loss, torch.zeros_like(loss)
        count_loss = count.loss(support, stack.targets, query, stack.truth)
        targets, truth = stack.varied()
        if count.told:
            count_loss = (count_loss + count.loss(support, targets, query, truth)) / 2
        side_loss = open_count.loss(support.detach(), targets, query.detach(), truth)
        return loss + self.recipe.count_weight * count_loss, side_loss

    def _vectors(self, inputs: Tensor) -> Tensor:
        """(images, dim)."""
        device = self.team.device
        inputs = inputs.to(device)
        if self.network is None:
            return inputs
        # The heads stay in float32: distances and the graph's solve need the precision.
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            return self.network(normalise(inputs, self.preprocessing))[:, 0].float()

    def _all_vectors(self, inputs: Tensor) -> Tensor:
        self.eval()
        return torch.cat([self._vectors(part) for part in inputs.split(_IMAGES_PER_PASS)])
