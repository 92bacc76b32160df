"""Windows kept in 8 bits, for a folder that is scored again and again."""

import torch
from torch import Tensor

from fewtag.encoders.features import Features
from fewtag.regions.space import Backdrop, columns

# Few enough to stay in the processor's cache as floats.
_IMAGES_AT_ONCE = 8


class Packed:
    """Scores as `backdrop.see(images)` does, in a quarter of the memory."""

    def __init__(self, images: Features, backdrop: Backdrop) -> None:
        self._regions, self._space, self.levels = images.regions, backdrop.space, images.levels
        wholes, lengths, norms = [], [], []
        for block in images.blocks():
            windows = backdrop.see(block)
            wholes.append(windows.wholes.clone())
            lengths.append(windows.lengths)
            norms.append(block.regions.float().norm(dim=-1, keepdim=True).clamp_min(1e-12))
        self.wholes, self._lengths, self._norms = map(torch.cat, (wholes, lengths, norms))

    def maps(self, probe: Tensor) -> Tensor:
        """(images, windows, labels)."""
        directions = columns(self._space, probe).contiguous()
        raw = torch.cat(
            [part.float() @ directions for part in self._regions.split(_IMAGES_AT_ONCE)]
        )
        regions = raw / self._norms - self._space["centres"][1:] @ directions
        plain, damped = torch.cat([(self.wholes @ directions)[:, None], regions], 1).chunk(2, -1)
        return plain + damped / self._lengths
