"""The formulas that several of the papers' methods share."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, normalize


def prototypes(support: Tensor, targets: Tensor) -> Tensor:
    """Return each label's mean support vector (..., ways, dim): Eq. 2 of Simon et al. 2022.

    support: (..., supports, dim). targets: (..., supports, ways), each image's weight for a label.
    """
    weights = normalize(targets, p=1, dim=-2)
    return weights.mT @ support


def squared_distances(rows: Tensor, columns: Tensor) -> Tensor:
    """Return the distances (..., m, n) between `rows` (..., m, dim) and `columns` (..., n, dim)."""
    squared_lengths = rows.square().sum(-1)[..., :, None] + columns.square().sum(-1)[..., None, :]
    distances = squared_lengths - 2 * rows @ columns.mT
    return distances.clamp_min(0)  # Rounding can leave a small negative number.


def log_frequency(targets: Tensor) -> Tensor:
    """Return the centred logarithm (..., 1, ways) of each label's count in the support.

    It is a prior for ranking one image's labels. `tag` needs none: it calibrates each label apart,
    which cancels a constant. targets: (..., supports, ways).
    """
    log_counts = targets.sum(-2, keepdim=True).clamp_min(1).log()
    return log_counts - log_counts.mean(-1, keepdim=True)


def squared_error_loss(log_probabilities: Tensor, truth: Tensor) -> Tensor:
    """Return the loss of Eq. 3 and 9, by which a query's true labels should share a softmax evenly.

    log_probabilities, truth: (..., ways).
    """
    wanted = normalize(truth, p=1, dim=-1)
    errors = wanted - log_probabilities.exp()
    return errors.square().sum(-1).mean()


def multi_label_cross_entropy(logits: Tensor, truth: Tensor) -> Tensor:
    """Return the binary cross-entropy, summed over labels and averaged over images.

    logits, truth: (..., labels).
    """
    losses = binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return losses.sum(-1).mean()
