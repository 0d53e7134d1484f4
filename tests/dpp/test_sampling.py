import pytest
import torch

from dr4sr.dpp.sampling import members, sample_dpp, sample_k_dpp
from dr4sr.errors import UserError

DRAWS = 20_000


@pytest.mark.parametrize("rank", [3, 5])
@pytest.mark.parametrize("k", [None, 1, 3])
def test_frequencies_match_enumeration(k, rank):
    generator = torch.Generator().manual_seed(0)
    factors = torch.randn(5, rank, dtype=torch.float64, generator=generator) * 0.7
    ensemble, bits = factors @ factors.T, 2 ** torch.arange(5)
    masks = torch.arange(32)[:, None] & bits > 0
    weights = torch.stack([ensemble[mask][:, mask].det() for mask in masks]).relu()
    batch = ensemble.expand(DRAWS, 5, 5)
    if k is None:
        sets = sample_dpp(batch, generator)
    else:
        sets = sample_k_dpp(batch, k, generator)
        weights *= masks.sum(1) == k
    drawn = members(sets, 5)
    assert drawn.sum() == (sets >= 0).sum()
    expected = DRAWS * weights / weights.sum()
    counts = torch.bincount((drawn * bits).sum(1), minlength=32)
    assert ((counts - expected).abs() <= 4 * expected.sqrt() + 1e-6).all()


def test_large_eigenvalues_do_not_overflow():
    ensemble = 1e30 * torch.eye(40, dtype=torch.float64)[None]
    assert len(sample_k_dpp(ensemble, 30).unique()) == 30


def test_a_zero_kernel_gives_the_empty_set():
    assert sample_dpp(torch.zeros(2, 3, 3)).shape == (2, 0)


def test_k_above_the_rank_is_refused():
    with pytest.raises(UserError, match="rank 1"):
        sample_k_dpp(torch.ones(1, 4, 4), 2)
