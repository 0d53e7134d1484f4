import pytest
import torch

from dr4sr.nn.attention import init_xavier
from dr4sr.nn.blocks import DecoderBlock, initialise


def test_the_xavier_start_is_that_of_torchs_joint_matrix():
    torch.manual_seed(0)
    block, theirs = DecoderBlock(64, 2, 8, 0), torch.nn.MultiheadAttention(64, 2).in_proj_weight
    initialise(block)
    init_xavier(block)
    for layer in (block.attention.project, block.cross.query, block.cross.key_value):
        for statistic in (torch.std, torch.max):
            assert statistic(layer.weight).item() == pytest.approx(
                statistic(theirs).item(), rel=0.03
            )
    assert block.attention.output.weight.std().item() == pytest.approx(0.02, rel=0.05)
