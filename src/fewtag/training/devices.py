"""Choosing where to train."""

import logging

import torch

from fewtag.encoders.devices import choose_device

log = logging.getLogger(__name__)


def choose_training_device(name: str) -> torch.device:
    """Return the named device. For "auto", that is never Apple's GPU.

    There, some releases of PyTorch lack `qr`, and some give wrong gradients for `solve` without
    an error. fewtag's own methods avoid both, but a researcher's method may not.
    """
    device = torch.device(choose_device(name))
    if device.type == "mps" and name.lower() == "auto":
        log.info("Training on the CPU. To train on Apple's GPU, give --device mps.")
        return torch.device("cpu")
    return device
