import numpy as np
import pytest
import torch
import torch.nn.functional as F

from dr4sr.config.schema import DecodingConfig, RegeneratorConfig
from dr4sr.data.sequences import Sequences
from dr4sr.regenerator.decoding import decode, distinct_outputs, distinct_share
from dr4sr.regenerator.network import Regenerator
from dr4sr.regenerator.pretraining import PretrainingTask
from tests import padded

ITEMS, K, LONGEST = 40, 3, 6


def network(memories=K):
    weights = {"entropy_weight": 0.7, "balance_weight": 0.3}
    config = RegeneratorConfig(memories, width=8, hidden=12, dropout=0, **weights)
    return padded.scrambled(Regenerator(ITEMS, 50, config))


def random_sources(lengths):
    rng = np.random.default_rng(0)
    return [rng.integers(ITEMS, size=length).tolist() for length in lengths]


@pytest.mark.parametrize("memories", [1, K])
@pytest.mark.parametrize("lengths", [[2, 3, 7, 8, 15], [16, 2, 15, 40, 5, 17]])
def test_training_loss_equals_a_padded_transformer(memories, lengths):
    rng, model, sources = np.random.default_rng(1), network(memories), random_sources(lengths)
    owners = rng.permutation(np.repeat(np.arange(len(sources)), 2))
    read = [sources[owner] for owner in owners]
    places = [sorted(rng.permutation(len(one))[: rng.integers(2, 9)]) for one in read]
    patterns = [np.take(one, kept).tolist() for one, kept in zip(read, places, strict=True)]
    pairs = np.arange(len(owners))
    lists = Sequences.from_lists(sources), Sequences.from_lists(patterns)
    task = PretrainingTask(model, *lists, (owners, pairs), batch_size=len(pairs))
    task.step = 100

    torch.manual_seed(0)
    ours = task.loss(pairs)
    mixture = torch.ones(len(pairs), 1, dtype=torch.float64)
    if memories > 1:
        logits = padded.promoter_logits(model, patterns)
        torch.manual_seed(0)
        mixture = F.gumbel_softmax(logits, tau=0.995**100)
    each, absent = padded.memories(model, read)
    memory = torch.einsum("nlkd,nk->nld", each, mixture)
    losses = []
    for logits, source, pattern in zip(
        padded.next_token_logits(model, patterns, memory, absent), read, patterns, strict=True
    ):
        allowed = sorted({*source, model.end})
        targets = torch.tensor([allowed.index(token) for token in [*pattern, model.end]])
        losses.append(F.cross_entropy(logits[: len(targets), allowed], targets, reduction="none"))
    expected = torch.cat(losses).mean() + 0.7 * torch.special.entr(mixture).sum(1).mean()
    expected = expected - 0.3 * torch.special.entr(mixture.mean(0)).sum()
    padded.assert_same_function(ours, expected, list(model.parameters()), second=False)


@torch.no_grad()
def decode_without_cache(model, sources, generalized):
    each, absent = padded.memories(model, sources)
    memory, absent = each.transpose(1, 2).flatten(0, 1), absent.repeat_interleave(K, 0)
    outputs = [[] for _ in memory]
    for step in range(LONGEST):
        logits = padded.next_token_logits(model, outputs, memory, absent)
        for number, output in enumerate(outputs):
            if len(output) == step:
                allowed = range(ITEMS) if generalized and step >= 2 else sources[number // K]
                scores = logits[number, step].tolist()
                best = max({*allowed, model.end} - {*output}, key=scores.__getitem__)
                output.extend([best] * (best != model.end))
    return outputs


def decoded(sources, gamma, seed=0):
    config = DecodingConfig(gamma=gamma, max_length=LONGEST)
    return decode(network().eval(), Sequences.from_lists(sources), config, seed).tolist()


@pytest.mark.parametrize("gamma", [0, 1])
def test_cached_decoding_equals_uncached(gamma):
    sources = random_sources([9, 2, 30, 16, 3, 15, 5, 17, 4, 2, 6, 8])
    outputs = decoded(sources, gamma)
    assert outputs == decode_without_cache(network(), sources, generalized=gamma == 1)
    assert len({len(output) for output in outputs}) > 1
    assert max(map(len, outputs)) == LONGEST


def test_gamma_decides_how_often_outputs_leave_their_source():
    sources, outside = random_sources([12, 5, 20, 2] * 30), {}
    for gamma in (0, 0.4, 1):
        outside[gamma] = 0
        for number, output in enumerate(decoded(sources, gamma)):
            source = set(sources[number // K])
            assert len(set(output)) == len(output)
            assert set(output[:2]) <= source
            assert set(output) <= set(range(ITEMS))
            outside[gamma] += len(set(output) - source)
    assert outside[0] == 0
    assert 0.2 < outside[0.4] / outside[1] < 0.6


def test_distinct_outputs_keep_their_first_origin():
    outputs = Sequences.from_lists([[1, 2], [1, 2], [3], [1, 2], [], [2, 1]])
    kept = distinct_outputs(outputs, np.array([7, 9]), 3)
    assert kept.sequences.tolist() == [[1, 2], [2, 1]]
    assert (kept.users.tolist(), kept.memories.tolist()) == ([7, 9], [0, 2])
    assert distinct_share(outputs, 3) == 5 / 6
