"""A network's scores mixed with sequential rules."""

import torch
from torch import Tensor

from dr4sr.baselines.rules import Rules
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.scorer import Scorer


class Blend:
    """The network's score plus `weight` times the square root of the rules' score.

    Nothing is normalised over the catalogue, so scoring a few items stays cheap. A query is the
    network's followed by the rules', in double precision, which holds both exactly.
    """

    def __init__(self, network: Scorer, rules: Rules, weight: float) -> None:
        self.network, self.rules, self.weight = network, rules, weight
        self.item_count = network.item_count

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        own = self.network.encode(histories, users).double()
        return torch.cat([own, self.rules.encode(histories).to(own)], 1)

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        own, last = queries.tensor_split([-self.rules.recent], 1)
        scores = self.network.score(own.float(), items)
        rows, columns, votes = (x.to(scores.device) for x in self.rules.votes(last.long(), items))
        scores[rows, columns] += self.weight * votes.sqrt()
        return scores
