import math

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.dpp.greedy import greedy_map
from dr4sr.dpp.kernels import Linear, Rbf, ShiftedCosine, clip_eigenvalues, similarity_matrix
from dr4sr.dpp.shortlist import greedy_map_features


def naive_greedy(relevance, matrix, k, theta, window=None):
    picks = []
    for _ in range(k):
        left = [i for i in np.flatnonzero(np.isfinite(relevance)) if i not in picks]
        if not left:
            break
        kept = picks if window is None else picks[max(0, len(picks) - window + 1) :]
        gains = [
            theta * relevance[i]
            + (1 - theta) * np.linalg.slogdet(matrix[[*kept, i]][:, [*kept, i]])[1]
            for i in left
        ]
        picks.append(left[np.argmax(gains)])
    return picks + [-1] * (k - len(picks))


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("window", [None, 1, 2, 4, 50])
@pytest.mark.parametrize("theta", [0, 0.3, 0.9, 1])
def test_equals_naive_greedy_by_determinants(theta, window):
    factors = torch.randn(4, 14, 20, dtype=torch.float64)
    matrix, relevance = factors @ factors.mT, torch.randn(4, 14, dtype=torch.float64)
    relevance[1, 3:10] = relevance[2] = -math.inf
    expected = [
        naive_greedy(r, m, 9, theta, window)
        for r, m in zip(relevance.numpy(), matrix.numpy(), strict=True)
    ]
    assert greedy_map(relevance, matrix, 9, theta, window).tolist() == expected


@pytest.mark.parametrize("kernel", [Linear(), ShiftedCosine(), Rbf(0.9, 1.0)])
@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("theta", [0, 0.2, 0.5, 0.95])
def test_shortlists_change_nothing(theta, window, kernel):
    features = normalize(torch.randn(300, 6, dtype=torch.float64))
    candidates = torch.rand(60, 300).topk(120).indices
    relevance = torch.randn(60, 120, dtype=torch.float64)
    relevance[0, 4:] = relevance[1] = relevance[2, 20:] = -math.inf
    whole = greedy_map(relevance, similarity_matrix(features[candidates], kernel), 8, theta, window)
    short = greedy_map_features(relevance, candidates, features, kernel, 8, theta, window)
    assert short.equal(whole)


@pytest.mark.parametrize("k", [1, 2, 6])
def test_shortlists_of_low_rank_look_past_their_end(k):
    """The most relevant span two directions, so the third pick lies far down."""
    features = normalize(torch.randn(60, 3, dtype=torch.float64))
    features[:30] = normalize(features[:30] * torch.tensor([1, 1, 0]))
    candidates = torch.arange(60).expand(5, -1)
    relevance = torch.randn(5, 60, dtype=torch.float64).sort(descending=True).values
    relevance[:, 50:], kernel = -math.inf, Linear(jitter=0)
    whole = greedy_map(relevance, similarity_matrix(features[candidates], kernel), k)
    assert greedy_map_features(relevance, candidates, features, kernel, k).equal(whole)
    assert (whole[:, 2:3] >= 30).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_low_rank_kernel_is_filled_by_relevance(dtype):
    factors = torch.randn(20, 10, 3, dtype=dtype)
    relevance = torch.randn(20, 10, dtype=dtype)
    lists = greedy_map(relevance, factors @ factors.mT, 10, theta=0)
    assert (lists.sort().values == torch.arange(10)).all()
    assert (relevance.gather(1, lists)[:, 3:].diff() < 0).all()


def test_a_duplicate_waits_until_its_original_leaves_the_window():
    features = torch.eye(4)[[0, 0, 1, 2, 3]]
    matrix, relevance = (features @ features.T)[None], torch.tensor([[5.0, 4, 3, 2, 1]])
    assert greedy_map(relevance, matrix, 5).tolist() == [[0, 2, 3, 4, 1]]
    assert greedy_map(relevance, matrix, 5, window=3).tolist() == [[0, 2, 3, 1, 4]]


def test_theta_near_one_does_not_overflow():
    relevance = torch.tensor([[1e4, 3e4, 2e4]])
    assert greedy_map(relevance, torch.eye(3)[None], 5, theta=1 - 1e-9).tolist() == [[1, 2, 0]]


def test_the_rbf_kernel_and_its_clipping():
    features = normalize(torch.randn(12, 3, dtype=torch.float64))
    expected = 3 * torch.exp(-torch.cdist(features, features).square() / (2 * 0.7**2))
    matrix = similarity_matrix(features, Rbf(3, 0.7, jitter=0))
    torch.testing.assert_close(matrix, expected.fill_diagonal_(1))
    values = torch.linalg.eigvalsh(matrix)
    assert values[0] < 0
    torch.testing.assert_close(torch.linalg.eigvalsh(clip_eigenvalues(matrix, 0)), values.relu())
