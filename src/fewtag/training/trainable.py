"""What the training loop asks of a model in training."""

from dataclasses import dataclass

import torch
from torch import nn

from fewtag._common.storage import Tensors, nest, unnest
from fewtag.tagging.model import Model


@dataclass(frozen=True)
class Step:
    episodes: range
    rate: float
    warming_up: bool = False


class Trainable(nn.Module):
    """`network` is the encoder, where that trains too."""

    model: Model
    optimiser: torch.optim.Optimizer
    network: nn.Module | None

    def weights(self) -> Tensors:
        """A copy, named as in a checkpoint."""
        backbone = {} if self.network is None else self.network.state_dict()
        tensors = nest("model", self.model.state_dict()) | nest("backbone", backbone)
        return {key: value.detach().cpu().clone() for key, value in tensors.items()}

    def snapshot(self) -> Tensors:
        """All that `restore` needs to go on exactly."""
        tensors = self.weights()
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= nest(f"adam.{index}", moments)
        return tensors

    def restore(self, tensors: Tensors) -> None:
        self.model.load_state_dict(unnest("model", tensors))
        if self.network is not None:
            self.network.load_state_dict(unnest("backbone", tensors))
        adam = unnest("adam", tensors)
        state = {int(index): unnest(index, adam) for index in {key.split(".")[0] for key in adam}}
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
