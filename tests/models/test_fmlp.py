import numpy as np
import pytest
import torch
import torch.nn.functional as F

from dr4sr.config.schema import ModelConfig
from dr4sr.data.batch import Batch
from dr4sr.data.examples import Examples
from dr4sr.data.sequences import Sequences
from dr4sr.models import fmlp
from dr4sr.models.registry import build_model
from tests import padded


def stock(model, rows):
    """Left-padded, with an FFT in every layer and every position computed."""
    x = torch.stack([F.pad(one, (0, 0, model.length - len(one), 0)) for one in rows])
    x = model.norm(x + model.positions.weight)
    for block in model.blocks:
        spectrum = torch.fft.rfft(x, dim=1, norm="ortho") * torch.view_as_complex(block.spectrum)
        x = block.filtered.norm(x + torch.fft.irfft(spectrum, model.length, dim=1, norm="ortho"))
        x = block.residual.norm(x + block.contract(F.gelu(block.expand(x))))
    return x


@pytest.mark.parametrize(("length", "layers"), [(6, 2), (7, 1), (7, 3)])
@pytest.mark.parametrize("lengths", [[1], [3, 6, 1, 2, 6, 4, 5, 1] * 2, [2, 6, 5] * 6])
def test_equals_a_padded_fft_model(length, layers, lengths, monkeypatch):
    monkeypatch.setattr(fmlp, "_ROWS_AT_ONCE", 1)
    model = padded.scrambled(fmlp.FMLP(4, length, layers, hidden=5, dropout=0))
    x = torch.randn(sum(lengths), 4, dtype=torch.float64, requires_grad=True)
    batch = Batch(Sequences.from_lengths(np.zeros(len(x)), lengths))
    states, variables = stock(model, x.split(lengths)), [x, *model.parameters()]
    padded.assert_same_function(model.last(x, batch), states[:, -1], variables)
    real = torch.cat([one[-count:] for one, count in zip(states, lengths, strict=True)])
    torch.testing.assert_close(model(x, batch), real)


def test_no_target_is_visible_to_its_own_prediction():
    model = padded.scrambled(build_model(ModelConfig("fmlp", 4, 6), 20)).eval()

    def queries(items):
        sequences = Sequences.from_lists([items, [7, 8, 9]])
        examples = Examples.next_items(sequences, np.zeros(2, np.int64))
        batch = Batch.for_training(sequences, np.arange(2), examples)
        return model.queries(batch, model.table())

    items = [1, 2, 3, 4, 5, 6]
    before = queries(items)
    for target in range(1, 5):
        after = queries([*items[:target], 19, *items[target + 1 :]])
        torch.testing.assert_close(after[:target], before[:target])
        assert not torch.allclose(after[target], before[target])
    prefixes = Sequences.from_lists([items[:end] for end in range(1, 6)])
    torch.testing.assert_close(before[:5], model.encode(prefixes))
