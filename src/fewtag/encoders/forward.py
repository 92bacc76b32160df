"""Running an encoder's network on PyTorch."""

import torch
from torch import Tensor, nn

from fewtag._common.arrays import Floats
from fewtag.encoders.preprocessing import Pixels, Preprocessing


def normalise(pixels: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Return uint8 `pixels` (images, 3, side, side) as float32, on the device that holds them."""
    mean = torch.tensor(preprocessing.mean, device=pixels.device)[:, None, None]
    std = torch.tensor(preprocessing.std, device=pixels.device)[:, None, None]
    return (pixels / 255 - mean) / std


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether memory ran out. Apple's GPU and the CPU raise a plain `RuntimeError`."""
    if isinstance(error, torch.OutOfMemoryError):
        return True
    return "out of memory" in str(error) or "can't allocate memory" in str(error)


def to_inputs(pixels: Pixels, preprocessing: Preprocessing, device: str) -> Tensor:
    """Return `pixels` (images, 3, side, side) normalised, on `device`."""
    batch = torch.tensor(pixels)
    is_cuda = device.startswith("cuda")
    if is_cuda:
        batch = batch.pin_memory()
    return normalise(batch.to(device, non_blocking=is_cuda), preprocessing)


@torch.no_grad()
def forward(network: nn.Module, inputs: Tensor, across: tuple[int, ...], half: bool) -> Floats:
    """Return (images, 1 + regions, dim) for `inputs` (images, 3, side, side).

    With `half` it runs in float16, and again in float32 for the images that overflow.
    """
    with torch.autocast(inputs.device.type, torch.float16, enabled=half):
        vectors = network(inputs, across).float()
    if half:
        overflowed = ~vectors.isfinite().flatten(1).all(1)
        if overflowed.any():
            vectors[overflowed] = network(inputs[overflowed], across)
    return vectors.cpu().numpy()
