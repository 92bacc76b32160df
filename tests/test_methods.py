"""Each equation of Simon et al. against a case worked out another way."""

import math

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.semi_supervised import LabelSpreading
from torch.testing import assert_close

from fewtag.core.method import Space
from fewtag.papers.count import LabelCount, OpenCount, top_labels, vote
from fewtag.papers.methods.episodic import Batch, Support
from fewtag.papers.methods.functions import prototypes
from fewtag.papers.methods.propagation import Propagation, affinities, propagate
from fewtag.papers.methods.protonet import ProtoNet
from fewtag.papers.methods.relation import RelationNet
from fewtag.training.tensors import seeded


def t(values):
    return torch.tensor(values, dtype=torch.float32)


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


SUPPORT, TARGETS = t([[[0, 0], [2, 0], [0, 2]]]), t([[[1, 0], [1, 1], [0, 1]]])
QUERY, TRUTH = t([[[1, 0]]]), t([[[1, 1]]])
BATCH = Batch(SUPPORT, TARGETS, QUERY, TRUTH, torch.zeros(1, 4, 0))


def test_eq_2_an_image_counts_for_each_of_its_labels():
    assert prototypes(SUPPORT, TARGETS).tolist() == [[[1, 0], [1, 1]]]


def test_eq_3():
    method = ProtoNet(Space(2))
    method.log_scale.data.zero_()
    first = 1 / (1 + math.exp(-1))  # The squared distances are 0 and 1.
    assert method.loss(BATCH).item() == pytest.approx(2 * (first - 0.5) ** 2)


@torch.no_grad()
@pytest.mark.parametrize("grid", [0, 5])
def test_eq_4_relates_each_query_to_each_labels_mean(grid):
    method = RelationNet(Space(75, grid)).eval()
    method.output.weight.copy_(normal(1, 64))
    support, query = normal(1, 3, 75), normal(1, 2, 75, seed=1)
    scores, centre = method.episode_scores(support, TARGETS, query), support[0].mean(0)
    for label, members in enumerate(([0, 1], [1, 2])):
        left, right = query[0, 1] - centre, support[0, members].mean(0) - centre
        product = left * right / (left.norm() * right.norm())
        correction = method.output(method.hidden(method.features(product[None])).relu())
        assert_close(scores[0, 1, label], 5 * product.sum() + correction[0, 0])
    # With three images of the first label and one of the second, the frequency counts too.
    skewed = t([[[1, 0], [1, 0], [1, 1]]])
    state = method.learn(Support(support[0], skewed[0], 1 - skewed[0], support[0]))
    prior = method.episode_scores(support, skewed, query)[0] - method.score(state, query[0])
    assert_close(prior, 0.5 * math.log(3) * t([[0.5, -0.5]] * 2))


def test_eq_6():
    # Centred, the query is (1, -2) / 3 and the prototypes are (1, -2) / 3 and (1, 1) / 3.
    relations = [1 / (1 + math.exp(1 - 5 * cosine)) for cosine in (1, -(0.1**0.5))]
    batch = Batch(SUPPORT, TARGETS, QUERY, t([[[1, 0]]]), BATCH.classes)
    expected = -math.log(relations[0]) - math.log(1 - relations[1])
    assert RelationNet(Space(2)).loss(batch).item() == pytest.approx(expected, rel=1e-5)


def test_eq_7_support_by_shared_label_and_queries_by_distance():
    weights = affinities(torch.cat([SUPPORT, QUERY], 1), TARGETS, sigma=0.5, neighbours=2)
    a, b, c = (math.exp(-0.5 * distance) for distance in (4, 8, 1))
    assert_close(weights[0], t([[0, a, 0, c], [a, 0, b, c], [0, b, 0, 0], [c, c, 0, 0]]))


def test_eq_8_on_two_nodes():
    # S swaps the nodes, so (I - aS)^-1 is [[1, a], [a, 1]] / (1 - a^2).
    assert_close(propagate(t([[0, 3], [3, 0]]), t([[1], [0]]), 0.5), t([[4 / 3], [2 / 3]]))


def iterate(weights, seeds, alpha):
    scale = np.diag(weights.sum(1) ** -0.5)
    values = seeds
    for _ in range(4000):
        values = alpha * scale @ weights @ scale @ values + seeds
    return values


@pytest.mark.parametrize("seed", range(3))
def test_eq_8_against_its_iteration_and_label_spreading(seed):
    classes = np.array([0, 1, 2, 0, 1, 2, -1, -1, -1, -1])
    seeds = t(np.eye(3)[classes] * (classes >= 0)[:, None])
    weights = affinities(normal(1, 10, 3, seed=seed), seeds[None, :6], 0.3, 7)[0].double()
    dense = propagate(weights, seeds.double(), 0.99)
    np.testing.assert_allclose(dense, iterate(weights.numpy(), seeds.numpy(), 0.99), rtol=1e-6)
    oracle = LabelSpreading(lambda *_: weights.numpy(), alpha=0.99, max_iter=5000, tol=1e-12)
    oracle.fit(np.zeros((10, 1)), classes)
    np.testing.assert_allclose(
        dense / dense.sum(1, keepdim=True), oracle.label_distributions_, 1e-6
    )


