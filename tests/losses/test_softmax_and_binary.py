import numpy as np
import pytest
import torch
import torch.nn.functional as F

from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Sequences
from dr4sr.losses.binary import BinaryLoss
from dr4sr.losses.negatives import negatives_outside
from dr4sr.losses.softmax import SoftmaxLoss
from dr4sr.models.model import ItemTable
from dr4sr.models.similarity import Dot
from tests.padded import assert_same_function

ITEMS = 12
SEQUENCES = Sequences.from_lists([[0, 1, 2, 1], [5], [7, 8, 9]])
# Row 1 has three targets, one of them twice. Row 2's is in its own history. Row 5 has none.
ROWS = np.array([0, 1, 1, 1, 2, 3, 4, 6, 7, 1])
TARGETS = np.array([1, 2, 11, 2, 1, 3, 6, 9, 0, 4])
BATCH = Batch(SEQUENCES, examples=Examples(ROWS, TARGETS, np.ones(10, np.float32), 0 * ROWS))


def variables(spread=1.0):
    torch.manual_seed(0)
    return [(spread * torch.randn(n, 4, dtype=torch.float64)).requires_grad_() for n in (8, ITEMS)]


def cross_entropy(queries, vectors, mask_history):
    hidden = torch.zeros(len(queries), ITEMS, dtype=torch.bool)
    for row in range(len(queries)) if mask_history else ():
        hidden[row, SEQUENCES.items[row - SEQUENCES.positions[row] : row + 1]] = True
    hidden[ROWS, TARGETS] = False
    logits = (queries @ vectors.T).masked_fill(hidden, -1e9)
    return F.cross_entropy(logits[ROWS], torch.from_numpy(TARGETS), reduction="none")


@pytest.mark.parametrize("mask_history", [False, True])
@pytest.mark.parametrize(("samples", "spread"), [(None, 1), (ITEMS, 1), (None, 20)])
def test_softmax_equals_cross_entropy(mask_history, samples, spread):
    queries, vectors = variables(spread)
    ours = SoftmaxLoss(samples, mask_history)(queries, BATCH, ItemTable(vectors), Dot())
    assert_same_function(ours, cross_entropy(queries, vectors, mask_history), [queries, vectors])


def test_softmax_is_zero_when_no_item_competes():
    sequences = Sequences.from_lists([[0, 1]])
    batch = Batch(sequences, examples=Examples.next_items(sequences, np.zeros(1, np.int64)))
    queries, vectors = (one[:2] for one in variables())
    loss = SoftmaxLoss(mask_history=True)(queries, batch, ItemTable(vectors), Dot())
    assert loss.tolist() == [0]
    assert torch.autograd.grad(loss.sum(), queries)[0].abs().max() < 1e-12


@torch.no_grad()
@pytest.mark.parametrize("mask_history", [False, True])
def test_the_sampled_normaliser_is_unbiased(mask_history):
    queries, vectors = variables(0.6)
    loss = SoftmaxLoss(6, mask_history)
    draws = torch.stack([loss(queries, BATCH, ItemTable(vectors), Dot()) for _ in range(1000)])
    # exp(loss) is the normaliser over exp(the target's score), and the latter is not sampled.
    ratios = (draws - cross_entropy(queries, vectors, mask_history)).exp()
    errors = ratios.std(0) / len(ratios) ** 0.5
    assert ((errors > 0) & (errors < 0.02)).all()
    assert ((ratios.mean(0) - 1).abs() < 4 * errors).all()


def test_negatives_are_uniform_over_the_items_outside_the_sequence():
    torch.manual_seed(0)
    drawn = negatives_outside(BATCH, ITEMS, 3000)
    for owner, negatives in zip(SEQUENCES.owners[ROWS], drawn, strict=True):
        known = {*SEQUENCES[owner], *TARGETS[SEQUENCES.owners[ROWS] == owner]}
        found, counts = np.unique(negatives, return_counts=True)
        assert set(found) == set(range(ITEMS)) - known
        assert counts.min() > 0.75 * counts.max()


def test_binary_loss_equals_binary_cross_entropy():
    sequences = Sequences.from_lists([[0, 1, 2, 3], [0, 3, 2, 1]])
    batch = Batch.for_training(
        sequences, np.arange(2), Examples.next_items(sequences, np.zeros(2, np.int64))
    )
    queries, vectors = variables()
    # All items outside the sequences have one vector, so it does not matter which is drawn.
    positives, negatives = [1, 2, 3, 3, 2, 1], [4] * 6
    ours = BinaryLoss()(queries[:6], batch, ItemTable(vectors[[0, 1, 2, 3, 4, 4, 4, 4]]), Dot())
    logits = (queries[:6] * torch.stack([vectors[positives], vectors[negatives]])).sum(2)
    labels = torch.tensor([[1.0], [0.0]]).expand_as(logits).double()
    expected = F.binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(0)
    assert_same_function(ours, expected, [queries, vectors])


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_the_binary_loss_draws_from_the_sequence_only_if_told_to(exclude_seen):
    sequences = Sequences.from_lists([[0, 1]] * 300)
    examples = Examples.next_items(sequences, np.zeros(300, np.int64))
    vectors = torch.tensor([[9.0], [9.0], [-9.0]])
    torch.manual_seed(0)
    losses = BinaryLoss(exclude_seen=exclude_seen)(
        torch.ones(600, 1), Batch(sequences, examples=examples), ItemTable(vectors), Dot()
    )
    assert (losses > 1).float().mean() == pytest.approx(0 if exclude_seen else 2 / 3, abs=0.08)
