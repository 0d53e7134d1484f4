from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from dr4sr.config.diversity import D2rlConfig, SimulateConfig
from dr4sr.data.sequences import Sequences
from dr4sr.errors import UserError
from dr4sr.rerank.interactive.baselines import C2ucb, StaticList
from dr4sr.rerank.interactive.compare import score, simulate
from dr4sr.rerank.interactive.d2rl import D2rl
from dr4sr.rerank.interactive.simulator import Simulator

CONFIG = SimulateConfig(
    rounds=3, slate=3, recent=3, users=40, liked_share=0.15, d2rl=D2rlConfig(episodes=2)
)


@pytest.fixture
def log():
    """Each user keeps to one of five clusters."""
    torch.manual_seed(0)
    embeddings = torch.eye(8)[torch.arange(100) % 5] + 0.2 * torch.randn(100, 8)
    items = 5 * torch.randint(20, (80, 6)) + torch.arange(80)[:, None] % 5
    return Sequences.from_lists(items.tolist()), embeddings


@pytest.fixture
def simulator(log):
    return Simulator.from_sequences(*log, CONFIG, torch.Generator().manual_seed(0))


def test_curves_are_per_seed_and_round_and_repeat(log):
    curves, again = simulate(*log, CONFIG, [0, 1]), simulate(*log, CONFIG, [1])
    assert set(curves) == {"d2rl", "d2rl-untrained", "c2ucb", "static"}
    for name, curve in curves.items():
        assert curve.precision.shape == curve.diversity.shape == (2, 3)
        assert np.array_equal(curve.diversity[1:], again[name].diversity)
        assert not np.array_equal(*curve.diversity)
        assert curve.precision.mean() > 2 * CONFIG.liked_share


def test_no_item_is_shown_twice_or_already_known(simulator):
    rounds = simulator.play(C2ucb(simulator.features, CONFIG), torch.arange(80), torch.Generator())
    shown = torch.cat([slates for slates, _ in rounds], 1)
    for items, known in zip(shown.tolist(), simulator.known.tolist(), strict=True):
        assert len(set(items) - set(known)) == 9


def test_users_refuse_what_is_far_from_their_taste(simulator):
    opposed = replace(simulator, tastes=-simulator.tastes)
    precision, _ = score(opposed, StaticList(simulator.features, CONFIG), torch.arange(80), 0)
    assert precision.max() < 0.02


def test_c2ucb_equals_ridge_regression(simulator):
    features = simulator.features
    agent = C2ucb(features, CONFIG)
    agent.start(torch.tensor([[-1, 4, 7]]))
    agent.observe(torch.tensor([[1, 2, 3]]), torch.tensor([[False, True, False]]))
    seen, rewards = features[[4, 7, 1, 2, 3]], torch.tensor([1.0, 1, 0, 1, 0])
    inverse = (CONFIG.ridge * torch.eye(8) + seen.T @ seen).inverse()
    bonus = CONFIG.exploration * (features @ inverse @ features.T).diagonal().sqrt()
    torch.testing.assert_close(agent.bounds()[0], features @ inverse @ seen.T @ rewards + bonus)


def test_the_state_holds_the_ridge_estimate_and_all_feedback(simulator):
    features = simulator.features
    agent = D2rl(features, CONFIG, torch.Generator())
    agent.start(torch.tensor([[-1, 4, 7]]))
    agent.observe(torch.tensor([[1, 2, 3]]), torch.tensor([[False, True, False]]))
    agent.observe(torch.tensor([[5, 6, 8]]), torch.tensor([[True, True, False]]))
    known, accepted, refused = features[[4, 7]], features[[2, 5, 6]], features[[1, 3, 8]]
    seen, rewards = torch.cat([known, accepted, refused]), torch.tensor([1.0] * 5 + [0] * 3)
    estimate = torch.linalg.solve(CONFIG.ridge * torch.eye(8) + seen.T @ seen, seen.T @ rewards)
    directions = normalize(torch.stack([estimate, known.mean(0)]))
    feedback = torch.stack([accepted.sum(0), refused.sum(0)]) / 6
    torch.testing.assert_close(agent.state()[0], torch.cat([directions, feedback]))


def test_the_untrained_actor_is_c2ucb_without_exploration(simulator):
    greedy = C2ucb(simulator.features, replace(CONFIG, exploration=0))
    untrained = D2rl(simulator.features, CONFIG, torch.Generator())
    curves = (score(simulator, agent, torch.arange(80), 0) for agent in (greedy, untrained))
    np.testing.assert_allclose(*curves, rtol=1e-5)


def test_ddpg_finds_the_rewarded_action(simulator):
    config = replace(CONFIG, d2rl=D2rlConfig(actor_learning_rate=0.01, critic_learning_rate=0.01))
    agent = D2rl(simulator.features, config, torch.Generator())
    states = normalize(torch.randn(120, 64, 4, 8), dim=-1)

    def reward(state, action):
        return (action * normalize(state[:, 1] - state[:, 3])).sum(1)

    assert reward(states[0], agent.actor(states[0])).mean() < 0.2
    for state in states:
        action = normalize(torch.randn(64, 8))
        agent.update(state, action, reward(state, action), state)
    assert reward(states[0], agent.actor(states[0])).mean() > 0.9


def test_too_small_a_catalogue_is_refused(log):
    with pytest.raises(UserError, match="need a catalogue of 153"):
        simulate(*log, replace(CONFIG, rounds=50), [0])
