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


def choose_device(name: str = "auto") -> str:
    """The named device, or for "auto" the first that works of CUDA, Apple's GPU and the CPU."""
    wanted = {"cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted == "cpu":
        return wanted
    if wanted == "auto":
        return _best_device()
    present = [*_gpus(name), "cpu"] if wanted.startswith(("cuda", "mps")) else ["auto", "cpu"]
    if wanted not in present:
        raise FewtagError(f"There is no device {name!r} here. Choose from {', '.join(present)}.")
    if fault := _fault(wanted):
        raise FewtagError(f"{wanted} does not work ({fault}). Use --device cpu.")
    return wanted


def cores() -> int:
    """The cores that this process may use. `OMP_NUM_THREADS` limits them, as it does NumPy's."""
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def int8_processor() -> str | None:
    """What this processor has, if that makes 8 bits faster. The runtime adds VNNI and AMX."""
    machine, vectors = platform.machine().lower(), _vector_extensions()
    if machine in ("arm64", "aarch64") or {"AVX2", "X86_V3"} & set(vectors):
        return " ".join([machine, *vectors])
    return None


def _vector_extensions() -> list[str]:
    extensions = np.show_config(mode="dicts")["SIMD Extensions"]
    return [*extensions.get("baseline", []), *extensions.get("found", [])]


def _best_device() -> str:
    if not (maker := _gpu_maker()):
        return "cpu"
    if not find_spec("torch"):
        if maker == "NVIDIA":
            _mention_the_gpu()
        return "cpu"
    for device in _gpus("auto"):
        if not (fault := _fault(device)):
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
    cache, key = Cache(), cache_key("mentioned the GPU")
    if not cache.get([key]):
        log.warning(
            "This machine has an NVIDIA GPU, which fewtag can use with the torch extra. %s",
            how_to_install("torch"),
        )
        cache.put({key: b"yes"})


def _gpus(asked: str) -> list[str]:
    require("torch", f"--device {asked}")
    import torch

    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return cuda + (["mps"] if torch.backends.mps.is_available() else [])


def _fault(device: str) -> str | None:
    """Why a listed device cannot compute: an old driver lists cards that it cannot start."""
    import torch

    try:
        (torch.ones(2, 2, device=device) @ torch.ones(2, device=device)).cpu()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return first_line(error)
    return None
