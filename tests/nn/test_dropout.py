import pytest
import torch

from dr4sr.nn.dropout import Dropout


@pytest.mark.parametrize("rate", [0.2, 0.5])
@pytest.mark.parametrize("rows", [2_000, 20_000])
def test_rate_and_scale(rate, rows):
    torch.manual_seed(0)
    x = torch.ones(rows, 64, requires_grad=True)
    dropped = Dropout(rate)(x)
    assert (dropped == 0).float().mean().item() == pytest.approx(rate, abs=0.006)
    kept = dropped[dropped != 0]
    assert [kept.min().item(), kept.max().item()] == pytest.approx([1 / (1 - rate)] * 2)
    assert torch.equal(torch.autograd.grad(dropped.sum(), x)[0], dropped)


def test_cells_are_dropped_independently_of_each_other_and_of_the_last_call():
    torch.manual_seed(0)
    masks = torch.stack([Dropout(0.3)(torch.ones(12)) == 0 for _ in range(4000)]).float()
    assert (masks.mean(0) - 0.3).abs().max() < 0.03
    correlations = torch.corrcoef(torch.cat([masks[1:], masks[:-1]], dim=1).T)
    assert (correlations - torch.eye(24)).abs().max() < 0.07


def test_the_seed_decides_the_mask():
    def mask(seed):
        torch.manual_seed(seed)
        return Dropout(0.37)(torch.ones(100))

    assert torch.equal(mask(1), mask(1))
    assert not torch.equal(mask(1), mask(2))
