import re

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import dr4sr
from dr4sr.models.registry import MODELS
from dr4sr.testing import check_encoder


@pytest.mark.parametrize(
    "name", [n for n, kind in MODELS.items() if issubclass(kind, dr4sr.Encoder)]
)
def test_the_built_in_encoders_conform(name):
    assert "causality" in check_encoder(name, width=16, max_length=12)


def encoder(function, **members):
    class Trial(dr4sr.Encoder):
        def __init__(self, width):
            super().__init__()
            self.layer, self.unlisted = nn.Linear(width, width), [nn.Linear(width, width)]
            self.gate = nn.Parameter(torch.zeros(()))

        forward = function

    return type("Trial", (Trial,), members)


def ahead(self, x, batch):
    return x + self.gate * batch.unpad(batch.pad(x).flip(1).cumsum(1).flip(1))


def bagged(self, x, batch):
    return F.embedding_bag(torch.arange(len(x))[:, None], self.layer(x).float())


@pytest.mark.parametrize(
    ("failed", "kind"),
    [
        ("shapes", encoder(lambda self, x, batch: batch.pad(x))),
        ("shapes", encoder(lambda self, x, batch: (x, None))),
        ("shapes", encoder(lambda self, x, batch: x.log())),
        ("shapes", encoder(lambda self, x, batch: x + torch.eye(20, 64)[batch.positions])),
        ("repeatability", encoder(lambda self, x, batch: F.dropout(x))),
        ("last rows", encoder(lambda self, x, batch: x, last=lambda self, x, b: x[: len(b)])),
        ("independence", encoder(lambda self, x, batch: x.cumsum(0))),
        ("causality", encoder(ahead)),
        ("second derivative", encoder(bagged)),
        ("second derivative", encoder(lambda self, x, batch: self.layer(x.detach()))),
        ("mixed precision", encoder(lambda self, x, batch: torch.lerp(x, self.layer(x), 0.5))),
        ("save and load", encoder(lambda self, x, batch: self.unlisted[0](x))),
    ],
)
def test_each_fault_fails_its_own_check_alone(failed, kind):
    with pytest.raises(AssertionError) as caught:
        check_encoder(kind)
    assert re.findall(r"^- ([a-z ]+):", str(caught.value), re.MULTILINE) == [failed]


def test_an_encoder_that_says_it_looks_ahead_conforms_and_leaves_the_seed_alone():
    state = torch.get_rng_state()
    assert check_encoder(encoder(ahead, causal=False))
    assert torch.equal(state, torch.get_rng_state())
