"""The interface of a model that is fitted in one go, without gradients."""

from collections.abc import Mapping
from typing import Any, ClassVar

from torch import Tensor

from dr4sr.data.sequences import Sequences
from dr4sr.evaluation.ranking import Validation
from dr4sr.evaluation.scorer import Scorer


class Baseline(Scorer):
    """It runs on the CPU. Its constructor's typed arguments are its settings, as a model's are."""

    # As on `Model`.
    original_only: ClassVar[bool] = False
    own_similarity: ClassVar[bool] = True
    # The stage that fits and stores it, where others share that one.
    fitted_by: ClassVar[str] = ""
    needs_times = False
    item_count: int

    def fit(self, sequences: Sequences) -> None:
        """Not needed by a model that is its training histories."""

    def tune(self, validation: Validation) -> dict[str, Any]:
        """After `fit`, choose the settings that were left open, and return them."""
        return {}

    def item_vectors(self) -> Tensor | None:
        return None

    def state_dict(self) -> dict[str, Tensor]:
        raise NotImplementedError

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        raise NotImplementedError
