"""The learned teacher, as a model."""

from collections.abc import Mapping

import torch
from torch import Tensor

from dr4sr.data.dataset import SideData
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.models.baselines.baseline import Baseline
from dr4sr.teacher.network import Teacher

# Other items follow all candidates, the lately popular ones first.
_BELOW_CANDIDATES = -1000.0


class TeacherModel(Baseline):
    """A query is its candidates, followed by their log-probabilities."""

    original_only, fitted_by = True, "teacher"

    def __init__(self, item_count: int, side_data: SideData) -> None:
        # An item that came only after training can still be repeated.
        self.item_count, self._later = item_count + side_data.later_items, side_data.later_items

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        self.teacher = Teacher.restored(state, self._later)

    def encode(self, histories: Sequences, users: Ints | None = None) -> Tensor:
        size = 2 * self.teacher.tables.candidate_count
        queries = torch.empty(len(histories), size, dtype=torch.float64)
        for rows, items, logits in self.teacher.predict(histories, histories.offsets[1:] - 1):
            chances = logits.log_softmax(1).nan_to_num(-torch.inf, neginf=-torch.inf)
            queries[torch.from_numpy(rows)] = torch.cat([items.double(), chances.double()], 1)
        return queries

    def score(self, queries: Tensor, items: Tensor | None = None) -> Tensor:
        candidates, chances = queries.chunk(2, 1)
        backoff = _BELOW_CANDIDATES + 100 * self.teacher.tables.prior[:-1]
        scores = backoff.repeat(len(queries), 1)
        scores.scatter_reduce_(1, candidates.long(), chances.float(), "amax")
        return scores if items is None else scores[:, items]
