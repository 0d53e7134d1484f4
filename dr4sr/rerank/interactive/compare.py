"""Run every agent on the same simulated users, over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor

from dr4sr.config.diversity import SimulateConfig
from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.diversity import intra_list_distances
from dr4sr.progress import progress
from dr4sr.rerank.interactive.baselines import C2ucb, StaticList
from dr4sr.rerank.interactive.d2rl import D2rl
from dr4sr.rerank.interactive.simulator import Agent, Simulator


@dataclass(frozen=True)
class Curves:
    """Means over users, [seeds, rounds]."""

    # The share of a slate that was accepted.
    precision: NDArray[np.float64]
    # The mean of 1 − cosine over a slate's pairs.
    diversity: NDArray[np.float64]


def simulate(
    train: Sequences, embeddings: Tensor, config: SimulateConfig, seeds: Sequence[int]
) -> dict[str, Curves]:
    """The curves of `d2rl`, `d2rl-untrained`, `c2ucb` and `static`.

    D2RL is scored on users that it did not train on. Its untrained actor is there to show what
    the learning adds. Within a seed, all agents meet the same users and random numbers.
    """
    runs: dict[str, list[NDArray[np.float64]]] = {}
    with progress("Simulating", len(seeds)) as update:
        for done, seed in enumerate(seeds, 1):
            generator = Generator().manual_seed(seed)
            simulator = Simulator.from_sequences(train, embeddings, config, generator)
            users = torch.randperm(len(simulator.tastes), generator=generator)
            scored = min(config.users, len(users) // 2)
            play_seed = int(torch.randint(2**31, (), generator=generator))
            trained = D2rl(simulator.features, config, generator)
            trained.learn(simulator, users[scored:])
            agents: dict[str, Agent] = {
                "d2rl": trained,
                "d2rl-untrained": D2rl(simulator.features, config, generator),
                "c2ucb": C2ucb(simulator.features, config),
                "static": StaticList(simulator.features, config),
            }
            for name, agent in agents.items():
                curves = score(simulator, agent, users[:scored], play_seed)
                runs.setdefault(name, []).append(curves)
            update(done)
    return {name: Curves(*np.stack(curves, 1)) for name, curves in runs.items()}


def score(simulator: Simulator, agent: Agent, users: Tensor, seed: int) -> NDArray[np.float64]:
    """Precision and diversity by round, [2, rounds]."""
    rounds = [
        (accepted.double().mean(), intra_list_distances(slates, simulator.features)[0].mean())
        for slates, accepted in simulator.play(agent, users, Generator().manual_seed(seed))
    ]
    return np.array([[float(value) for value in pair] for pair in rounds]).T
