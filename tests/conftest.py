import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pictures import COLOURS, paint_all, write_table

from fewtag.cli import main
from fewtag.encoders.base import DEFAULT_ENCODER
from fewtag.encoders.download import DownloadError
from fewtag.encoders.weights import model_folder

# Tests run side by side, so threads would only wait for each other. PyTorch reads this too.
os.environ.setdefault("OMP_NUM_THREADS", "1")
_TESTS = Path(__file__).parent
_CHOSEN_CACHE = os.environ.get("FEWTAG_CACHE")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Logs may hold a file name that is not UTF-8, which a worker cannot send to its parent."""
    report = yield
    report.sections = [
        (title, text.encode(errors="backslashreplace").decode()) for title, text in report.sections
    ]
    return report


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWTAG_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    for name in ("FEWTAG_CACHE_GB", "FEWTAG_PRECISION"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A SigLIP with random weights. It tells colours apart; its text side means nothing."""
    return shutil.copytree(_TESTS / "tiny/siglip", tmp_path_factory.mktemp("tiny") / "siglip")


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    """An encoder with no text side, whose features are never negative. It runs on PyTorch."""
    import torch
    from transformers import ResNetConfig, ResNetModel

    folder = tmp_path_factory.mktemp("resnet")
    config = ResNetConfig(embedding_size=16, hidden_sizes=[48], depths=[1], layer_type="basic")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        ResNetModel(config).save_pretrained(folder)
    shutil.copy(_TESTS / "tiny/siglip/preprocessor_config.json", folder)
    return folder


@pytest.fixture(scope="session")
def real_weights():
    """Fetches a model's folder. Without the hub, the test skips, except in CI, where it fails."""

    def fetch(name):
        try:
            return model_folder(name)
        except DownloadError as error:
            if os.environ.get("CI", "").lower() in ("true", "1"):
                raise
            pytest.skip(f"the hub did not serve {name}: {error}")

    return fetch


@pytest.fixture(scope="session")
def real_cache(real_weights, tmp_path_factory):
    """One cache folder for the whole session and its workers. `FEWTAG_CACHE` makes it last."""
    real_weights(DEFAULT_ENCODER)
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return Path(_CHOSEN_CACHE or shared / "real-cache")


@pytest.fixture
def real(own_cache, real_cache, monkeypatch):
    """Lets a test use the default encoder, converted once. Never clear or damage this cache."""
    monkeypatch.setenv("FEWTAG_CACHE", str(real_cache))
    return real_cache


@pytest.fixture(scope="session")
def data():
    """The folder of real image sets, which is not part of the project."""
    if not os.environ.get("FEWTAG_TEST_DATA"):
        pytest.skip("needs real images: set FEWTAG_TEST_DATA")
    folder = Path(os.environ["FEWTAG_TEST_DATA"])
    assert folder.is_dir(), f"FEWTAG_TEST_DATA names {folder}, which is no folder"
    return folder.resolve()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Examples of red, green and blue, a folder of 48 pictures, and the truth about those."""
    root, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    sets = [[], ["red"], ["green"], ["blue"], ["red", "green"], ["blue", "red"], ["green", "blue"]]
    examples = write_table(root / "examples.csv", paint_all(root, "examples", sets * 2, random))
    rows = paint_all(root, "photos", [*sets, []] * 6, random)
    return SimpleNamespace(
        root=root,
        examples=examples,
        photos=root / "photos",
        truth_file=write_table(root / "truth.csv", rows),
        truth={root / name: set(cell.split(";")) - {""} for name, cell in rows},
    )


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A labelled data set with a split file: 5 training, 3 validation and 4 test colours."""
    root, random = tmp_path_factory.mktemp("corpus"), np.random.default_rng(1)
    names = list(COLOURS)
    parts = {"train": names[:5], "validation": names[5:8], "test": names[8:]}
    sources = [parts["train"]] * 3 + [parts["validation"], parts["test"], parts["test"], names]
    sets = [
        random.choice(one, random.integers(1, 4), replace=False).tolist() for one in sources * 30
    ]
    rows = [
        (*row, "test" if number % 3 == 0 else "train")
        for number, row in enumerate(paint_all(root, "images", sets, random))
    ]
    (root / "split.json").write_text(json.dumps(parts))
    table = write_table(root / "labels.csv", rows, ("image", "labels", "split"))
    return SimpleNamespace(
        root=root, table=table, split=root / "split.json", rows=rows, parts=parts
    )


@pytest.fixture(scope="session")
def program():
    """Finds a program on the path. `.ci/run` installs those that the tests use."""
    return lambda name: shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def command(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(out=out, err=err)

    return command
