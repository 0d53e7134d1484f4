"""D2RL (Liu et al., 2019): an actor sets the relevance in a DPP, and learns by DDPG."""

from copy import deepcopy

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import mse_loss, normalize

from dr4sr.config.diversity import SimulateConfig
from dr4sr.rerank.interactive.simulator import Simulator, diverse_slates, vectors_of


class Actor(nn.Module):
    """From the vectors [users, recent, d] of the recent liked items to a unit action.

    It starts as their mean, and learns a weight for each place and a correction.
    """

    def __init__(self, width: int, recent: int, hidden: int) -> None:
        super().__init__()
        self.places = nn.Parameter(torch.ones(recent, 1))
        last = nn.Linear(hidden, width, bias=False)
        nn.init.zeros_(last.weight)
        self.correct = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), last)

    def forward(self, state: Tensor) -> Tensor:
        summary = normalize((state * self.places).sum(1))
        return normalize(summary + self.correct(summary))


class Critic(nn.Module):
    """The discounted share of accepted items to expect from an action in a state.

    It is a value of the state plus a term that is linear in the action. Most of a reward's spread
    is between users, and in one joint network that drowns the gradient that the actor needs.
    """

    def __init__(self, width: int, recent: int, hidden: int) -> None:
        super().__init__()
        self.value = nn.Sequential(
            nn.Linear(width + 2 * recent, hidden), nn.ReLU(), nn.Linear(hidden, 1)
        )
        self.best = Actor(width, recent, hidden)
        self.gain = nn.Parameter(torch.tensor(0.5))

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        summary = normalize(state.sum(1))
        agreement = (state * summary[:, None]).sum(2)
        value = self.value(torch.cat([summary, agreement, state.norm(dim=2)], 1))[:, 0]
        return value + self.gain * (self.best(state) * action).sum(1)


class D2rl:
    def __init__(self, features: Tensor, config: SimulateConfig, generator: Generator) -> None:
        self.features, self.config, self.generator = features, config, generator
        sizes = (features.shape[1], config.recent, config.d2rl.hidden)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(torch.randint(2**31, (), generator=generator)))
            self.actor, self.critic = Actor(*sizes), Critic(*sizes)
        self.target_actor, self.target_critic = deepcopy(self.actor), deepcopy(self.critic)
        self.actor_optimizer = torch.optim.Adam(
            self.actor.parameters(), config.d2rl.actor_learning_rate, fused=True
        )
        self.critic_optimizer = torch.optim.Adam(
            self.critic.parameters(), config.d2rl.critic_learning_rate, fused=True
        )
        self.noise = 0.0

    def start(self, liked: Tensor) -> None:
        self.state = self.previous_state = liked

    @torch.no_grad()
    def recommend(self, available: Tensor) -> Tensor:
        action = self.actor(vectors_of(self.state, self.features))
        if self.noise:
            shake = normalize(torch.randn(action.shape, generator=self.generator))
            action = normalize(action + self.noise * shake)
        self.action = action
        return diverse_slates(action @ self.features.T, available, self.features, self.config)

    def observe(self, slates: Tensor, accepted: Tensor) -> None:
        joined = torch.cat([self.state, slates.where(accepted, -1)], 1)
        latest = (joined >= 0).argsort(dim=1, stable=True)[:, -self.config.recent :]
        self.previous_state, self.state = self.state, joined.gather(1, latest)

    def learn(self, simulator: Simulator, users: Tensor) -> None:
        """Play episodes with noisy actions, and replay what happened."""
        settings, rounds = self.config.d2rl, self.config.rounds
        group = min(settings.users_per_episode, len(users))
        capacity = settings.episodes * rounds * group
        states = torch.empty(capacity, 2, self.config.recent, dtype=torch.long)
        actions, rewards = torch.empty(capacity, self.features.shape[1]), torch.empty(capacity)
        filled = 0
        self.noise = settings.noise
        for _ in range(settings.episodes):
            players = users[torch.randperm(len(users), generator=self.generator)[:group]]
            for _, accepted in simulator.play(self, players, self.generator):
                new, filled = slice(filled, filled + group), filled + group
                states[new] = torch.stack([self.previous_state, self.state], 1)
                actions[new], rewards[new] = self.action, accepted.float().mean(1)
                for _ in range(settings.updates_per_round):
                    rows = torch.randint(filled, (settings.batch_size,), generator=self.generator)
                    before, after = vectors_of(states[rows], self.features).unbind(1)
                    self.update(before, actions[rows], rewards[rows], after)
        self.noise = 0.0

    def update(self, state: Tensor, action: Tensor, reward: Tensor, after: Tensor) -> None:
        """One step of DDPG. The state has no clock, so the last round is treated like any other."""
        settings = self.config.d2rl
        with torch.no_grad():
            goal = reward + settings.discount * self.target_critic(after, self.target_actor(after))
        self.critic_optimizer.zero_grad()
        mse_loss(self.critic(state, action), goal).backward()
        self.critic_optimizer.step()
        self.actor_optimizer.zero_grad()
        (-self.critic(state, self.actor(state)).mean()).backward(inputs=[*self.actor.parameters()])
        self.actor_optimizer.step()
        with torch.no_grad():
            for slow, fast in ((self.target_actor, self.actor), (self.target_critic, self.critic)):
                for old, new in zip(slow.parameters(), fast.parameters(), strict=True):
                    old.lerp_(new, settings.target_rate)
