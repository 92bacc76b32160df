"""An episodic method in training: its encoder, its losses and its optimiser."""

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
from fewtag.papers.batches import StackedEpisodes
from fewtag.papers.methods.episodic import Batch, EpisodicMethod
from fewtag.papers.metrics import per_image_ap
from fewtag.papers.migrations import upgrade_snapshot
from fewtag.tagging.model import Design, Model, method_weights
from fewtag.tagging.registry import method_name
from fewtag.training.processes import Processes
from fewtag.training.recipe import Recipe
from fewtag.training.tensors import seeded, to_arrays, to_tensors
from fewtag.training.trainer import Step

# Multiples of the learning rate. At the full rate a pretrained encoder forgets what it knew.
_FINE_TUNING_FACTOR = 0.01
_OPEN_COUNT_FACTOR = 5.0
_IMAGES_PER_PASS = 64
_IMAGES_TO_START_FROM = 256


class EpisodicLearner(nn.Module):
    """A method, the encoder's `network` if that trains too, and Adam over both.

    Wherever it takes `inputs`, they have a row for each image of a pool: uint8 pixels
    (images, 3, side, side) if the encoder trains, and vectors (images, dim) if it is frozen.
    """

    def __init__(
        self, recipe: Recipe, encoder: Encoder, n_classes: int, processes: Processes
    ) -> None:
        super().__init__()
        self.recipe = recipe
        self.processes = processes
        self.preprocessing = encoder.preprocessing
        self.from_scratch = isinstance(encoder, Conv4Encoder)
        self.trains_encoder = self.from_scratch or recipe.fine_tune

        design = Design(
            method=method_name(recipe.method),
            encoder=encoder.identity,
            space=Space(encoder.dim, encoder.grid, n_classes),
            count_ways=recipe.shape.ways if recipe.count else 0,
            count_form=recipe.count_form,
        )
        self.model = Model.build(design, recipe.method, recipe.seed)
        self.method = cast(EpisodicMethod, self.model.method)
        with seeded(recipe.seed):
            self.network = encoder.build_network() if self.trains_encoder else None
        self.to(processes.device)
        self.optimiser = self._build_optimiser()

    def weights(self) -> Arrays:
        """Return a copy of the weights, named as in a checkpoint."""
        weights = nest("model.method", self.method.weights())
        if self.network is not None:
            weights |= nest("backbone", to_arrays(self.network.state_dict()))
        return weights

    def snapshot(self) -> Arrays:
        """Return the weights, and Adam's moments under their parameters' names."""
        arrays = self.weights()
        names = self._names_in_optimiser()
        for index, moments in self.optimiser.state_dict()["state"].items():
            arrays |= nest(f"moments.{names[index]}", to_arrays(moments))
        return arrays

    def restore(self, arrays: Arrays) -> None:
        """Take over the weights and moments of a `snapshot`."""
        arrays = upgrade_snapshot(arrays, [name for name, _ in self.named_parameters()])
        self.method.load_weights(method_weights(arrays))
        if self.network is not None:
            self.network.load_state_dict(to_tensors(unnest("backbone", arrays)))

        state = {}
        for index, name in enumerate(self._names_in_optimiser()):
            moments = unnest(f"moments.{name}", arrays)
            if moments:
                state[index] = to_tensors(moments)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})

    @torch.no_grad()
    def start_from(self, inputs: Tensor) -> None:
        """Show the method the training images, before the first step."""
        if self.trains_encoder:
            # Encoding every image would cost an epoch, and a sample shows the same.
            stride = len(inputs) // _IMAGES_TO_START_FROM + 1
            inputs = inputs[::stride]
        self.method.start_from(self._encode_pool(inputs))

    def step(
        self, stacks: Iterable[StackedEpisodes], inputs: Tensor, classes: Tensor, step: Step
    ) -> Tensor:
        """Learn from this process's share of a step, and return the whole step's mean loss.

        classes: (images, training classes), 0 or 1.
        """
        generator = self._generator_for(step)
        self.train()
        if self.network is not None and not self.from_scratch:
            self.network.eval()  # An episode is too small to renew its batch statistics.
        self.optimiser.zero_grad(set_to_none=False)

        mean_loss = torch.zeros((), device=self.processes.device)
        for stack in stacks:
            batch = self.embed_episodes(stack, inputs, classes)
            batch = replace(batch, generator=generator, warming_up=step.warming_up)
            loss, open_count_loss = self.losses(batch, stack)
            objective = (loss + open_count_loss) * len(stack) / len(step.episodes)
            if objective.requires_grad:  # A researcher's method may have no weights.
                objective.backward()
            mean_loss += loss.detach() * len(stack) / len(step.episodes)
        if self.processes.count > 1:
            self.processes.sum_in_place([mean_loss, *self._gradients()])

        for group in self.optimiser.param_groups:
            group["lr"] = step.rate * group["rate_factor"]
        self.optimiser.step()
        return mean_loss

    @torch.no_grad()
    def validate(self, stacks: Iterable[StackedEpisodes], inputs: Tensor) -> float:
        """Return the per-image mAP over the episodes, in percent."""
        vectors = self.method.embed(self._encode_pool(inputs))
        precisions = []
        for stack in stacks:
            support = vectors[stack.support]
            query = vectors[stack.query]
            scores = self.method.episode_scores(support, stack.targets, query)
            precisions.append(per_image_ap(scores, stack.truth))
        return 100 * float(torch.cat(precisions).mean())

    def embed_episodes(self, stack: StackedEpisodes, inputs: Tensor, classes: Tensor) -> Batch:
        """Return the episodes as a loss takes them. All their images are encoded in one pass."""
        rows = torch.cat([stack.support, stack.query], 1)
        episode_inputs = inputs[rows.flatten().to(inputs.device)]
        vectors = self.method.embed(self._encode(episode_inputs))
        vectors = vectors.unflatten(0, rows.shape)
        support, query = vectors.split([stack.support.shape[1], stack.query.shape[1]], 1)
        return Batch(support, stack.targets, query, stack.truth, classes[rows])

    def losses(self, batch: Batch, stack: StackedEpisodes) -> tuple[Tensor, Tensor]:
        """Return the joint loss of Eq. 11, and the open count's, which changes no other weight."""
        method_loss = self.method.loss(batch)
        count = self.method.count
        open_count = self.method.open_count
        if count is None or open_count is None:
            return method_loss, torch.zeros_like(method_loss)

        count_loss = count.loss(batch.support, batch.targets, batch.query, batch.truth)
        varied = stack.varied()
        if count.told:
            varied_loss = count.loss(batch.support, varied.targets, batch.query, varied.truth)
            count_loss = (count_loss + varied_loss) / 2
        open_count_loss = open_count.loss(
            batch.support.detach(), varied.targets, batch.query.detach(), varied.truth
        )
        return method_loss + self.recipe.count_weight * count_loss, open_count_loss

    def _build_optimiser(self) -> torch.optim.Adam:
        """Return Adam with one group of parameters for each multiple of the learning rate."""
        by_factor: dict[float, list[nn.Parameter]] = {}
        for name, parameter in self.named_parameters():
            by_factor.setdefault(self._rate_factor(name), []).append(parameter)
        groups = [{"params": by_factor[factor], "rate_factor": factor} for factor in by_factor]
        return torch.optim.Adam(groups, fused=self.processes.device.type != "mps")

    def _rate_factor(self, parameter_name: str) -> float:
        if parameter_name.startswith("method.open_count."):
            return _OPEN_COUNT_FACTOR
        if parameter_name.startswith("network.") and not self.from_scratch:
            return _FINE_TUNING_FACTOR
        return 1.0

    def _names_in_optimiser(self) -> list[str]:
        """Return the parameters' names in the order in which the optimiser numbers them."""
        name_of = {parameter: name for name, parameter in self.named_parameters()}
        names = []
        for group in self.optimiser.param_groups:
            names += [name_of[parameter] for parameter in group["params"]]
        return names

    def _generator_for(self, step: Step) -> torch.Generator:
        """Return a generator that a resumed run would get for this step too."""
        entropy = [self.recipe.seed, step.episodes.start, self.processes.rank]
        seed = np.random.SeedSequence(entropy).generate_state(1)[0]
        return torch.Generator().manual_seed(int(seed))

    def _gradients(self) -> list[Tensor]:
        """Return a gradient for every parameter, as all processes must exchange the same list."""
        gradients = []
        for parameter in self.parameters():
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            gradients.append(parameter.grad)
        return gradients

    def _encode(self, inputs: Tensor) -> Tensor:
        """Return the encoder's vectors (images, dim)."""
        device = self.processes.device
        inputs = inputs.to(device)
        if self.network is None:
            return inputs
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            whole_image_vectors = self.network(normalise(inputs, self.preprocessing))[:, 0]
        # The methods stay in float32: distances and the graph's solve need the precision.
        return whole_image_vectors.float()

    def _encode_pool(self, inputs: Tensor) -> Tensor:
        self.eval()
        return torch.cat([self._encode(part) for part in inputs.split(_IMAGES_PER_PASS)])


def _has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware computes in bfloat16, which about halves a step's time."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # Older releases of PyTorch cannot tell.
    if device.type == "cpu" and hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return False
