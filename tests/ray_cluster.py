"""Run by `test_cluster.py`: tag `photos` on a local Ray cluster, and kill a worker in mid-task.

Then tag them again, with a worker for the GPU that the node declares.
"""

import os
import signal
from pathlib import Path

import ray

from fewtag import cluster
from fewtag.cli import main

MARK = Path("killed").absolute()


class Doomed(cluster._Worker):
    calls = 0
    ballast = bytes(500_000)  # As large as a real tagger, which Ray passes another way.

    def __call__(self, batch):
        results = super().__call__(batch)
        self.calls += 1
        if ray.get_gpu_ids():
            MARK.with_name("had a GPU").touch()
        if self.calls == 2 and not MARK.exists():
            MARK.write_text(ray.util.get_node_ip_address())
            os.kill(os.getpid(), signal.SIGKILL)
        return results


cluster._Worker, cluster.FILES_PER_TASK = Doomed, 10
node = ray.init("local", num_cpus=2, num_gpus=1, include_dashboard=False, object_store_memory=10**8)
address = node.address_info["gcs_address"]
try:
    for device in ("cpu", "auto"):
        options = ["--out", f"{device}.jsonl", "--device", device, "--ray", address]
        try:
            main(["tag", "photos", "--tagger", "t.fewtag", *options])
        except SystemExit as stop:
            if stop.code:
                raise
finally:
    if MARK.exists():
        print("killed a worker on", MARK.read_text())
    ray.shutdown()
