import numpy as np
import pytest
import torch

from dr4sr.data.batch import Batch
from dr4sr.data.sequences import Sequences
from dr4sr.models.gru4rec import GRU4Rec
from dr4sr.models.sasrec import SASRec
from tests import padded

WIDTH = 8
LENGTHS = {
    "one row": [1],
    "short": [3, 1, 16, 2, 9, 8, 5, 4, 1, 7],
    "long": [17, 50, 33],
    "both": [15, 17, 1, 16, 32, 2, 33, 6, 6],
    "a round number of rows": [16, 48],
}
any_lengths = pytest.mark.parametrize("lengths", LENGTHS.values(), ids=LENGTHS)


def inputs(lengths):
    batch = Batch(Sequences.from_lengths(np.zeros(sum(lengths)), lengths))
    return torch.randn(sum(lengths), WIDTH, dtype=torch.float64, requires_grad=True), batch


@any_lengths
def test_sasrec_equals_a_padded_transformer(lengths):
    model = padded.scrambled(SASRec(WIDTH, 50, hidden=12, dropout=0))
    x, batch = inputs(lengths)
    table, absent = padded.pad(x.split(lengths))
    placed = table + model.positions.weight[: max(lengths)]
    states = padded.encode(model.transformer, 2, placed, absent, causal=True)
    variables = [x, *model.parameters()]
    padded.assert_same_function(model(x, batch), states[~absent], variables)
    last = states[range(len(lengths)), [length - 1 for length in lengths]]
    padded.assert_same_function(model.last(x, batch), last, variables, second=False)


@any_lengths
def test_gru4rec_equals_a_padded_gru(lengths):
    model = padded.scrambled(GRU4Rec(WIDTH, hidden=6, dropout=0))
    x, batch = inputs(lengths)
    table, absent = padded.pad(x.split(lengths))
    states = model.output(model.gru(table.transpose(0, 1))[0].transpose(0, 1))
    padded.assert_same_function(model(x, batch), states[~absent], [x, *model.parameters()])


@pytest.mark.parametrize("model", [SASRec(WIDTH, 50), GRU4Rec(WIDTH, hidden=6)])
def test_dropout_acts_in_training_alone(model):
    x, batch = inputs([4, 20])
    model.double().train()
    assert not torch.equal(model(x, batch), model(x, batch))
    model.eval()
    assert torch.equal(model(x, batch), model(x, batch))
