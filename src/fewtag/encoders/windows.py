"""The square windows of a patch grid that count as regions."""

import torch
from torch import Tensor

# Leaves room in 70 KB for the cache's own records.
_MOST_BYTES = 68_000
# Windows per side at each level, from the fullest layout to the leanest.
_LAYOUTS = ((3, 5, 7), (3, 5), (3, 4), (3,), (2,), ())
# A window's side as a share of the grid's: 7, 4 and 2 patches of 14 in the fullest layout.
_SIDES = {2: 4 / 7, 3: 1 / 2, 4: 2 / 7, 5: 2 / 7, 7: 1 / 7}


def region_levels(dim: int) -> tuple[int, ...]:
    """The regions at each level, for the fullest layout that fits an image's share of the cache."""
    layouts = (tuple(across**2 for across in layout) for layout in _LAYOUTS)
    return next((levels for levels in layouts if (4 + sum(levels)) * dim <= _MOST_BYTES), ())


def window_masks(grid: int, levels: tuple[int, ...]) -> Tensor:
    """(1 + regions, grid * grid): the patches of the whole frame, then those of each window."""
    masks = [torch.ones(1, grid * grid, dtype=torch.bool)]
    for count in levels:
        across = round(count**0.5)
        side = max(round(grid * _SIDES[across]), 1)
        offsets = torch.arange(grid) - torch.linspace(0, grid - side, across).round()[:, None]
        spans = (offsets >= 0) & (offsets < side)
        masks.append((spans[:, None, :, None] & spans[None, :, None, :]).reshape(count, -1))
    return torch.cat(masks)
