"""Choosing where networks run."""

import torch

from fewtag._common.errors import FewtagError


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" CUDA, then Apple's GPU, then the CPU."""
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present += ["mps"] if torch.backends.mps.is_available() else []
    present += ["cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in present:
        raise FewtagError(f"There is no device {name!r} here. Choose from {', '.join(present)}.")
    return torch.device(wanted)
