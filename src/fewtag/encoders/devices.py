"""Choosing where networks run. PyTorch is imported only on a machine that may have a GPU."""

import logging
import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import how_to_install, require
from fewtag.encoders.cache import Cache, cache_key

log = logging.getLogger(__name__)
_NO_CUDA = (
    "This PyTorch was built without CUDA, as the one that pip installs on Windows is. "
    "To use an NVIDIA GPU, install its CUDA build as pytorch.org describes."
)


def choose_device(name: str = "auto") -> str:
    """Return the named device. "auto" is the first that works of CUDA, Apple's GPU and the CPU."""
    wanted = "cuda:0" if name.lower() == "cuda" else name.lower()
    if wanted == "cpu":
        return wanted
    if wanted == "auto":
        return _best_device()
    present = [*_gpus(name), "cpu"] if wanted.startswith(("cuda", "mps")) else ["auto", "cpu"]
    if wanted not in present:
        if wanted.startswith("cuda") and _gpu_maker() == "NVIDIA" and _torch_lacks_cuda():
            raise FewtagError(f"{_NO_CUDA} Or use --device cpu.")
        raise FewtagError(f"There is no device {name!r} here. Choose from {', '.join(present)}.")
    fault = _fault(wanted)
    if fault:
        raise FewtagError(f"{wanted} does not work ({fault}). Use --device cpu.")
    return wanted


def cores() -> int:
    """Return the cores that this process may use. `OMP_NUM_THREADS` limits them, as for NumPy."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit) > 0:
        return int(limit)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def int8_processor() -> str | None:
    """Return what this processor has, if that makes 8 bits faster. The runtime finds VNNI."""
    machine = platform.machine().lower()
    vectors = _vector_extensions()
    if machine in ("arm64", "aarch64") or {"AVX2", "X86_V3"} & set(vectors):
        return " ".join([machine, *vectors])
    return None


def _vector_extensions() -> list[str]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", []), *extensions.get("found", [])]


def _best_device() -> str:
    maker = _gpu_maker()
    if maker is None:
        return "cpu"
    if not find_spec("torch"):
        if maker == "NVIDIA":
            _mention_the_gpu()
        return "cpu"
    try:
        gpus = _gpus("auto")
    except FewtagError as error:  # The CPU does without PyTorch, so a broken one stops nothing.
        log.warning("Not using the GPU. %s", error)
        return "cpu"
    if maker == "NVIDIA" and not gpus:
        cause = _NO_CUDA if _torch_lacks_cuda() else "PyTorch finds none. Check its driver."
        log.warning("Not using the GPU. %s", cause)
    for device in gpus:
        fault = _fault(device)
        if fault is None:
            return device
        log.warning("Not using %s, which does not work (%s).", device, fault)
    return "cpu"


def _gpu_maker() -> str | None:
    if shutil.which("nvidia-smi") or Path("/proc/driver/nvidia").exists():
        return "NVIDIA"
    if Path("/dev/kfd").exists():
        return "AMD"
    return "Apple" if (platform.system(), platform.machine()) == ("Darwin", "arm64") else None


def _mention_the_gpu() -> None:
    cache = Cache()
    key = cache_key("mentioned the GPU")
    if not cache.get([key]):
        steps = how_to_install("torch")
        if platform.system() == "Windows":
            steps = f"First install PyTorch's CUDA build, as pytorch.org describes. {steps}"
        log.warning(
            "This machine has an NVIDIA GPU, which fewtag can use with the torch extra. %s", steps
        )
        cache.put({key: b"yes"})


def _gpus(asked: str) -> list[str]:
    require("torch", f"--device {asked}")
    import torch

    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return cuda + (["mps"] if torch.backends.mps.is_available() else [])


def _torch_lacks_cuda() -> bool:
    import torch

    return not torch.backends.cuda.is_built()


def _fault(device: str) -> str | None:
    """Return why a listed device cannot compute: an old driver lists cards that it cannot start."""
    import torch

    try:
        (torch.ones(2, 2, device=device) @ torch.ones(2, device=device)).cpu()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return first_line(error)
    return None
