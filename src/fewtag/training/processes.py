"""Training in several processes at once, as torchrun starts them."""

import importlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed

# One process may still be encoding its images when another is ready.
_TIMEOUT = timedelta(hours=12)


@dataclass(frozen=True)
class Processes:
    """This process's device, and its rank among the `count` processes that train together."""

    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        """Return whether this is the one process that validates and writes files."""
        return self.rank == 0

    def sum_in_place(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes, in a single exchange."""
        joined = torch.cat([tensor.flatten() for tensor in tensors])
        if self.device.type != "cuda":
            joined = joined.cpu()  # Gloo takes no tensors of Apple's GPU.
        distributed.all_reduce(joined)
        sizes = [tensor.numel() for tensor in tensors]
        for tensor, total in zip(tensors, joined.split(sizes), strict=True):
            tensor.copy_(total.view_as(tensor))


@contextmanager
def join_processes(device: torch.device) -> Iterator[Processes]:
    """Connect to the other processes that torchrun started, if there are any."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Processes(device)
        return
    backend = "gloo"
    if device.type == "cuda":
        backend = "nccl"
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    # Optimisers import this. Imported later, it would keep the group and its threads alive, and
    # one of them could abort the process as Python shuts down.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group(backend, timeout=_TIMEOUT)
    try:
        yield Processes(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
