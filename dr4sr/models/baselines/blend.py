"""A network's scores mixed with sequential rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.errors import UserError
from dr4sr.evaluation.ranking import Validation
from dr4sr.evaluation.scorer import rows_per_block
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.models.baselines.rules import Rules
from dr4sr.models.model import Model

# What the strongest rule typically adds, in standard deviations of the network's scores.
WEIGHTS = (0, 0.5, 1, 2, 3, 4, 6, 8, 12, 16)


class Blend(Baseline):
    """The score of `base` plus a weight times the square root of the rules' score.

    Nothing is normalised over the catalogue, so scoring a few items stays cheap. A query is the
    network's followed by the rules', in double precision, which holds both exactly.
    """

    def __init__(self, item_count: int, base: Model | None) -> None:
        if base is None:
            raise UserError(
                "A blend needs a network. Name that with --model, and add --blend rules."
            )
        self.item_count, self.base, self.rules, self.weight = (
            item_count,
            base,
            Rules(item_count),
            0.0,
        )
        self.needs_times = base.needs_times
        self._encoded: dict[tuple[str, bytes], Tensor] | None = None

    def fit(self, sequences: Sequences) -> None:
        self.rules.fit(sequences)

    def tune(self, validation: Validation) -> dict[str, Any]:
        histories = validation.held_out.within(self.item_count).histories
        sample = histories.take(
            np.flatnonzero(histories.lengths)[: rows_per_block(self.item_count)]
        )
        spread = float(self.base.score(self.base.encode(sample)).std(1).mean())
        unit = spread / float(self.rules.score(self.rules.encode(sample)).amax(1).sqrt().mean())
        scores, self._encoded = {}, {}
        for weight in WEIGHTS:
            self.weight = weight * unit
            scores[weight] = validation.score(self)
        best = max(scores, key=scores.__getitem__)
        self.weight, self._encoded = best * unit, None
        return {"weight": best}

    def item_vectors(self) -> Tensor | None:
        return self.base.item_vectors()

    def state_dict(self) -> dict[str, Tensor]:
        return self.rules.state_dict() | {"weight": torch.tensor(self.weight)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.rules.load_state_dict(state)
        self.weight = float(state["weight"])

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        """While the weight is tuned, each chunk of histories is encoded only once."""
        cache = {} if self._encoded is None else self._encoded
        key = histories.fingerprint(), b"" if users is None else users.tobytes()
        if key not in cache:
            own = self.base.encode(histories, users).double()
            cache[key] = torch.cat([own, self.rules.encode(histories).to(own)], 1)
        return cache[key]

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        own, last = queries.tensor_split([-self.rules.recent], 1)
        scores = self.base.score(own.float(), items)
        rows, columns, votes = (x.to(scores.device) for x in self.rules.votes(last.long(), items))
        scores[rows, columns] += self.weight * votes.sqrt()
        return scores
