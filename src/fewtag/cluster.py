"""Tagging on a Ray cluster: the same tagger, loaded once by each worker."""

import logging
import os
import pickle
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from fewtag._common.errors import FewtagError, first_line
from fewtag._common.extras import require
from fewtag._common.files import PathLike
from fewtag._common.progress import Progress, silent
from fewtag._common.streams import batched
from fewtag.images.collection import Images, collect
from fewtag.labels.results import Result
from fewtag.tagging.registry import MethodLike
from fewtag.tagging.tagger import Tagger

FILES_PER_TASK = 128
_GPU_FILES_PER_TASK = 2_048
_CORES_PER_GPU = 16
_SETTINGS = {"RAY_USAGE_STATS_ENABLED": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}


def tag_on_ray(
    tagger: Tagger,
    images: Images,
    address: str,
    *,
    encoder: PathLike | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Iterator[Result]:
    """What `tagger.tag(images)` yields, in its order. Every node must see the same paths.

    `encoder` says where the tagger's encoder is, if that has moved.
    Ray runs the files of a lost worker again, and hands on each task's results once.
    """
    files, ray = collect(images), connect(address)
    if len(files) != sum(1 for _ in files.files()):
        raise FewtagError("A Ray cluster reads files. Give it paths, not pictures in memory.")
    import pyarrow as pa

    # Only PyTorch can use a GPU, and the nodes are installed as this machine is.
    wants_gpus = device.startswith("cuda") or (device == "auto" and bool(find_spec("torch")))
    workers, cores, gpus = _worker_plan(ray.nodes(), wants_gpus)
    # Paths go to Ray's object store as bytes, since a file's name need not be UTF-8.
    tasks = [
        ray.put(pa.table({"path": [os.fsencode(path) for path in part]}))
        for part in batched(files.files(), _GPU_FILES_PER_TASK if gpus else FILES_PER_TASK)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        tagger.save(Path(scratch, "tagger"))
        saved = Path(scratch, "tagger").read_bytes()
    chosen = {name: os.environ[name] for name in ["FEWTAG_PRECISION"] if name in os.environ}
    dataset = ray.data.from_arrow_refs(tasks)
    dataset.context.execution_options.preserve_order = True
    dataset.context.enable_progress_bars = False
    tagged = dataset.map_batches(
        _Worker,
        fn_constructor_args=(
            saved,
            type(tagger.contents.model.method),
            encoder and _anywhere(encoder),
            Path.cwd(),
            ("auto" if device == "auto" else "cuda") if gpus else "cpu",
            _SETTINGS | chosen,
        ),
        batch_size=None,
        batch_format="pyarrow",
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
        num_cpus=cores,
        num_gpus=gpus,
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


def _worker_plan(nodes: list[dict[str, Any]], wants_gpus: bool) -> tuple[int, float, int]:
    """The number of workers, and the cores and GPUs of each. A worker must fit on one node."""
    owned = [node["Resources"] for node in nodes if node["Alive"]]
    with_gpus = [one for one in owned if one.get("GPU", 0) >= 1]
    if not (wants_gpus and with_gpus):
        return max(sum(int(one.get("CPU", 0)) for one in owned), 1), 1, 0
    shares = (one.get("CPU", 0) // one["GPU"] for one in with_gpus)
    return sum(int(one["GPU"]) for one in with_gpus), min(*shares, _CORES_PER_GPU), 1


def _anywhere(encoder: PathLike) -> str:
    """A folder's full path, or a hub name as it is."""
    return str(Path(encoder).resolve() if Path(encoder).is_dir() else encoder)


class _Worker:
    def __init__(
        self,
        saved: bytes,
        method: MethodLike,
        encoder: str | None,
        folder: Path,
        device: str,
        settings: dict[str, str],
    ) -> None:
        os.environ.update(settings)
        self._folder = folder
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "tagger").write_bytes(saved)
            self._tagger = Tagger.load(
                Path(scratch, "tagger"), encoder=encoder, device=device, method=method
            )

    def __call__(self, batch: Any) -> dict[str, list[bytes]]:
        paths = [os.fsdecode(path) for path in batch["path"].to_pylist()]
        results = self._tagger.tag([self._folder / path for path in paths])
        return {
            "result": [
                pickle.dumps(replace(result, image=Path(path)))
                for path, result in zip(paths, results, strict=True)
            ]
        }
