import numpy as np
import pytest
import torch
from torch import nn

from dr4sr.config.schema import ModelConfig
from dr4sr.data.batch import Batch
from dr4sr.data.dataset import SideData
from dr4sr.data.examples import Examples
from dr4sr.data.provenance import UserSequences
from dr4sr.data.sequences import Sequences
from dr4sr.models.metric import relations
from dr4sr.models.metric.ball import Ball
from dr4sr.models.metric.mrmn import margins_and_target
from dr4sr.models.registry import build_model
from tests.padded import assert_same_function

ITEMS, WIDTH = 8, 4
LISTS = [[0, 1, 2, 1], [2, 3], [4, 5, 6, 0, 2]]
HISTORIES, USERS = Sequences.from_lists(LISTS), np.arange(3)
TYPES = ["buy", "cart", "view"]
EVENTS = np.array([2, 2, 1, 0, 2, 1, 2, 2, 1, 2, 0])
CATEGORIES = [[0], [0, 1], [], [2], [1], [1, 2], [0], [2]]
SIDE = SideData(EVENTS, TYPES, categories=Sequences.from_lists(CATEGORIES))
BATCH = Batch.for_training(HISTORIES, USERS, Examples.next_items(HISTORIES, USERS))


def built(name, **settings):
    torch.manual_seed(0)
    model = build_model(ModelConfig(name, WIDTH, **settings), ITEMS, HISTORIES, SIDE).double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.copy_(0.2 * torch.randn_like(parameter))
    return model.eval()


def mean_of(vectors, indices):
    return vectors[sorted(set(indices))].mean(0) if indices else 0 * vectors[0]


def users_of(item):
    return [user for user, items in enumerate(LISTS) if item in items]


def distance(name, model, u, item, a, users, event_type=0):
    """δ for one pair, as the papers write it."""
    v = model.items.weight[item]
    if name == "transcf":
        u = u + a * mean_of(users, users_of(item))
    elif name in ("lrml", "mrmn"):
        u = u + (model.similarity.keys[event_type] @ (u * v)).softmax(0) @ model.similarity.memory
        if not model.similarity.squared:
            return (u - v).norm()
    return (u - v).square().sum()


def grid(function, rows):
    return torch.stack(
        [torch.stack([function(row, item) for item in range(ITEMS)]) for row in rows]
    )


@pytest.mark.parametrize(
    ("name", "args"),
    [("cml", {}), ("transcf", {})]
    + [(name, {"squared": squared}) for name in ("lrml", "mrmn") for squared in (False, True)],
)
def test_a_user_model_scores_by_its_published_distance(name, args, monkeypatch):
    monkeypatch.setattr(relations, "_TILE_QUERIES", 2)
    monkeypatch.setattr(relations, "_TILE_WEIGHTS", 120)
    model = built(name, args=args)
    assert getattr(model.similarity, "squared", None) == args.get("squared")
    users, items = model.users.weight, model.items.weight
    expected = -grid(
        lambda u, i: distance(name, model, users[u], i, mean_of(items, LISTS[u]), users), USERS
    )
    queries, parameters = model.encode(HISTORIES.tail(1), USERS), list(model.parameters())
    assert_same_function(model.score(queries), expected, parameters)
    vectors = model.similarity_items(model.table()).vectors
    assert_same_function(model.similarity.pairs(queries[:, None], vectors), expected, parameters)


@pytest.mark.parametrize("name", ["distance", "lrml", "transcf"])
@pytest.mark.parametrize("encoder", ["sasrec", "gce-gnn"])
def test_a_sequence_model_takes_the_same_distances(encoder, name):
    model = built(encoder, similarity=name, similarity_args={"radius": 0.1})
    items, states = model.items.weight, model.last_states(Batch(HISTORIES))
    assert (states.norm(dim=1) > 0.1).all()
    users = torch.stack([mean_of(items, history) for history in LISTS])
    states = 0.1 * states / states.norm(dim=1, keepdim=True)
    expected = -grid(
        lambda u, i: distance(name, model, states[u], i, items[LISTS[u]].mean(0), users), USERS
    )
    torch.testing.assert_close(model.score(model.encode(HISTORIES)), expected)
    batch, table = Batch(HISTORIES), model.table()
    in_training = model.similarity_queries(model.queries(batch, table), batch, table)[
        batch.last_rows
    ]
    torch.testing.assert_close(model.score(in_training), expected)


def test_the_unsquared_distance_has_a_gradient_at_zero():
    similarity = relations.Relational(WIDTH, squared=False)
    nn.init.zeros_(similarity.memory)
    point = torch.full((1, WIDTH), 0.25, requires_grad=True)
    query = similarity.queries(point, None)
    (similarity.pairs(query, point) + similarity.table(query, point)).backward()
    assert point.grad.isfinite().all()


