"""Conv-4, the extractor that Simon et al. 2022 train from scratch."""

import torch
from torch import Tensor, nn

from fewtag.encoders.base import CONV4, Identity
from fewtag.encoders.preprocessing import Preprocessing
from fewtag.encoders.torch_encoder import TorchEncoder

_FILTERS = 64
_GRID = 5


class Conv4(nn.Module):
    """Four blocks of convolution, batch norm, pooling and ReLU."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (3, _FILTERS, _FILTERS, _FILTERS):
            convolution = nn.Conv2d(channels, _FILTERS, 3, padding=1, bias=False)
            # Pooling before the ReLU gives the same numbers from a quarter of the work.
            layers += [convolution, nn.BatchNorm2d(_FILTERS), nn.MaxPool2d(2), nn.ReLU()]
        self.layers = nn.Sequential(*layers)

    def forward(self, pixels: Tensor, across: tuple[int, ...] = ()) -> Tensor:
        """Map (images, 3, 84, 84) to (images, 1, 1600): the flattened 64 x 5 x 5 map."""
        maps = self.layers(pixels.contiguous(memory_format=torch.channels_last))
        return maps.flatten(1)[:, None]


class Conv4Encoder(TorchEncoder):
    """Conv-4 before training."""

    def __init__(self, device: str) -> None:
        self.identity = Identity(CONV4, CONV4)
        self.cache_tag = CONV4
        self.preprocessing = Preprocessing(84, (0.5,) * 3, (0.25,) * 3, margin=4)
        self.device = device
        self.dim = _FILTERS * _GRID**2
        self.grid = _GRID

    def build_network(self) -> nn.Module:
        """Return a Conv-4 with random weights."""
        return Conv4()
