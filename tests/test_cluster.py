import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from fewtag import Tagger
from fewtag.cluster import _worker_plan


def node(alive=True, **resources):
    return {"Alive": alive, "Resources": resources}


@pytest.mark.parametrize(
    ("nodes", "wants_gpus", "plan"),
    [
        ([node(CPU=64.0), node(CPU=4.0, GPU=1.0)], True, (1, 4, 1)),
        ([node(CPU=96.0, GPU=2.0), node(CPU=8.0, GPU=4.0)], True, (6, 2, 1)),
        ([node(CPU=96.0, GPU=1.0), node(False, CPU=1.0, GPU=1.0)], True, (1, 16, 1)),
        ([node(CPU=2.0, GPU=4.0)], True, (4, 0, 1)),
        ([node(), node(CPU=4.0, GPU=1.0), node(CPU=2.0)], False, (6, 1, 0)),
        ([node(CPU=4.0)], True, (4, 1, 0)),
    ],
)
def test_a_worker_asks_only_for_what_its_node_has(nodes, wants_gpus, plan):
    assert _worker_plan(nodes, wants_gpus) == plan


def test_ray_is_joined_and_never_started(run, shop, tmp_path):
    options = ("--labels", "red", "--out", tmp_path / "t.csv", "--ray", "local")
    assert "HOST:PORT" in run("tag", shop.photos, *options, code=1).err
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert "Cannot join" in run("tag", shop.photos, *options[:-1], address, code=1).err


def test_ray_gives_the_same_result_after_a_kill_and_on_a_gpu_node(shop, tiny, tmp_path):
    script = Path(__file__).with_name("ray_cluster.py")
    (tmp_path / "photos").mkdir()
    for number, path in enumerate(sorted(shop.truth) * 2):
        shutil.copy(path, tmp_path / f"photos/{number:02}.png")
    (tmp_path / "photos/bad.jpg").touch()
    tagger = Tagger.fit(shop.examples, shop.photos, encoder=tiny, fast=True)
    tagger.save(tmp_path / "t.fewtag")
    # Without this file, Ray's head asks the cloud providers' metadata services where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    settings = {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Binds to loopback, on Linux too.
    }
    done = subprocess.run(
        [sys.executable, script],
        cwd=tmp_path,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert "killed a worker on 127.0.0.1" in done.stdout
    assert (tmp_path / "had a GPU").exists()
    wanted = list(tagger.tag(tmp_path / "photos"))
    for name in ("cpu.jsonl", "auto.jsonl"):
        rows = [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]
        for row, result in zip(rows, wanted, strict=True):
            assert tmp_path / row["image"] == result.image
            assert (row.get("labels", []), row.get("error")) == (result.labels, result.error)
            assert row.get("scores", {}) == pytest.approx(result.scores, abs=1e-4)