def test_eq_9_on_the_scores_that_tag_gives():
    method, targets = Propagation(Space(2)), t([[[1, 0], [1, 1], [1, 0]]])
    nodes = torch.cat([SUPPORT, QUERY], 1) - t([0.75, 0.5])
    nodes /= nodes.norm(dim=-1, keepdim=True)
    weights = affinities(nodes, targets, 2.5, 9)[0].double().numpy()
    present = iterate(weights, np.array([[1 / 3, 0], [1 / 3, 1], [1 / 3, 0], [0, 0]]), 0.7)
    absent = iterate(weights, np.array([[0, 0.5], [0, 0], [0, 0.5], [0, 0]]), 0.7)
    kernel = np.exp(-2.5 * ((nodes[0] - nodes[0, 3]) ** 2).sum(1).numpy())
    scores = np.average((present + 1e-8) ** 0.5 - (absent + 1e-8) ** 0.5, 0, kernel - kernel.min())
    state = method.learn(Support(SUPPORT[0], targets[0], 1 - targets[0], QUERY[0]))
    np.testing.assert_allclose(method.score(state, QUERY[0])[0], scores * abs(scores), atol=1e-4)
    chances = softmax(12 * (scores + 0.06 * np.log([3, 1])))
    loss = method.loss(Batch(SUPPORT, targets, QUERY, TRUTH, BATCH.classes))
    assert loss.item() == pytest.approx(((chances - 0.5) ** 2).sum(), rel=1e-3)


def test_gradients_flow_through_the_solve():
    def solved(nodes):
        weights = affinities(nodes, TARGETS.double(), 0.5, 3)[0]
        return propagate(weights, torch.eye(5, 2).double(), 0.99)

    assert torch.autograd.gradcheck(solved, normal(1, 5, 2).double().requires_grad_(), atol=1e-3)


@torch.no_grad()
def test_eq_10_and_12():
    count = LabelCount(2, ways=2)
    layer = torch.cat([count.of_support.weight, count.of_query.weight, count.of_context.weight], 1)
    expected = 0
    for image, total in zip(SUPPORT[0], (3, 4, 3), strict=True):
        joined = torch.cat([image, QUERY[0, 0], t([2 / 3, 2 / 3])])
        logits = count.output((layer @ joined + count.of_support.bias).relu())
        expected -= math.log(logits[total].exp() / logits.exp().sum())
    assert count.loss(SUPPORT, TARGETS, QUERY, TRUTH).item() == pytest.approx(expected, rel=1e-5)


def test_only_the_told_count_carries_over_to_supports_with_fewer_labels():
    """Queries always have two labels, and supports three in training and one in the test."""

    def labelled(images, each):
        return sum(torch.eye(6).roll(at, 1) for at in range(each))[None, :images]

    nothing, found = torch.zeros(1, 6, 2), {}
    for told in (False, True):
        with seeded(0):
            count = LabelCount(2, 6, told)
        optimiser = torch.optim.Adam(count.parameters(), 0.01)
        for _ in range(40):
            optimiser.zero_grad()
            count.loss(nothing, labelled(6, 3), nothing[:, :2], labelled(2, 2)).backward()
            optimiser.step()
        found[told] = count.predict(nothing, labelled(6, 1), nothing[:, :2]).tolist()
    assert found == {False: [[4, 4]], True: [[2, 2]]}


def test_eq_13_to_15():
    def winner(chances, own, lowest=1):
        return vote(t([[chances]]), torch.tensor([own]), lowest, 2).item()

    sum_2, sum_3, surely_3 = [0, 0, 0.6, 0.4, 0], [0, 0, 0.4, 0.6, 0], [0, 0, 0, 1, 0]
    assert winner([sum_2, sum_3, surely_3], [1, 2, 1]) == 1  # Votes 1, 1 and 2.
    assert winner([sum_2, surely_3], [1, 1]) == 2  # A tie; the chances sum to 0.6 and 1.4.
    assert winner([sum_2, sum_2, surely_3], [2, 2, 1]) == 2  # Votes for 0 do not count.
    assert winner([sum_2, sum_2, surely_3], [2, 2, 1], lowest=0) == 0
    tags = top_labels(t([[0.1, 0.9, 0.5], [0.3, 0.2, 0.1]]), torch.tensor([2, 0]))
    assert tags.tolist() == [[False, True, True], [False] * 3]


def test_the_open_count_learns_zero_and_carries_to_more_labels():
    generator = torch.Generator().manual_seed(0)

    def episodes(ways):
        support = torch.randn(16, ways, 256, generator=generator)
        truth = (torch.rand(16, 4, ways, generator=generator) < 1 / ways).float()
        query = truth @ support + torch.randn(16, 4, 256, generator=generator)
        return support, torch.eye(ways).expand(16, -1, -1), query, truth

    with seeded(0):
        count = OpenCount()
    optimiser = torch.optim.Adam(count.parameters(), 0.01)
    for step in range(150):
        optimiser.zero_grad()
        count.loss(*episodes(12 + step % 5)).backward()
        optimiser.step()
    support, targets, query, truth = episodes(20)
    counts = count.predict(support, targets, query, support.mean(1, keepdim=True))
    assert (counts == truth.sum(-1)).float().mean() > 0.85
    assert (counts == 0).any()
