import numpy as np
import pytest
import torch

from dr4sr.data.batch import to_device
from dr4sr.data.sequences import Sequences
from dr4sr.nn import pairs as layouts
from dr4sr.nn.padded_pairs import PaddedPairs
from dr4sr.nn.rounding import round_rows
from dr4sr.nn.sparse_pairs import SparsePairs
from tests import padded

CPU, HEADS = torch.device("cpu"), 2


def of_lengths(lengths):
    return Sequences.from_lengths(np.zeros(sum(lengths)), lengths)


@pytest.fixture(params=[SparsePairs, PaddedPairs])
def layout(request, monkeypatch):
    monkeypatch.setattr(layouts, "_CELLS_PER_PAIR", 10**6 * (request.param is PaddedPairs))
    return request.param


@pytest.mark.parametrize("lengths", [[1], [3, 1, 9, 2], [60, 4]])
@pytest.mark.parametrize("kind", ["causal", "full", "across"])
def test_each_layout_equals_a_loop_over_the_queries(layout, lengths, kind):
    torch.manual_seed(0)
    keys = of_lengths(lengths)
    owners = np.repeat(np.arange(len(lengths)), 2) if kind == "across" else keys.owners
    sizes = (len(owners), HEADS * 3), (len(keys.items), HEADS * 3), (len(keys.items), HEADS * 3)
    leaves = [torch.randn(size, dtype=torch.float64, requires_grad=True) for size in (*sizes, 60)]
    query, key, value, by_lag = leaves

    pairs = layouts.pairs_across(owners, keys, HEADS, CPU, kind == "causal")
    assert isinstance(pairs, layout)
    scores = pairs.dots(round_rows(query), round_rows(key))
    scores = scores + pairs.by_lag(by_lag) if kind == "causal" else scores
    ours = [
        pairs.sums(pairs.softmax(scores), round_rows(value)),
        pairs.sums(pairs.masked(scores.tanh()), round_rows(value)),
        pairs.logsumexp(scores).view(-1, HEADS),
    ]

    expected = []
    for row, owner in enumerate(owners):
        own = slice(keys.offsets[owner], row + 1 if kind == "causal" else keys.offsets[owner + 1])
        scores = (query[row] * key[own]).view(-1, HEADS, 3).sum(2)
        scores = scores + by_lag[: len(scores), None].flip(0) if kind == "causal" else scores
        pooled = (
            (weights[:, :, None] * value[own].view(-1, HEADS, 3)).sum(0).flatten()
            for weights in (scores.softmax(0), scores.tanh())
        )
        expected.append(torch.cat([*pooled, scores.logsumexp(0)]))
    used = leaves if kind == "causal" else leaves[:3]
    padded.assert_same_function(torch.cat(ours, 1)[: len(owners)], torch.stack(expected), used)


def test_short_sequences_are_sparse_and_long_ones_padded():
    def chosen(lengths, device=CPU):
        return type(layouts.pairs_among(of_lengths(lengths), True, HEADS, device))

    assert chosen([5] * 200 + [50]) is SparsePairs
    assert chosen([50] * 30 + [5] * 3) is PaddedPairs
    assert chosen([5] * 200 + [50], torch.device("meta")) is PaddedPairs
    assert chosen([8] * 200 + [500], torch.device("meta")) is SparsePairs


def test_sparse_pairs_read_no_value_from_their_device():
    keys = of_lengths([2] * 300 + [200])
    x = round_rows(torch.empty(len(keys.items), 8, device="meta")).requires_grad_()
    pairs = layouts.pairs_among(keys, True, HEADS, x.device)
    assert isinstance(pairs, SparsePairs)
    pairs.sums(pairs.softmax(pairs.dots(x, x)), x).sum().backward()
    assert x.grad.shape == x.shape


def test_arrays_of_any_kind_share_one_copy(monkeypatch):
    arrays = [
        np.array([True, False, True]),
        np.arange(6).reshape(2, 3).T,
        np.ones(0),
        np.ones(5, "f"),
    ]
    copies = []
    monkeypatch.setattr(torch.Tensor, "to", lambda x, *_, **__: copies.append(x) or x.clone())
    moved = to_device(arrays, torch.device("meta"))
    assert len(copies) == 1
    for tensor, array in zip(moved, arrays, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
