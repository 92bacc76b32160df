"""Label-set operations networks (Alfassy et al. 2019)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, mse_loss, normalize

from fewtag.core.method import Space
from fewtag.papers.methods.episodic import Batch, EpisodicMethod, Support
from fewtag.papers.methods.fitted import State
from fewtag.papers.methods.functions import multi_label_cross_entropy
from fewtag.papers.methods.linear import SgdSettings, apply_classifier, fit_classifier
from fewtag.papers.methods.set_operations import RULES, Operation, OperationNetwork
from fewtag.papers.methods.synthesis import LabelledVectors, synthesise

# Chosen on training images.
_SGD_SETTINGS = SgdSettings(rate=0.3, synthesised_share=0.25)


class Laso(EpisodicMethod):
    """Learns set operations on vectors, and enlarges a few examples with unions of their pairs."""

    on_pairs = True
    mean: Tensor
    """(dim,): the mean direction of the training images."""
    signed: Tensor
    """Whether the encoder's features can be negative. A ResNet's cannot."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.projection = None
        self.register_buffer("mean", torch.zeros(space.dim))
        self.register_buffer("signed", torch.tensor(True))
        self.classifier = nn.Linear(space.dim, max(space.classes, 1))
        # Most classes are absent, and the biases would take thousands of steps to learn that.
        nn.init.constant_(self.classifier.bias, -math.log(space.classes + 1) - 1)
        self.networks = nn.ModuleDict()
        for operation in RULES:
            self.networks[operation] = OperationNetwork(operation, space.dim)

    def start_from(self, vectors: Tensor) -> None:
        """Take the mean of `vectors` (images, dim), and note whether they are signed."""
        self.mean.copy_(normalize(vectors, dim=-1).mean(0))
        self.signed.fill_(bool((vectors < 0).any()))

    def embed(self, vectors: Tensor) -> Tensor:
        """Return `vectors` (..., dim) with entries of about 1, in which zero means "absent"."""
        directions = normalize(vectors, dim=-1)
        centred = torch.where(self.signed, directions - self.mean, directions)
        return normalize(centred, dim=-1) * self.space.dim**0.5

    def operate(
        self,
        operation: Operation,
        first: Tensor,
        second: Tensor,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Return a learned operation on two vectors (pairs, dim), signed only if they can be."""
        result = self.networks[operation](first, second, generator)
        return torch.where(self.signed, result, result.relu())

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Return the paper's four loss terms. Pair i is support image i and query image i."""
        x = batch.support.flatten(0, 1)
        y = batch.query.flatten(0, 1)
        support_classes, query_classes = batch.classes.chunk(2, 1)
        x_labels = support_classes.flatten(0, 1)
        y_labels = query_classes.flatten(0, 1)

        x_loss = multi_label_cross_entropy(self.classifier(x), x_labels)
        y_loss = multi_label_cross_entropy(self.classifier(y), y_labels)
        if batch.warming_up:
            return {"classifier": x_loss + y_loss}

        x_and_y, y_and_x = self._in_both_orders("intersection", x, y, batch.generator)
        x_or_y, y_or_x = self._in_both_orders("union", x, y, batch.generator)
        x_minus_y, y_minus_x = self._in_both_orders("subtraction", x, y, batch.generator)
        operation_losses = [
            self._operation_loss(x_and_y, RULES["intersection"](x_labels, y_labels)),
            self._operation_loss(x_or_y, RULES["union"](x_labels, y_labels)),
            self._operation_loss(x_minus_y, RULES["subtraction"](x_labels, y_labels)),
        ]

        # What an image has alone, joined with what the pair shares, should give the image back.
        differences = torch.cat([x_minus_y, y_minus_x])
        rebuilt = self.operate("union", differences, x_and_y.repeat(2, 1), batch.generator)
        rebuilt_x, rebuilt_y = rebuilt.chunk(2)
        return {
            "classifier": x_loss + y_loss,
            "operations": torch.stack(operation_losses).sum(),
            "symmetry": mse_loss(x_and_y, y_and_x) + mse_loss(x_or_y, y_or_x),
            "mode_collapse": mse_loss(rebuilt_x, x) + mse_loss(rebuilt_y, y),
        }

    def loss(self, batch: Batch) -> Tensor:
        """Return the sum of `losses`, each of weight 1."""
        terms = list(self.losses(batch).values())
        return torch.stack(terms).sum()

    @torch.no_grad()
    def learn(self, support: Support) -> State:
        """Return a linear classifier of the examples and of learned unions of them."""
        generator = torch.Generator().manual_seed(0)
        answer_weights = support.present + support.absent
        real = LabelledVectors(support.vectors, support.present, answer_weights)
        unions = synthesise(real, "union", self.operate, generator)
        centre = (support.background.mean(0) + support.vectors.mean(0)) / 2
        return fit_classifier(real, unions, centre, _SGD_SETTINGS, generator)

    def score(self, state: State, vectors: Tensor) -> Tensor:
        """Return the linear classifier's logits (images, labels)."""
        return apply_classifier(state, vectors)

    def _in_both_orders(
        self, operation: Operation, x: Tensor, y: Tensor, generator: torch.Generator | None
    ) -> tuple[Tensor, ...]:
        """Return the operation on (x, y) and on (y, x), from one pass through its network."""
        results = self.operate(operation, torch.cat([x, y]), torch.cat([y, x]), generator)
        return results.chunk(2)

    def _operation_loss(self, result: Tensor, labels: Tensor) -> Tensor:
        """Return the classifier's loss on a result, through which only the operation learns."""
        logits = linear(result, self.classifier.weight.detach(), self.classifier.bias.detach())
        return multi_label_cross_entropy(logits, labels)
