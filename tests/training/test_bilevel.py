import pytest
import torch

from dr4sr.config.schema import PersonalizerConfig
from dr4sr.training.bilevel import hypergradient
from dr4sr.training.personalizer import Personalizer


def test_hypergradient_equals_the_derivative_of_the_exact_solution():
    """Weighted ridge regression, whose optimum is a formula that autograd can differentiate."""
    torch.manual_seed(0)
    x, held_x = torch.randn(2, 12, 3, dtype=torch.float64)
    y, held_y = torch.randn(2, 12, dtype=torch.float64)
    logits = torch.randn(12, dtype=torch.float64, requires_grad=True)
    weighted = x.T * logits.sigmoid() / 12
    optimum = torch.linalg.solve(weighted @ x + 0.5 * torch.eye(3), weighted @ y)
    (exact,) = torch.autograd.grad((held_x @ optimum - held_y).square().mean(), logits)

    def estimate(terms):
        theta, unused = optimum.detach().requires_grad_(), torch.zeros(2, requires_grad=True)
        inner = (logits.sigmoid() * (x @ theta - y).square()).mean() + 0.5 * theta.square().sum()
        outer = (held_x @ theta - held_y).square().mean()
        return 0.2 * hypergradient(outer, inner, [unused, theta], [logits], terms, step=0.2)[0]

    torch.testing.assert_close(estimate(150), exact, rtol=1e-8, atol=1e-12)
    errors = [(estimate(terms) - exact).norm() for terms in (0, 3, 10)]
    assert exact.norm() > errors[0] > errors[1] > errors[2]


def test_the_personalizer_descends_like_clipped_sgd():
    torch.manual_seed(0)
    config = PersonalizerConfig(learning_rate=0.1, momentum=0.9, weight_decay=0.01, clip_norm=10)
    personalizer = Personalizer(4, config)
    copies = [one.detach().clone().requires_grad_() for one in personalizer.parameters()]
    optimizer = torch.optim.SGD(copies, 0.1, momentum=0.9, weight_decay=0.01)
    for size in (0.01, 5, 0.1):
        for copy in copies:
            copy.grad = size * torch.randn_like(copy)
        personalizer.descend([copy.grad.clone() for copy in copies])
        torch.nn.utils.clip_grad_norm_(copies, 10)
        optimizer.step()
    torch.testing.assert_close(list(personalizer.parameters()), copies)


def test_weights_are_distributed_as_a_gumbel_softmax():
    torch.manual_seed(0)
    personalizer = Personalizer(4, PersonalizerConfig(temperature=2))
    states = 300 * torch.ones(20_000, 4)
    noiseless = personalizer.eval()(states)
    assert noiseless[0].item() != pytest.approx(0.5, abs=0.03)
    logits = torch.stack([2 * noiseless.logit(), torch.zeros(len(states))], dim=1)
    expected = torch.nn.functional.gumbel_softmax(logits, tau=2)[:, 0]
    levels = torch.linspace(0.1, 0.9, 9)
    found = personalizer.train()(states).quantile(levels)
    torch.testing.assert_close(found, expected.quantile(levels), atol=0.015, rtol=0)
