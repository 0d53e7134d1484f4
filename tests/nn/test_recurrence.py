import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence

from dr4sr.nn.recurrence import gru_states


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("create_graph", [False, True])
def test_states_and_gradients_equal_torchs_gru(dtype, error, create_graph):
    torch.manual_seed(0)
    gru = nn.GRU(5, 8, bias=False)
    packed = pack_sequence([torch.randn(length, 5) for length in [9, 7, 4, 4, 4, 3, 2, 1]])
    inputs = (packed.data @ gru.weight_ih_l0.T).to(dtype)
    both = gru_states(inputs, gru.weight_hh_l0, packed.batch_sizes.tolist()), gru(packed)[0].data
    direction, weights = torch.randn_like(both[0]), list(gru.parameters())
    ours, stock = (
        [states, *torch.autograd.grad(states, weights, direction, create_graph=create_graph)]
        for states in both
    )
    for one, expected in zip(ours, stock, strict=True):
        assert (one - expected).norm() < error * expected.norm()
