"""Running an encoder's network on PyTorch."""

import torch
from torch import Tensor

from fewtag._common.arrays import Floats
from fewtag._common.errors import FewtagError, first_line
from fewtag.encoders.base import TorchEncoder
from fewtag.encoders.preprocessing import Pixels, Preprocessing


def normalise(pixels: Tensor, preprocessing: Preprocessing) -> Tensor:
    """(images, 3, side, side), from uint8 to float32, on the device that holds them."""
    statistics = torch.tensor([preprocessing.mean, preprocessing.std], device=pixels.device)
    mean, std = statistics[..., None, None]
    return (pixels / 255 - mean) / std


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has a type for it. Apple's GPU and the CPU raise a plain `RuntimeError`."""
    words = ("out of memory", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError) or any(one in str(error) for one in words)


@torch.no_grad()
def forward(encoder: TorchEncoder, pixels: Pixels) -> Floats:
    """(images, 3, side, side) to (images, 1 + regions, dim)."""
    device, across = torch.device(encoder.device), encoder.windows_across
    try:
        network, batch = encoder.network, torch.tensor(pixels)
        if device.type == "cuda":
            batch = batch.pin_memory()
        batch = batch.to(device, non_blocking=device.type == "cuda")
        inputs = normalise(batch, encoder.preprocessing)
        with torch.autocast(device.type, torch.float16, enabled=encoder.half):
            vectors = network(inputs, across).float()
        if encoder.half and (overflowed := ~vectors.isfinite().flatten(1).all(1)).any():
            vectors[overflowed] = network(inputs[overflowed], across)
        return vectors.cpu().numpy()
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        if is_out_of_memory(error):
            raise MemoryError from error
        raise FewtagError(
            f"The encoder {encoder.identity.name} failed on {device} ({first_line(error)}). "
            "Try --device cpu, or another --encoder."
        ) from error
