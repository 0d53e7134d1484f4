from itertools import combinations

import numpy as np
import pytest
import torch

from dr4sr.config.schema import ModelConfig
from dr4sr.data.batch import Batch
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.models.gce_gnn import adjacency
from dr4sr.models.registry import build_model
from tests import padded

ITEMS = 9
ORIGINAL = Sequences.from_lists([[0, 1, 2, 3], [1, 2, 1, 2, 5], [6], [3, 0]])
REGENERATED = Sequences.from_lists([[0, 7], [7, 5, 4]])


def dense_graph(sequences):
    weights = np.eye(ITEMS)
    for items in sequences.tolist():
        for (at, one), (later, other) in combinations(enumerate(items), 2):
            if later - at <= 2:
                weights[one, other] += 1 / (later - at)
                weights[other, one] += 1 / (later - at)
    degrees = np.maximum((weights > 0).sum(1), weights.sum(1))
    return torch.from_numpy(weights / degrees[:, None] + weights / degrees)


def gnn(**args):
    return build_model(ModelConfig("gce-gnn", 4, 6, args={"dropout": 0, **args}), ITEMS, ORIGINAL)


def test_equals_sasrec_over_dense_powers_of_the_graph():
    model, batch, graph = padded.scrambled(gnn()), Batch(ORIGINAL), dense_graph(ORIGINAL)
    torch.testing.assert_close(torch.from_numpy(adjacency(ORIGINAL, ITEMS, 2).toarray()), graph)
    graph = graph.float().double()  # The model keeps it in single precision.
    smoothed = sum(graph.matrix_power(hop) for hop in range(4)) @ model.items.weight / 4
    expected = model.encoder(smoothed[batch.items], batch)
    torch.testing.assert_close(model.encode(ORIGINAL), expected[batch.last_rows])
    padded.assert_same_function(model.queries(batch, model.table()), expected, [model.items.weight])


def test_pairs_that_repeat_do_not_blow_up():
    assert adjacency(Sequences.from_lists([[0, 1]] * 1000), 2, 2).sum(1).max() <= 2 + 1e-6


@pytest.mark.parametrize(("graph", "data"), [("original", ORIGINAL), ("regenerated", REGENERATED)])
def test_the_chosen_data_builds_the_graph_and_is_stored(graph, data):
    trained, loaded = gnn(graph=graph, hops=1), gnn(graph=graph, hops=1)
    trained.observe(lambda: UserSequences.of(REGENERATED))
    loaded.load_state_dict(trained.state_dict())
    expected = (torch.eye(ITEMS) + dense_graph(data)).float()
    torch.testing.assert_close(loaded.graph(torch.eye(ITEMS)), expected)


@torch.no_grad()
def test_scoring_follows_the_weights():
    model, other = gnn().eval(), gnn()
    before = model.encode(ORIGINAL)
    model.train().items.weight.normal_()
    assert not torch.allclose(model.eval().encode(ORIGINAL), before)
    model.load_state_dict(other.state_dict())
    torch.testing.assert_close(model.encode(ORIGINAL), other.encode(ORIGINAL))
