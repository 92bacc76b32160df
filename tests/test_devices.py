"""Choosing a device, with GPUs played by stand-ins, and without PyTorch."""

import sys

import pytest

from fewtag import FewtagError
from fewtag.encoders import devices
from fewtag.encoders.devices import choose_device


@pytest.fixture
def machine(monkeypatch):
    """Sets the GPUs that PyTorch lists, and those of them that fail when they are used."""
    import torch

    def set_up(cards=0, apple=False, broken=()):
        def ones(*shape, device):
            if device in broken:
                raise RuntimeError("The NVIDIA driver on your system is too old")
            return torch.zeros(shape)

        monkeypatch.setattr(devices, "_gpu_maker", lambda: "NVIDIA" if cards else "Apple")
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
        monkeypatch.setattr(torch, "ones", ones)

    return set_up


@pytest.fixture
def no_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)


def test_the_best_device_is_chosen(machine):
    machine(apple=True)
    assert choose_device() == "mps"
    with pytest.raises(FewtagError, match="mps, cpu"):
        choose_device("cuda")
    machine(cards=2)
    assert [*map(choose_device, ("auto", "CUDA", "cuda:1"))] == ["cuda:0", "cuda:0", "cuda:1"]


def test_a_listed_gpu_that_does_not_work_is_passed_over(machine, caplog):
    machine(cards=2, broken=["cuda:0"])
    assert choose_device() == "cuda:1"
    machine(cards=1, broken=["cuda:0"])
    assert choose_device() == "cpu"
    assert "driver on your system is too old" in caplog.text
    with pytest.raises(FewtagError, match=r"too old.*--device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize(("maker", "times"), [("NVIDIA", 1), ("Apple", 0), (None, 0)])
def test_a_machine_with_an_nvidia_card_is_told_once(maker, times, no_torch, monkeypatch, caplog):
    monkeypatch.setattr(devices, "_gpu_maker", lambda: maker)
    assert [choose_device(), choose_device()] == ["cpu", "cpu"]
    assert caplog.text.count(".[torch]") == times


@pytest.mark.parametrize(
    "option", [("--device", "cuda"), ("--method", "protonet"), ("--encoder", None)]
)
def test_what_needs_pytorch_says_how_to_get_it(option, tiny_resnet, no_torch, run, shop, tiny):
    options = {"--encoder": tiny, option[0]: option[1] or tiny_resnet}
    command = ["tag", shop.photos, "--examples", shop.examples, *sum(options.items(), ())]
    assert 'pip install ".[torch]"' in " ".join(run(*command, code=1).err.split())
