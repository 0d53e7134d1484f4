import numpy as np
import pytest
import torch

from dr4sr.rerank.cover import RIDGE, SCALE
from dr4sr.rerank.plain import diversify


@pytest.mark.parametrize("window", [None, 3])
def test_it_equals_naive_greedy_by_determinants(window):
    rng = np.random.default_rng(0)
    marks, scores = rng.random((20, 9)) < 0.25, rng.normal(size=(5, 20))
    kernel = marks @ marks.T.astype(float) + RIDGE * marks.sum(1).mean() * np.eye(20)
    labels = [np.flatnonzero(row) for row in marks]
    settings = {"strength": 0.6, "window": window, "sort": False}
    lists = diversify(scores, None, 7, "dpp-cover", labels, **settings).items
    assert not lists.equal(torch.tensor(scores).topk(7).indices)
    for actual, row in zip(lists.tolist(), scores, strict=True):
        for step, item in enumerate(actual):
            near = actual[:step][-2:] if window else actual[:step]
            gains = {
                i: 0.4 * row[i] / row.std()
                + 0.6 * SCALE * np.linalg.slogdet(kernel[np.ix_([*near, i], [*near, i])])[1]
                for i in set(range(20)) - set(actual[:step])
            }
            assert item == max(gains, key=gains.get)
