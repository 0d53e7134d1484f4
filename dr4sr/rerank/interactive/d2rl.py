"""D2RL (Liu et al., 2019): an actor sets the relevance in a DPP, and learns by DDPG."""

from copy import deepcopy

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import mse_loss, normalize

from dr4sr.config.diversity import SimulateConfig
from dr4sr.rerank.interactive.baselines import C2ucb
from dr4sr.rerank.interactive.simulator import Simulator, diverse_slates, vectors_of

# The vectors of a state: see `D2rl.state`.
_STATE_VECTORS = 4


def _mlp(hidden: int, outputs: int) -> nn.Sequential:
    """Reads a state's Gram matrix, which does not depend on where the user's taste lies."""
    first, last = nn.Linear(_STATE_VECTORS**2, hidden), nn.Linear(hidden, outputs)
    nn.init.zeros_(last.weight)
    nn.init.zeros_(last.bias)
    return nn.Sequential(nn.Flatten(), first, nn.ReLU(), last)


class Actor(nn.Module):
    """The unit action is a weighted sum of the state's vectors, and at first the ridge estimate."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.weights = _mlp(hidden, _STATE_VECTORS)

    def forward(self, state: Tensor) -> Tensor:
        return normalize(state[:, 0] + (self.weights(state @ state.mT)[..., None] * state).sum(1))


class Critic(nn.Module):
    """Q(s, a) = V(s) + an advantage that is linear in the action.

    Most of the reward's variance is between users. In one joint network, it would drown the
    gradient that the actor needs.
    """

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.value, self.best_action = _mlp(hidden, 1), Actor(hidden)
        self.scale = nn.Parameter(torch.tensor(0.5))

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        advantage = self.scale * (self.best_action(state) * action).sum(1)
        return self.value(state @ state.mT)[:, 0] + advantage


class D2rl:
    def __init__(self, features: Tensor, config: SimulateConfig, generator: Generator) -> None:
        self.features, self.config, self.generator = features, config, generator
        self.regression = C2ucb(features, config)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(torch.randint(2**31, (), generator=generator)))
            self.actor, self.critic = Actor(config.d2rl.hidden), Critic(config.d2rl.hidden)
        self.target_actor, self.target_critic = deepcopy(self.actor), deepcopy(self.critic)
        self.actor_optimizer = torch.optim.Adam(
            self.actor.parameters(), config.d2rl.actor_learning_rate, fused=True
        )
        self.critic_optimizer = torch.optim.Adam(
            self.critic.parameters(), config.d2rl.critic_learning_rate, fused=True
        )
        self.noise = 0.0

    def start(self, liked: Tensor) -> None:
        self.regression.start(liked)
        self.known = normalize(vectors_of(liked, self.features).sum(1))
        self.feedback, self.shown = torch.zeros(len(liked), 2, self.features.shape[1]), 0

    def state(self) -> Tensor:
        """[users, 4, d]: C2UCB's ridge estimate and the known items' mean, both of unit length.

        Then the sums of the accepted and of the refused items, over the number shown.
        """
        directions = torch.stack([normalize(self.regression.coefficients()), self.known], 1)
        return torch.cat([directions, self.feedback / max(self.shown, 1)], 1)

    @torch.no_grad()
    def recommend(self, available: Tensor) -> Tensor:
        state = self.state()
        action = self.actor(state)
        if self.noise:
            weights = torch.randn(len(state), _STATE_VECTORS, 1, generator=self.generator)
            action = normalize(action + self.noise * normalize((weights * state).sum(1)))
        self.last_state, self.last_action = state, action
        return diverse_slates(action @ self.features.T, available, self.features, self.config)

    def observe(self, slates: Tensor, accepted: Tensor) -> None:
        self.regression.observe(slates, accepted)
        self.feedback += torch.stack([accepted, ~accepted], 1).float() @ self.features[slates]
        self.shown += slates.shape[1]

    def learn(self, simulator: Simulator, users: Tensor) -> None:
        """Play episodes with exploration noise, and learn from a replay buffer."""
        settings, rounds = self.config.d2rl, self.config.rounds
        user_count = min(settings.users_per_episode, len(users))
        capacity, width = settings.episodes * rounds * user_count, self.features.shape[1]
        states = torch.empty(capacity, 2, _STATE_VECTORS, width)
        actions, rewards = torch.empty(capacity, width), torch.empty(capacity)
        filled = 0
        self.noise = settings.noise
        for _ in range(settings.episodes):
            sample = users[torch.randperm(len(users), generator=self.generator)[:user_count]]
            for _, accepted in simulator.play(self, sample, self.generator):
                new, filled = slice(filled, filled + user_count), filled + user_count
                states[new] = torch.stack([self.last_state, self.state()], 1)
                actions[new], rewards[new] = self.last_action, accepted.float().mean(1)
                for _ in range(settings.updates_per_round):
                    rows = torch.randint(filled, (settings.batch_size,), generator=self.generator)
                    self.update(states[rows, 0], actions[rows], rewards[rows], states[rows, 1])
        self.noise = 0.0

    def update(self, state: Tensor, action: Tensor, reward: Tensor, next_state: Tensor) -> None:
        """One step of DDPG. The state has no clock, so the last round is treated like any other."""
        settings = self.config.d2rl
        with torch.no_grad():
            next_value = self.target_critic(next_state, self.target_actor(next_state))
        self.critic_optimizer.zero_grad()
        mse_loss(self.critic(state, action), reward + settings.discount * next_value).backward()
        self.critic_optimizer.step()
        self.actor_optimizer.zero_grad()
        (-self.critic(state, self.actor(state)).mean()).backward(inputs=[*self.actor.parameters()])
        self.actor_optimizer.step()
        with torch.no_grad():
            pairs = (self.target_actor, self.actor), (self.target_critic, self.critic)
            for target, online in pairs:
                for old, new in zip(target.parameters(), online.parameters(), strict=True):
                    old.lerp_(new, settings.target_rate)
