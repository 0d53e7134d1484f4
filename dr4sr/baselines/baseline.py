"""The interface of a baseline that is fitted in one go, without gradients."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from torch import Tensor

from dr4sr.data.sequences import Ints, Sequences
from dr4sr.evaluation.scorer import Scorer

# A scorer's NDCG@20 on validation.
Judge = Callable[[Scorer], float]


class Baseline:
    """A `Scorer` on the CPU. Its constructor's typed arguments are its settings, as a model's."""

    # True if any sequences will do, and not only one for each user.
    counts_sequences: ClassVar[bool] = True
    item_count: int

    def fit(self, sequences: Sequences) -> None:
        raise NotImplementedError

    def tune(self, judge: Judge) -> dict[str, Any]:
        """After `fit`, choose the settings that were left open, and return them."""
        return {}

    def state(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def restore(self, state: Mapping[str, Tensor]) -> None:
        raise NotImplementedError

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        raise NotImplementedError

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        raise NotImplementedError
