"""Choosing a device, with GPUs played by stand-ins, and without PyTorch."""

import builtins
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


@pytest.mark.parametrize(("is_built", "words"), [(False, "without CUDA"), (True, "driver")])
def test_an_nvidia_card_that_pytorch_cannot_see_is_explained(
    is_built, words, machine, monkeypatch, caplog
):
    machine(cards=0)
    monkeypatch.setattr(devices, "_gpu_maker", lambda: "NVIDIA")
    monkeypatch.setattr("torch.backends.cuda.is_built", lambda: is_built)
    assert choose_device() == "cpu"
    assert words in caplog.text
    with pytest.raises(FewtagError, match="no device" if is_built else words):
        choose_device("cuda")


def test_on_windows_the_advice_names_the_cuda_build(no_torch, monkeypatch, caplog):
    monkeypatch.setattr(devices, "_gpu_maker", lambda: "NVIDIA")
    monkeypatch.setattr(devices.platform, "system", lambda: "Windows")
    assert choose_device() == "cpu"
    assert "CUDA build" in caplog.text


def test_a_pytorch_that_does_not_load_leaves_the_cpu(monkeypatch, caplog):
    def fail(name):
        raise OSError("[WinError 126] The specified module could not be found")

    monkeypatch.setattr(devices, "_gpu_maker", lambda: "NVIDIA")
    monkeypatch.setattr("fewtag._common.extras.import_module", fail)
    assert choose_device() == "cpu"
    assert "WinError 126" in caplog.text


@pytest.mark.parametrize("narrowest_for_int8", [0, 256])
def test_a_missing_visual_cpp_runtime_is_named(narrowest_for_int8, run, shop, tiny, monkeypatch):
    original = builtins.__import__

    def without_dlls(name, *arguments, **options):
        if name.partition(".")[0] in ("onnx", "onnxruntime"):
            raise ImportError("DLL load failed while importing onnxruntime_pybind11_state")
        return original(name, *arguments, **options)

    monkeypatch.setattr("fewtag.encoders.backends._NARROWEST_FOR_INT8", narrowest_for_int8)
    monkeypatch.setattr(builtins, "__import__", without_dlls)
    monkeypatch.setattr(devices.platform, "system", lambda: "Windows")
    err = run("tag", shop.photos, "--examples", shop.examples, "--encoder", tiny, code=1).err
    assert "Visual C++ Redistributable" in " ".join(err.split())
    assert "8 bits failed" not in err
