import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from pictures import COLOURS, paint_all, write_table

from fewtag.cli import main
from fewtag.encoders.weights import DownloadError, model_folder

torch.set_num_threads(1)  # The tensors are tiny, and threads only wait for each other.
_TINY = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FEWTAG_CACHE", str(tmp_path / ".cache"))
    for name in ("FEWTAG_CACHE_GB", "FEWTAG_PRECISION"):
        monkeypatch.delenv(name, raising=False)


def _save_encoder(folder, build, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        build().save_pretrained(folder)
    settings = {
        "size": {"height": 28, "width": 28},
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A SigLIP with random weights. It tells colours apart; its text side means nothing."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, SiglipConfig, SiglipModel

    words = {word: index for index, word in enumerate(["<pad>", "<unk>", *COLOURS])}
    text = _TINY | {"vocab_size": len(words), "max_position_embeddings": 12}
    text |= {"bos_token_id": None, "eos_token_id": None}
    config = SiglipConfig(
        text_config=text, vision_config=_TINY | {"image_size": 28, "patch_size": 4}
    )
    folder = _save_encoder(tmp_path_factory.mktemp("siglip"), lambda: SiglipModel(config))
    core = Tokenizer(models.WordLevel(words, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>").save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_resnet(tmp_path_factory):
    """An encoder with no text side, whose features are never negative."""
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=16, hidden_sizes=[48], depths=[1], layer_type="basic")
    return _save_encoder(tmp_path_factory.mktemp("resnet"), lambda: ResNetModel(config))


@pytest.fixture(scope="session")
def real_weights():
    def fetch(name):
        try:
            return model_folder(name)
        except DownloadError as error:
            pytest.skip(f"the hub did not serve {name}: {error}")

    return fetch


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
