"""On Apple's GPU, some releases of PyTorch lack `qr` and give wrong gradients for `solve`.

No such GPU is here, so its failures are injected.
"""

import logging

import pytest
import torch
from torch.testing import assert_close

from fewtag import research
from fewtag.core.method import Space
from fewtag.papers.methods.mlp import PretrainedMlp
from fewtag.papers.methods.propagation import Propagation
from fewtag.papers.methods.protonet import ProtoNet
from fewtag.training import devices


class OnApplesGpu(torch.Tensor):
    """A tensor that fails as one on that GPU may, until it is moved to the CPU."""

    is_mps = True

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.linalg.qr:
            raise NotImplementedError("The operator 'aten::linalg_qr.out' is not implemented")
        result = super().__torch_function__(function, types, args, kwargs)
        if function is torch.linalg.solve and result.requires_grad:
            result.register_hook(torch.neg)
        return result


def episode(tensor_class):
    generator = torch.Generator().manual_seed(0)
    support = torch.randn(2, 4, 8, generator=generator).requires_grad_()
    query = torch.randn(2, 3, 8, generator=generator)
    targets = torch.eye(4).expand(2, 4, 4)
    truth = targets[:, :3]
    tensors = [tensor.as_subclass(tensor_class) for tensor in (support, targets, query, truth)]
    return support, research.Batch(*tensors, classes=torch.zeros(2, 7, 0))


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr(devices, "choose_device", lambda name: "cpu" if name == "cpu" else "mps")


def test_the_injected_failures_show():
    matrix = torch.eye(2).requires_grad_()
    torch.linalg.solve(matrix.as_subclass(OnApplesGpu), torch.ones(2)).sum().backward()
    assert_close(matrix.grad, torch.ones(2, 2))  # The true gradient is -1 everywhere.
    with pytest.raises(NotImplementedError):
        torch.linalg.qr(matrix.as_subclass(OnApplesGpu))


def test_propagation_has_right_gradients_there():
    gradients = []
    for tensor_class in (torch.Tensor, OnApplesGpu):
        support, batch = episode(tensor_class)
        Propagation(Space(8)).loss(batch).backward()
        gradients.append(support.grad)
    assert gradients[0].any()
    assert_close(gradients[1], gradients[0])


def test_the_mlp_scores_there():
    scores = []
    for tensor_class in (torch.Tensor, OnApplesGpu):
        _, batch = episode(tensor_class)
        method = PretrainedMlp(Space(8))
        scores.append(method.episode_scores(batch.support, batch.targets, batch.query).cpu())
    assert_close(scores[1], scores[0])


def test_it_is_used_only_when_asked_for(mac):
    chosen = [devices.choose_training_device(name).type for name in ("auto", "AUTO", "cpu", "mps")]
    assert chosen == ["cpu", "cpu", "cpu", "mps"]


def test_auto_trains_a_researchers_method_on_the_cpu(mac, corpus, tiny, tmp_path, caplog):
    seen_devices = set()

    class Mine(ProtoNet):
        def loss(self, batch):
            seen_devices.add(batch.support.device.type)
            return super().loss(batch)

    caplog.set_level(logging.INFO, "fewtag")
    dataset = research.open_dataset(corpus.table, "all")
    research.train(dataset, tmp_path / "m", method=Mine, encoder=tiny, episodes=2)
    assert seen_devices == {"cpu"}
    assert "--device mps" in caplog.text