@torch.no_grad()
def test_transcf_forgets_its_means_with_its_weights():
    model, other = built("transcf"), built("transcf")
    queries = model.encode(HISTORIES, USERS)
    before = model.score(queries)
    other.users.weight.neg_()
    model.load_state_dict(other.state_dict())
    assert not torch.allclose(model.score(queries), before)
    model.users.weight.neg_()
    torch.testing.assert_close(model.eval().score(queries), before)


def test_transcf_pulls_pairs_and_neighbourhoods_together():
    model = built("transcf", args={"pull": 2, "neighbourhood": 3})
    users, items, terms = model.users.weight, model.items.weight, []
    for user, item in enumerate([1, 3, 0]):
        a, b = mean_of(items, LISTS[user]), mean_of(users, users_of(item))
        apart = (users[user] - a).square().sum() + (items[item] - b).square().sum()
        terms.append(2 * distance("transcf", model, users[user], item, a, users) + 3 * apart)
    pairs = model.encode(HISTORIES, USERS), model.similarity_items(model.table()).vectors[[1, 3, 0]]
    torch.testing.assert_close(model.similarity.penalty(lambda: pairs), sum(terms) / 3)


@torch.no_grad()
def test_cml_penalises_covariance_and_distance_from_the_features():
    model = built("cml", args={"covariance": 2, "features": 3})
    targets, network = BATCH.examples.targets, model.network
    items = model.items.weight[targets]
    covariance = np.cov(torch.cat([model.users.weight, items]).numpy().T, bias=True)
    expected = 2 * np.square(covariance - np.diag(np.diag(covariance))).sum()
    for target, item in zip(targets, items, strict=True):
        if CATEGORIES[target]:
            guess = network.second(network.first.weight[CATEGORIES[target]].sum(0).relu())
            expected += 3 * float((guess - item).square().sum()) / len(targets)
    assert float(model.penalty(BATCH, model.table())) == pytest.approx(expected)


def test_a_user_without_a_trained_vector_is_the_mean_of_the_history():
    model = built("mf")
    model.observe(lambda: UserSequences.of(HISTORIES.take(slice(2)), USERS[:2]))
    means = torch.stack([model.items.weight[history].mean(0) for history in LISTS])
    torch.testing.assert_close(model.encode(HISTORIES), means)
    expected = torch.stack([means[0], model.users.weight[1], means[2]])
    torch.testing.assert_close(model.encode(HISTORIES, np.array([-1, 1, 2])), expected)


def test_every_item_of_a_known_user_is_a_target():
    batch = Batch(BATCH.sequences, np.array([0, -1, 2]), BATCH.examples)
    whole = built("cml").completed(batch)
    examples = whole.examples.take(np.argsort(whole.examples.rows))
    owners = whole.sequences.owners[examples.rows]
    assert [examples.targets[owners == n].tolist() for n in USERS] == [LISTS[0], [3], LISTS[2]]
    assert (examples.sources == owners).all() and whole.sequences[1].tolist() == [2]


def test_mrmn_trains_each_event_under_its_own_type_and_margin():
    model = built("mrmn", args={"margins": {"VIEW": 0.1}})
    batch, table = model.completed(BATCH), model.table()
    types = np.array([model.draw_types(batch) for _ in range(200)])
    # The first user both viewed and bought item 1.
    twice = np.isin(np.arange(len(EVENTS)), [1, 3])
    assert (types[:, ~twice] == EVENTS[~twice]).all()
    assert set(types[:, twice].ravel()) == {0, 2} and 0.4 < (types[:, twice] == 0).mean() < 0.6
    queries = model.similarity_queries(model.queries(batch, table), batch, table)[4:]
    margins = model.similarity.margins(queries).tolist()
    assert margins == pytest.approx([[1, 2 / 3, 0.1][event_type] for event_type in EVENTS[4:]])
    users = model.users.weight[HISTORIES.owners[4:]]
    expected = -grid(
        lambda n, i: distance("mrmn", model, users[n], i, 0, 0, EVENTS[4 + n]), range(7)
    )
    torch.testing.assert_close(model.score(queries), expected)
    torch.testing.assert_close(model.similarity.pairs(queries[:, None], table.vectors), expected)


def test_mrmn_ranks_by_the_target_event_or_else_the_rarest():
    assert margins_and_target(SideData(EVENTS, [*TYPES, "unseen"]), {}) == ([1, 0.75, 0.5, 0.25], 0)
    assert margins_and_target(SideData(EVENTS, TYPES, "Cart"), {}) == ([2 / 3, 1, 1 / 3], 1)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_step_ends_inside_the_ball(sparse):
    table = nn.Embedding.from_pretrained(torch.eye(3) / 2, freeze=False, sparse=sparse)
    ball = Ball(table, 2)
    (-table(torch.tensor([0, 0, 1])) @ torch.tensor([2.0, 0, 0]) / 4).sum().mul(3).backward()
    torch.optim.SGD(table.parameters(), 1).step()
    ball.project()
    expected = torch.tensor([[2, 0, 0], [1.5, 0.5, 0], [0, 0, 0.5]])
    torch.testing.assert_close(table.weight.detach(), expected)
