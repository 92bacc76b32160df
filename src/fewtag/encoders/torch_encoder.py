"""The base of the encoders that run on PyTorch, which is imported only when one of them runs."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import require
from fewtag.encoders.base import Encoder
from fewtag.encoders.features import Features
from fewtag.encoders.preprocessing import Pixels

if TYPE_CHECKING:
    from torch import nn


class TorchEncoder(Encoder):
    """An encoder that runs `build_network`."""

    windows_across: tuple[int, ...] = ()
    """Windows along a side, at each scale. The network takes it as its second argument."""
    half: bool = False

    @cached_property
    def network(self) -> "nn.Module":
        """Return the network, on its device and ready to run."""
        return self.build_network().to(self.device).eval()

    def encode_images(self, pixels: Pixels) -> Features:
        """Return the features of `pixels` (images, 3, side, side)."""
        require("torch", f"The encoder {self.identity.name}")
        from fewtag.encoders.forward import forward, is_out_of_memory, to_inputs

        try:
            inputs = to_inputs(pixels, self.preprocessing, self.device)
            vectors = forward(self.network, inputs, self.windows_across, self.half)
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            if is_out_of_memory(error):
                raise MemoryError from error
            raise FewtagError(
                f"The encoder {self.identity.name} failed on {self.device} ({first_line(error)}). "
                "Try --device cpu, or another --encoder."
            ) from error
        return Features.of(self.checked(vectors), self.layout)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        state.pop("network", None)
        return state
