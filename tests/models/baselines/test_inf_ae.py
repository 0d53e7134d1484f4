from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.models.baselines import inf_ae
from dr4sr.models.baselines.inf_ae import InfiniteAutoencoder, tangent_kernel


def kernel(left, right):
    return tangent_kernel(left @ right.T, left.sum(1)[:, None], right.sum(1), left.shape[1])


def binary(lists, item_count):
    return np.array([np.isin(np.arange(item_count), one) for one in lists], float)


def test_the_kernel_is_that_of_a_wide_relu_network():
    torch.manual_seed(0)
    sets, width = binary([[0], [0, 1, 2], [2, 3], [4, 5], [0, 1, 2, 3, 4, 5]], 6), 200_000
    shapes = [(6, width), (width,), (width,), ()]
    parameters = [torch.randn(shape, requires_grad=True) for shape in shapes]
    first, first_bias, second, second_bias = parameters
    slopes = []
    for x in torch.from_numpy(sets).float():
        hidden = (x @ first * (2 / 6) ** 0.5 + 0.1 * first_bias).relu()
        output = hidden @ second * (2 / width) ** 0.5 + 0.1 * second_bias
        slopes.append(torch.cat([g.flatten() for g in torch.autograd.grad(output, parameters)]))
    slopes = torch.stack(slopes).double()
    np.testing.assert_allclose(kernel(sets, sets), slopes @ slopes.T, rtol=0.02)


@pytest.mark.parametrize("ridge", [0.001, 1.0, 100.0])
@pytest.mark.parametrize("item_count", [40, 12_000])
def test_scores_equal_a_dense_solve(ridge, item_count):
    rng = np.random.default_rng(0)
    train, asked = (
        [(rng.random(n) ** 2 * 39).astype(int).tolist() for n in rng.integers(1, most, count)]
        for most, count in [(8, 600), (14, 40)]
    )
    asked += [train[0], [39]]
    model = InfiniteAutoencoder(item_count, Sequences.from_lists([[], *train]), ridge)
    queries = model.encode(Sequences.from_lists(asked))
    x = binary(train, item_count)
    gram = kernel(x, x)
    gram += ridge * gram.diagonal().mean() * np.eye(len(x))
    expected = kernel(binary(asked, item_count), x) @ np.linalg.solve(gram, x[:, :40])
    scores = model.score(queries)
    errors = np.abs(scores[:, :40].numpy() - expected).max(1)
    assert (errors < 0.01 * np.abs(expected).max(1)).all()
    items = torch.tensor([5, 0, 5, 39])
    torch.testing.assert_close(model.score(queries, items), scores[:, items])


def test_the_ridge_that_is_best_on_validation_is_kept():
    validation = SimpleNamespace(score=lambda model, _: -abs(model.ridge - 0.09))
    histories = Sequences.from_lists([[0, 1]])
    model, loaded = InfiniteAutoencoder(3, histories), InfiniteAutoencoder(3, histories)
    assert model.tune(validation) == {"ridge": 0.1}
    loaded.load_state_dict(model.state_dict())
    assert loaded.ridge == 0.1
    assert InfiniteAutoencoder(3, histories, 5.0).tune(validation) == {}


@pytest.mark.parametrize(
    "items", [np.arange(inf_ae.MAX_USERS + 1), np.zeros(int(inf_ae.MAX_PAIRS**0.5) + 1)]
)
def test_a_log_past_the_limits_is_refused(items):
    with pytest.raises(UserError, match="at most 50,000 users"):
        InfiniteAutoencoder(len(items), Sequences.from_lengths(items, np.ones(len(items))))
