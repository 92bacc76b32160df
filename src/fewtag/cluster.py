"""Tagging on a Ray cluster: the same tagger, loaded once by each worker."""

import logging
import os
import pickle
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import require
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched
from fewtag.images.collection import ImageCollection, Images, collect
from fewtag.labels.results import Result
from fewtag.tagging.registry import MethodLike
from fewtag.tagging.tagger import Tagger

FILES_PER_TASK = 128
_GPU_FILES_PER_TASK = 2_048
_CORES_PER_GPU = 16
_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


class _WorkerPlan(NamedTuple):
    """The number of workers, and the cores and GPUs of each."""

    workers: int
    cores: float
    gpus: int


@dataclass(frozen=True)
class _WorkerSetup:
    """What a worker needs. Relative paths of pictures start at `folder`."""

    tagger_file: bytes
    method: MethodLike
    encoder: str | None
    device: str
    folder: Path
    environment: dict[str, str]


def tag_on_ray(
    tagger: Tagger,
    images: Images,
    address: str,
    *,
    encoder: PathLike | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Iterator[Result]:
    """Yield what `tagger.tag(images)` does, in its order. Every node must see the same paths.

    `encoder` says where the tagger's encoder is, if that has moved.
    Ray runs the files of a lost worker again, and hands on each task's results once.
    """
    files = collect(images)
    ray = connect(address)
    if len(files) != sum(1 for _ in files.files()):
        raise FewtagError("A Ray cluster reads files. Give it paths, not pictures in memory.")

    # Only PyTorch can use a GPU, and the nodes are installed as this machine is.
    wants_gpus = device.startswith("cuda") or (device == "auto" and bool(find_spec("torch")))
    plan = _worker_plan(ray.nodes(), wants_gpus)
    files_per_task = _GPU_FILES_PER_TASK if plan.gpus else FILES_PER_TASK
    tagged = _dataset_of_paths(ray, files, files_per_task).map_batches(
        _Worker,
        fn_constructor_args=(_worker_setup(tagger, encoder, device, plan),),
        batch_size=files_per_task,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=plan.workers),
        num_cpus=plan.cores,
        num_gpus=plan.gpus,
    )
    try:
        for done, row in enumerate(tagged.iter_rows()):
            progress("Tagging", done, len(files))
            yield pickle.loads(row["result"])
    except ray.exceptions.RayError as error:
        cause = str(error).strip().splitlines()[-1]
        raise FewtagError(f"The Ray cluster failed ({cause}). See its workers' logs.") from error
    progress("Tagging", len(files), len(files))


def connect(address: str) -> Any:
    """Join a running cluster, and return the `ray` module."""
    # Ray would start a cluster for these, and a starting cluster probes for a cloud.
    if address.strip() in ("", "local") or "://" in address:
        raise FewtagError("Give --ray the HOST:PORT that `ray start --head` prints, or auto.")
    os.environ.update(_SETTINGS)
    require("ray", "--ray", "ray.data")
    import ray

    logging.getLogger("ray.data").setLevel(logging.ERROR)
    try:
        if address != "auto":
            # Ray itself would retry a wrong address for many minutes.
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        if not ray.is_initialized():
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, OverflowError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise FewtagError(f"Cannot join Ray at {address} ({first_line(error)}).") from error
    return ray


def _dataset_of_paths(ray: Any, files: ImageCollection, files_per_task: int) -> Any:
    import pyarrow as pa

    tasks = []
    for paths in batched(files.files(), files_per_task):
        # As bytes, since a file's name need not be UTF-8.
        tasks.append(ray.put(pa.table({"path": [os.fsencode(path) for path in paths]})))
    dataset = ray.data.from_arrow_refs(tasks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    return dataset


def _worker_plan(nodes: list[dict[str, Any]], wants_gpus: bool) -> _WorkerPlan:
    """Return a worker for each GPU, or else for each core. A worker must fit on one node."""
    resources = [node["Resources"] for node in nodes if node["Alive"]]
    gpu_nodes = [node for node in resources if node.get("GPU", 0) >= 1]
    if not wants_gpus or not gpu_nodes:
        core_count = sum(int(node.get("CPU", 0)) for node in resources)
        return _WorkerPlan(workers=max(core_count, 1), cores=1, gpus=0)
    gpu_count = sum(int(node["GPU"]) for node in gpu_nodes)
    cores_per_gpu = min(node.get("CPU", 0) // node["GPU"] for node in gpu_nodes)
    return _WorkerPlan(workers=gpu_count, cores=min(cores_per_gpu, _CORES_PER_GPU), gpus=1)


def _worker_setup(
    tagger: Tagger, encoder: PathLike | None, device: str, plan: _WorkerPlan
) -> _WorkerSetup:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "tagger")
        tagger.save(path)
        tagger_file = path.read_bytes()
    if encoder is not None:
        # A worker starts in another folder. A name on the hub stays as it is.
        encoder = str(Path(encoder).resolve() if Path(encoder).is_dir() else encoder)
    if not plan.gpus:
        device = "cpu"
    elif device != "auto":
        device = "cuda"  # Ray shows each worker only its own GPU.
    environment = dict(_SETTINGS)
    if "FEWTAG_PRECISION" in os.environ:
        environment["FEWTAG_PRECISION"] = os.environ["FEWTAG_PRECISION"]
    method = type(tagger.contents.model.method)
    return _WorkerSetup(tagger_file, method, encoder, device, Path.cwd(), environment)


class _Worker:
    """Loads the tagger once, and then tags one batch of paths at each call."""

    def __init__(self, setup: _WorkerSetup) -> None:
        os.environ.update(setup.environment)
        self._folder = setup.folder
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "tagger")
            path.write_bytes(setup.tagger_file)
            self._tagger = Tagger.load(
                path, encoder=setup.encoder, device=setup.device, method=setup.method
            )

    def __call__(self, batch: Any) -> dict[str, list[bytes]]:
        paths = [Path(os.fsdecode(path)) for path in batch["path"].to_pylist()]
        results = self._tagger.tag([self._folder / path for path in paths])
        pickled_results = []
        for path, result in zip(paths, results, strict=True):
            pickled_results.append(pickle.dumps(replace(result, image=path)))
        return {"result": pickled_results}
