"""The small network that the learned parts of the default method are made of."""

from torch import nn


def small_network(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Two hidden layers. Untrained, it gives zeros, so what it corrects stays as it is."""
    last = nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, hidden), nn.SiLU(), last
    )
