"""The teacher: its tables, and the small network that scores a candidate from its features."""

from collections.abc import Iterator, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from dr4sr.config.teacher import TeacherConfig
from dr4sr.data.sequences import Ints, Sequences
from dr4sr.teacher.tables import Tables

# An unfitted teacher's chances are its votes to this power, as those of `drawn` are.
SHARPNESS = 2.5


class Ranker(nn.Module):
    mean: Tensor
    scale: Tensor
    fitted: Tensor

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(features, hidden), nn.Linear(hidden, 1, bias=False)
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("scale", torch.ones(features))
        self.register_buffer("fitted", torch.tensor(False))

    def standardise(self, features: Tensor) -> None:
        """A feature that never varies is left out, since nothing can be learned about it."""
        deviation, self.mean = torch.std_mean(features.flatten(0, 1).float(), 0)
        self.scale = torch.where(deviation > 1e-4, 1 / deviation.clamp(min=0.05), 0)
        self.fitted.fill_(True)

    def forward(self, features: Tensor, votes: Tensor) -> Tensor:
        """Logits, which are -inf where the votes are."""
        if not self.fitted:
            logits = SHARPNESS * votes.clamp(min=1e-6).log()
        else:
            # Standardising the weights spares a pass over the features.
            weight = self.hidden.weight * self.scale
            bias = self.hidden.bias - (weight * self.mean).sum(1)
            logits = self.output(F.linear(features, weight, bias).relu_())[..., 0].float()
        return logits.masked_fill(votes == -torch.inf, -torch.inf)


class Teacher(nn.Module):
    shape: Tensor

    def __init__(
        self, item_count: int, widths: Sequence[int], config: TeacherConfig, mask_history: bool
    ) -> None:
        super().__init__()
        self.tables = Tables(item_count, widths, config.candidates, config.recent, mask_history)
        self.ranker = Ranker(self.tables.feature_count, config.hidden)
        shape = [item_count, config.candidates, config.recent, config.hidden, mask_history, *widths]
        self.register_buffer("shape", torch.tensor(shape))

    @classmethod
    def restored(cls, state: Mapping[str, Tensor], more_items: int = 0) -> Teacher:
        """`more_items` follow its own, as items with no events."""
        item_count, candidates, recent, hidden, mask, *widths = state["shape"].tolist()
        config = TeacherConfig(candidates=candidates, recent=recent, hidden=hidden)
        with torch.device("meta"):
            teacher = cls(item_count, widths, config, bool(mask))
        teacher.load_state_dict(state, assign=True)
        teacher.tables.add_items(more_items)
        return teacher

    @torch.no_grad()
    def predict(self, sequences: Sequences, ends: Ints) -> Iterator[tuple[Ints, Tensor, Tensor]]:
        """Some of the prefixes that end at the rows `ends`, with their candidates and logits."""
        for block in self.tables.candidates(sequences, ends):
            yield block.prefixes, block.items, self.ranker(block.features, block.votes)
